//! What `explore` and `sweep` found over their many runs.

#[allow(missing_docs, reason = "only kubegale's own crates use it")]
mod exploration;
mod fit;
mod growth;
mod plans;
mod reference;
mod restarts;
mod symptoms;
#[cfg(test)]
mod tests;

pub use exploration::{Exploration, Next};
pub use fit::Exponent;
pub use growth::{Curve, Gate, Point, curves, needs_more_runs, sweep_report};
use serde::{Deserialize, Serialize};

use super::{Check, Report, Setup, Verdict, detail::Detail};
use crate::scenario::Insertion;

/// The judgement of an exploration or a sweep, as its `report.json` holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SearchReport {
    /// The version of this format.
    pub format_version: u32,
    /// The scenario's name.
    pub scenario: String,
    /// What was searched, such as `explore operator` or `sweep over nodes`.
    pub search: String,
    /// The greatest of the checks' verdicts. A finding is a fail.
    pub verdict: Verdict,
    /// One for each finding and each gate, and those on the search itself.
    pub checks: Vec<Check>,
    /// What was left out, or was seen and did not repeat.
    pub notes: Vec<String>,
    /// The bugs that an exploration found.
    pub findings: Vec<Bug>,
    /// All that it planned, the likeliest first.
    pub plans: Vec<Attempt>,
    /// How each cost of a sweep grows.
    pub curves: Vec<Curve>,
    /// What the first run ran on. `None` if it was interrupted.
    pub setup: Option<Setup>,
}

impl SearchReport {
    fn new(scenario: &str, search: String, checks: Vec<Check>, first: Option<&Trial>) -> Self {
        Self {
            format_version: super::FORMAT_VERSION,
            scenario: scenario.to_owned(),
            search,
            verdict: checks.iter().map(|it| it.verdict).max().unwrap_or(Verdict::Inconclusive),
            checks,
            notes: Vec::new(),
            findings: Vec::new(),
            plans: Vec::new(),
            curves: Vec::new(),
            setup: first.map(|it| it.report.setup.clone()),
        }
    }

    /// Adds an inconclusive check for the error that ended the search, in `run_directory` if known.
    #[doc(hidden)]
    pub fn with_error(mut self, error: &str, run_directory: Option<String>) -> Self {
        let (cause, details) = error.split_once('\n').unwrap_or((error, ""));
        let details = Vec::from_iter(details.lines().map(str::to_owned));
        let mut check =
            Check::inconclusive("no error ends the search", cause).quoting(details.into_iter());
        check.evidence.extend(run_directory.map(|directory| format!("the run is {directory}")));
        self.verdict = self.verdict.max(check.verdict);
        self.checks.insert(0, check);
        self
    }
}

/// A disturbance after which the cluster was wrong, again and again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Bug {
    /// What was done and what differs, in a sentence.
    pub message: String,
    /// The folder of a run that shows it, from that of the search.
    pub run: String,
    /// The scenario file that fails on it. `None` if the scenario was not read from a file.
    pub file: Option<String>,
    /// The same file's contents.
    pub extension: crate::scenario::Extension,
}

/// One plan of an exploration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Attempt {
    /// Its disturbance.
    pub plan: Insertion,
    /// What came of it.
    pub outcome: Outcome,
    /// The time of all its runs.
    pub seconds: f64,
}

/// What came of a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// The budget ran out first.
    Untried,
    /// Nothing differed.
    Clean,
    /// What differed mended itself, did not repeat, or differs with no disturbance too.
    Dismissed,
    /// It is a finding, or shows the same as an earlier one.
    Found,
    /// The target did not make the call again, or the runs were inconclusive.
    Undecided,
}

/// One run of a search.
#[doc(hidden)]
#[allow(missing_docs, reason = "only kubegale's own crates use it")]
#[derive(Debug, Clone)]
pub struct Trial {
    /// From the folder of the search.
    pub folder: String,
    pub report: Report,
    pub detail: Detail,
}

impl Trial {
    /// Each check that has this verdict, as a line.
    fn checks_with(&self, verdict: Verdict) -> impl Iterator<Item = String> {
        self.report
            .checks
            .iter()
            .filter(move |it| it.verdict == verdict)
            .map(|it| format!("{}: {}", it.name, it.message))
    }

    /// Why it did not pass.
    fn grounds(&self) -> Vec<String> {
        self.checks_with(self.report.verdict).collect()
    }
}
