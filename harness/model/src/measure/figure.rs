//! One number that a measure gives.

/// A value as it was seen, and the least and the most that it can really have been. What never
/// happened is infinite.
#[derive(Debug, Clone)]
pub(crate) struct Figure {
    pub(crate) low: f64,
    pub(crate) seen: f64,
    pub(crate) high: f64,
    pub(crate) samples: u64,
    /// What it rests on, such as `12 scrapes`.
    pub(crate) basis: String,
    /// Why the bounds lie apart.
    pub(crate) doubt: Option<String>,
}

impl Figure {
    pub(crate) fn exact(seen: f64, samples: usize, basis: String) -> Self {
        Self { low: seen, seen, high: seen, samples: samples as u64, basis, doubt: None }
    }

    pub(super) fn between(self, low: f64, high: f64, doubt: impl ToString) -> Self {
        match low < self.low || high > self.high {
            true => Self {
                low: low.min(self.low),
                high: high.max(self.high),
                doubt: Some(doubt.to_string()),
                ..self
            },
            false => self,
        }
    }

    /// If there is a doubt, it can have been any higher.
    pub(crate) fn or_more(self, doubt: Option<impl ToString>) -> Self {
        doubt.into_iter().fold(self, |it, doubt| it.between(f64::INFINITY, f64::INFINITY, doubt))
    }

    pub(super) fn or_less(self, doubt: Option<impl ToString>) -> Self {
        doubt
            .into_iter()
            .fold(self, |it, doubt| it.between(f64::NEG_INFINITY, f64::NEG_INFINITY, doubt))
    }

    pub(super) fn or_any(self, doubt: Option<impl ToString>) -> Self {
        doubt
            .into_iter()
            .fold(self, |it, doubt| it.between(f64::NEG_INFINITY, f64::INFINITY, doubt))
    }
}
