//! Summaries in GitHub's Markdown.

use kubegale::report::{Report, SearchReport, Setup, Verdict};
use kubegale_model::report::comparison::Comparison;

use crate::{
    output::{plain, shortened},
    words,
    words::{badge, time},
};

fn text(raw: impl AsRef<str>) -> String {
    escape_markup(&shortened(raw.as_ref().trim()))
}

/// Each parameter is shortened on its own, so that a long one does not hide those after it.
fn format_setup(setup: &Setup) -> String {
    let (release, line) = (words::release(setup), words::setup_line(setup));
    format!("\nKubernetes {}, {}\n", text(release), escape_markup(line.trim_end()))
}

/// Also escapes what GitHub would turn into a link, a formula or an emoji.
fn escape_markup(raw: &str) -> String {
    let raw = plain(raw);
    let mut escaped = String::new();
    for (index, c) in raw.char_indices() {
        let (before, after) = (&raw[..index], &raw[index + c.len_utf8()..]);
        let begins_block = "+-=.)".contains(c)
            && before.bytes().all(|it| it.is_ascii_digit())
            && !after.starts_with(|c: char| c.is_ascii_digit());
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            // Before a `|`, readers of tables disagree on a doubled backslash.
            '\\' => escaped += "&#92;",
            '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '@' => escaped.extend(['\\', c]),
            ':' if !after.starts_with(' ') => escaped += r"\:",
            _ if begins_block || (c == '.' && before.ends_with("www")) => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

fn table<Row: AsRef<[String]>>(
    titles: impl AsRef<[&'static str]>,
    rows: impl IntoIterator<Item = Row>,
) -> String {
    titled(&Vec::from_iter(titles.as_ref().iter().map(|it| it.to_string())), rows)
}

fn titled<Row: AsRef<[String]>>(titles: &[String], rows: impl IntoIterator<Item = Row>) -> String {
    let line =
        |cells: &[String]| format!("| {} |\n", Vec::from_iter(cells.iter().map(text)).join(" | "));
    let rows = String::from_iter(rows.into_iter().map(|row| line(row.as_ref())));
    if rows.is_empty() {
        rows
    } else {
        format!("\n{}|{}\n{rows}", line(titles), "---|".repeat(titles.len()))
    }
}

fn list<'a>(title: String, items: impl IntoIterator<Item = &'a String>) -> String {
    format!(
        "\n{title}\n\n{}",
        String::from_iter(items.into_iter().map(|item| format!("- {}\n", text(item))))
    )
}

pub(crate) fn of_run(report: &Report) -> String {
    let Report { scenario, verdict, checks, setup, .. } = report;
    let mut page = format!("## {}: {}\n{}", text(scenario), badge(*verdict), format_setup(setup));
    page += &table(
        ["Verdict", "Check", "Result"],
        checks.iter().map(|it| [badge(it.verdict).into(), it.name.clone(), it.message.clone()]),
    );
    for finding in &report.diagnosis {
        page += &list(
            format!(
                "**Diagnosis** in {}: {}",
                text(words::phase_of(finding)),
                text(&finding.message)
            ),
            &finding.evidence,
        );
    }
    for check in checks.iter().filter(|it| it.verdict != Verdict::Pass && !it.evidence.is_empty()) {
        page += &list(format!("**Evidence** for {}", text(&check.name)), &check.evidence);
    }
    let caveats = words::caveats(report);
    if !caveats.is_empty() {
        page += &list("**Allowed or left out**".to_owned(), &caveats);
    }
    let totals = report.phases.iter().flat_map(|phase| {
        let routes = [("start", &phase.pod_startup), ("deletion", &phase.pod_deletion)];
        routes.into_iter().filter_map(|(route, legs)| {
            let total = legs.first()?;
            let [seconds, p50, p99, max] =
                [Some(phase.seconds), total.p50, total.p99, total.max].map(time);
            Some([
                phase.name.clone(),
                seconds,
                route.to_owned(),
                (total.finished + total.unfinished).to_string(),
                p50,
                p99,
                max,
            ])
        })
    });
    page += &table(["Phase", "Took", "Pod", "Pods", "p50", "p99", "max"], totals);
    let phases = report.phases.iter().map(|it| (&*it.name, &it.measures[..]));
    for (name, measures) in phases.chain([("the whole run", words::whole_run_measures(report))]) {
        if let Some((titles, rows)) = words::measure_table(measures).split_first() {
            page += &format!("\n**Measures** of {}\n{}", text(name), titled(titles, rows));
        }
    }
    page
}

pub(crate) fn of_search(report: &SearchReport) -> String {
    let SearchReport { scenario, search, verdict, checks, notes, setup, .. } = report;
    let mut page = format!("## {}, {}: {}\n", text(scenario), text(search), badge(*verdict));
    page.extend(setup.iter().map(format_setup));
    page += &table(
        ["Verdict", "Check", "Result"],
        checks.iter().map(|it| [badge(it.verdict).into(), it.name.clone(), it.message.clone()]),
    );
    for check in checks.iter().filter(|it| !it.evidence.is_empty()) {
        page += &list(format!("**Evidence** for {}", text(&check.name)), &check.evidence);
    }
    if !notes.is_empty() {
        page += &list("**Notes**".to_owned(), notes);
    }
    page + &table(words::CURVE_COLUMNS, words::curve_rows(report))
}

pub(crate) fn of_comparison(comparison: &Comparison) -> String {
    let mut page = format!(
        "## Comparison: {}\n\nResult: {}.\n",
        badge(comparison.verdict),
        text(&comparison.message)
    );
    for it in &comparison.scenarios {
        page += &list(
            format!(
                "### {}: base runs {}, new runs {}",
                text(&it.scenario),
                it.base_runs,
                it.new_runs
            ),
            &it.notes,
        );
        if !it.differences.is_empty() {
            page += &list("The set-ups differ:".to_owned(), &it.differences);
        }
        page += &table(words::CHANGE_COLUMNS, it.changes.iter().map(words::change_row));
    }
    format!("{page}\n{}\n", words::confidence(comparison.confidence))
}
