//! Judges how many times something happened.

use super::Check;
use crate::{base::plural, scenario::Expectation};

pub(super) struct Count {
    value: u64,
    text: String,
    among: Option<(u64, String)>,
}

impl Count {
    pub(super) fn of(count: impl TryInto<u64>, noun: &str) -> Self {
        let value = count.try_into().unwrap_or(u64::MAX);
        Self { value, text: plural(value, noun), among: None }
    }

    /// Says how many were looked at.
    pub(super) fn among(self, count: usize, noun: &str) -> Self {
        Self { among: Some((count as u64, format!(", of {}", plural(count, noun)))), ..self }
    }

    /// `doubt` says why there may have been more.
    pub(super) fn judge(self, expectation: &Expectation, limit: u64, doubt: Option<&str>) -> Check {
        let Self { value, text, among } = self;
        let verdict = expectation.that.comparison.judge(
            value,
            if doubt.is_some() { u64::MAX } else { value },
            limit,
        );
        let (samples, basis) = among.unzip();
        let message =
            format!("{text}, limit {}{}", expectation.that.limit_text(), basis.unwrap_or_default());
        Check {
            value: Some(value as f64),
            limit: Some(limit as f64),
            samples,
            ..Check::new(expectation, verdict, message)
        }
        .doubted(doubt)
    }
}
