//! What a step of GitHub Actions can say: annotations, and a summary.

use std::{borrow::Cow, env, io::Write};

use kubegale::report::{Check, Report, Verdict};

use crate::{
    formats::step_summary,
    output::{self, plain, shortened},
};

fn is_here() -> bool {
    env::var_os("GITHUB_ACTIONS").is_some_and(|it| it == "true")
}

/// The runner obeys a line that begins with `::`, and `##[` anywhere in one.
pub(crate) fn disarmed(text: &str) -> Cow<'_, str> {
    if !is_here() {
        return text.into();
    }
    let lines = text.split_inclusive('\n').map(|line| {
        match anstream::adapter::strip_str(line).to_string().trim_start().starts_with("::") {
            true => line.replacen(':', r"\:", 1),
            false => line.to_owned(),
        }
    });
    // Spelt so that JSON keeps its meaning.
    String::from_iter(lines).replace("##[", r"##\u005b").into()
}

/// Goes to standard error, which the runner reads too, so that JSON output stays whole.
pub(crate) fn annotate(level: &str, title: &str, lines: impl IntoIterator<Item = String>) {
    if is_here() {
        let escaped =
            |text: &str| plain(shortened(text)).replace("##[", r"##\u005b").replace('%', "%25");
        let title = escaped(title).replace(':', "%3A").replace(',', "%2C");
        let message = Vec::from_iter(lines.into_iter().map(|line| escaped(&line))).join("%0A");
        let _ = writeln!(std::io::stderr(), "::{level} title={title}::{message}");
    }
}

pub(crate) fn annotate_checks(scenario: &str, checks: &[Check]) {
    for check in checks.iter().filter(|check| check.verdict != Verdict::Pass) {
        let lines = [format!("{}: {}", check.verdict, check.message)]
            .into_iter()
            .chain(check.evidence.iter().cloned());
        annotate("error", &format!("{scenario}: {}", check.name), lines);
    }
}

pub(crate) fn annotate_run(report: &Report) {
    annotate_checks(&report.scenario, &report.checks);
    for finding in report.diagnosis.iter().filter(|_| report.verdict != Verdict::Pass) {
        annotate("notice", &format!("{}: diagnosis", report.scenario), [finding.message.clone()]);
    }
}

/// `markdown` begins with a heading that has its verdict.
pub(crate) fn add_to_summary(markdown: &str) {
    let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|it| !it.is_empty()) else { return };
    let warning = match step_summary::append_section(path.as_ref(), markdown) {
        Ok(0) => return,
        Ok(omitted_count) => {
            format!("{omitted_count} lines were omitted, to stay under GitHub's limit of 1 MiB")
        }
        Err(error) => error.to_string(),
    };
    output::to_stderr(&format!(
        "warning: GITHUB_STEP_SUMMARY {}: {warning}\n",
        plain(path.display())
    ));
}
