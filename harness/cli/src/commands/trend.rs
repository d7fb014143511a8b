use std::fmt::Write;

use kubegale_model::report::{
    comparison::Run,
    trend::{Trend, trends},
};

use crate::{
    args::TrendArgs,
    formats::{self, html},
    outcome::{Failure, Status},
    output::{self, STRONG, plain, shortened},
    saved, words,
};

pub(crate) fn trend(args: &TrendArgs) -> Result<Status, Failure> {
    let dirs = saved::runs(&args.dir)?;
    let runs = Vec::from_iter(dirs.iter().filter_map(|dir| {
        let (report, detail) = saved::examine_or_complain(dir)?;
        let name =
            dir.strip_prefix(&args.dir).ok().filter(|it| !it.as_os_str().is_empty()).unwrap_or(dir);
        Some((name.display().to_string(), Run::new(&report, &detail)))
    }));
    if runs.is_empty() {
        return Ok(Status::BadInput);
    }
    let mut trends = trends(&runs);
    if let unread @ 1.. = dirs.len() - runs.len() {
        trends.iter_mut().for_each(|it| {
            it.notes.push(format!("{unread} of the folder's runs could not be read"))
        });
    }
    let folder = args
        .out
        .as_deref()
        .or(args.dir.parent().filter(|_| args.dir.is_file()))
        .unwrap_or(&args.dir);
    let page = formats::free_page(folder, "trend.html");
    formats::write(&page, html::of_trends(&trends))?;
    output::to_stdout(&match args.json {
        true => format!("{:#}\n", serde_json::json!({"formatVersion": 1, "scenarios": trends})),
        false => format!(
            "{}\nThe page is {}\n",
            String::from_iter(trends.iter().map(text)),
            plain(page.display().to_string())
        ),
    });
    Ok(Status::Pass)
}

fn text(trend: &Trend) -> String {
    let (mut text, turns) = (
        format!("\n{STRONG}{}{STRONG:#}: {} runs\n", plain(&trend.scenario), trend.runs.len()),
        words::turns_by_run(trend),
    );
    trend.notes.iter().for_each(|note| _ = writeln!(text, "  note: {}", plain(note)));
    if turns.is_empty() {
        text += "  No measure turned.\n";
    }
    for (run, lines) in turns {
        let _ = writeln!(text, "  {}", plain(words::run_of_trend(trend, run)));
        lines.iter().for_each(|line| _ = writeln!(text, "    - {}", plain(shortened(line))));
    }
    text
}
