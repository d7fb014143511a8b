//! What the checkers return.

use serde::{Deserialize, Serialize};

use crate::base::{Unit, Verdict};

/// The most pods, calls or lines that one check quotes.
const MOST_EVIDENCE: usize = 10;

/// One verdict and its grounds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Check {
    /// What was expected.
    pub name: String,
    /// Whether it held.
    pub verdict: Verdict,
    /// The value, the limit and the sample count, or why they are not known.
    pub message: String,
    /// The measured value. `None` if there is none, or it is "never".
    pub value: Option<f64>,
    /// What the value counts.
    pub unit: Unit,
    /// The limit, in the same unit.
    pub limit: Option<f64>,
    /// How many pods, calls or log lines were looked at.
    pub samples: Option<u64>,
    /// The worst pods, the slowest calls, or the log lines.
    pub evidence: Vec<String>,
    /// How long its step took, or the phases that it looks at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

/// How far a ramp got.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Capacity {
    /// The highest rate, in pods a second, that held along with each below it.
    pub held: Option<f64>,
    /// The rates that were tried, rising.
    pub levels: Vec<Level>,
}

/// One rate of a ramp.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Level {
    /// The phase that tried it.
    pub phase: String,
    /// Pods a second.
    pub rate: f64,
    /// The greatest of its checks' verdicts.
    pub verdict: Verdict,
    /// The churn itself, and each of the ramp's expectations.
    pub checks: Vec<Check>,
}

/// Error lines that did not count against the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AllowedLines {
    /// The component that logs them.
    pub component: String,
    /// The text that they contain.
    pub message: String,
    /// Why they are harmless.
    pub reason: String,
    /// How many there were.
    pub count: u64,
}

/// Error lines that say the same, with the first of them.
#[derive(Debug, Clone)]
pub struct ErrorGroup {
    /// Its file and line.
    pub place: String,
    /// The first line.
    pub text: String,
    /// How many lines.
    pub count: u64,
    /// Why they do not count, if they do not.
    pub allowed_because: Option<String>,
}

impl Check {
    pub(crate) fn new(name: impl ToString, verdict: Verdict, message: impl ToString) -> Self {
        let (name, message) = (name.to_string(), message.to_string());
        Self {
            name,
            verdict,
            message,
            value: None,
            unit: Unit::Seconds,
            limit: None,
            samples: None,
            evidence: Vec::new(),
            seconds: None,
        }
    }

    pub(crate) fn inconclusive(name: impl ToString, reason: impl ToString) -> Self {
        Self::new(name, Verdict::Inconclusive, reason)
    }

    /// Turns a pass into inconclusive if there is a reason to.
    pub(super) fn doubted(mut self, reason: Option<&str>) -> Self {
        if let Some(reason) = reason.filter(|_| self.verdict != Verdict::Fail) {
            self.verdict = Verdict::Inconclusive;
            self.message = format!("{}; but {reason}", self.message);
        }
        self
    }

    /// Quotes the first few of `lines`, unless the check passed.
    pub(crate) fn quoting(mut self, lines: impl ExactSizeIterator<Item = String>) -> Self {
        if self.verdict != Verdict::Pass {
            let left_out = lines.len().saturating_sub(MOST_EVIDENCE);
            self.evidence.extend(lines.take(MOST_EVIDENCE));
            self.evidence.extend((left_out > 0).then(|| format!("and {left_out} more")));
        }
        self
    }
}
