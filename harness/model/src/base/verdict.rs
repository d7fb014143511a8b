//! The three verdicts, and what a judged value counts.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The answer of a check. The greatest of several is the answer of them all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The evidence shows that it held.
    Pass,
    /// The evidence does not show whether it held.
    Inconclusive,
    /// The evidence shows that it did not hold.
    Fail,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        })
    }
}

/// What a check's value and limit count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Unit {
    /// A time.
    Seconds,
    /// An amount of memory.
    Bytes,
    /// A count or a ratio.
    Number,
    /// So many a second.
    PerSecond,
    /// A part of a whole, where 1 is all of it.
    Share,
}
