use std::path::Path;

use kubegale::report::Verdict;

use crate::{
    args::CheckArgs,
    formats::{self, Entry},
    outcome::{Failure, Status},
    output::{self, plain},
    saved,
    terminal::{Ending, Text},
    words,
};

pub(crate) fn check(args: &CheckArgs) -> Result<Status, Failure> {
    let (root, is_single) = (&args.run_dir, saved::is_run(&args.run_dir));
    let runs = saved::runs(root)?;
    if args.json && !is_single {
        return Err(Failure::bad_input(format!(
            "{}: --json takes the folder of one run",
            root.display()
        )));
    }
    // A history that was named on its own has no folder to write to.
    let out = args.out.as_ref().or(root.is_dir().then_some(root));
    // The verdict on a run in a read-only place still stands.
    let excused = |written: Result<(), Failure>| match written {
        Err(failure) if args.out.is_none() => {
            output::to_stderr(&format!(
                "{}The reports were not rebuilt; --out names another place.\n",
                failure.text
            ));
            Ok(())
        }
        written => written,
    };
    let (mut entries, mut worst, mut is_any_damaged) = (Vec::new(), Verdict::Pass, false);
    for dir in runs {
        let Some((report, detail)) = saved::examine_or_complain(&dir) else {
            is_any_damaged = true;
            let scenario = dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
            entries.push(Entry { scenario, release: "unknown".to_owned(), run: None });
            continue;
        };
        let place = dir.strip_prefix(root).unwrap_or(Path::new("")).to_owned();
        output::to_stdout(&if args.json {
            formats::json(&report)?
        } else {
            Text::of(&report).to_string()
        });
        formats::announce(&report);
        excused(out.map_or(Ok(()), |out| formats::write_run(&out.join(&place), &report, &detail)))?;
        worst = worst.max(report.verdict);
        entries.push(Entry {
            scenario: report.scenario.clone(),
            release: words::release(&report.setup).to_owned(),
            run: Some((place, report)),
        });
    }
    if let Some(out) = out.filter(|_| !is_single) {
        excused(
            formats::write_index(out, &entries)
                .map(|page| output::to_stdout(&format!("\nindex: {}\n", plain(page.display())))),
        )?;
    }
    let status =
        if is_any_damaged && worst != Verdict::Fail { Status::BadInput } else { worst.into() };
    if !is_single {
        let verdicts = entries.iter().filter_map(|it| Some(it.run.as_ref()?.1.verdict));
        let passes = verdicts.filter(|&it| it == Verdict::Pass).count();
        output::to_stdout(&format!(
            "\n{} {passes} of {} runs passed\n",
            Ending(status),
            entries.len()
        ));
    }
    Ok(status)
}
