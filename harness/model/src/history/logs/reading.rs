//! What the history holds of a log.

use serde::{Deserialize, Serialize};

use crate::history::Period;

/// What a component added to its log in one period.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogReading {
    pub period: Period,
    /// Whether it was made before an outage, and not at the period's end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_early: bool,
    pub component: String,
    pub lines: u64,
    /// The lines whose severity could be read.
    pub understood: u64,
    pub errors: Vec<LogLine>,
    /// The entries whose severity could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<LogLine>,
    /// Why the rest of the file could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl LogReading {
    pub fn empty(component: &str, period: Period) -> Self {
        Self {
            period,
            is_early: false,
            component: component.to_owned(),
            lines: 0,
            understood: 0,
            errors: Vec::new(),
            unread: Vec::new(),
            problem: None,
        }
    }
}

/// A line, which in a long log also stands for later ones that are judged alike.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogLine {
    pub line: u64,
    pub text: String,
    /// How many later lines it stands for.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub repeats: u32,
    /// Whether those say other things than it does, or are about other objects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_mixed: bool,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl LogLine {
    pub(crate) fn count(&self) -> u64 {
        u64::from(self.repeats) + 1
    }
}
