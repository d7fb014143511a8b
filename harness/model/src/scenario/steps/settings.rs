//! The keys that several steps share. They are added by macros, since `flatten` would let unknown
//! keys through.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::units::Rate;

/// When a step is expected to end, and when it is given up. Both count from its start.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Deadlines {
    pub(crate) within: Option<Duration>,
    pub(crate) timeout: Option<Duration>,
}

/// How the requests of a paced step are spread over time.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Arrivals {
    /// At equal intervals.
    #[default]
    Steady,
    /// At random, as independent users come. The seed picks the intervals.
    Poisson,
}

/// The rate of a step's requests, and how they are spread.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pace {
    pub(crate) rate: Option<Rate>,
    pub(crate) arrivals: Option<Arrivals>,
}

impl Pace {
    /// How long after the first request each one is due.
    pub fn times(self, seed: u64) -> impl Iterator<Item = Duration> + Send {
        let (mut generator, mut elapsed) = (fastrand::Rng::with_seed(seed), 0.0);
        (0..).map(move |index| match (self.rate, self.arrivals.unwrap_or_default()) {
            (None, _) => Duration::ZERO,
            (Some(rate), Arrivals::Steady) => rate.time_for(index),
            (Some(rate), Arrivals::Poisson) => {
                let due = Duration::try_from_secs_f64(elapsed).unwrap_or(Duration::MAX);
                elapsed -= (1.0 - generator.f64()).ln() / rate.each_second();
                due
            }
        })
    }
}

/// Gives a step that has the keys `within` and `timeout` their setters.
macro_rules! deadlines {
    ($name:ident) => {
        impl $name {
            /// Expects the step to finish in this time. The run goes on if it does not.
            pub fn within(self, within: Duration) -> Self {
                Self { within: Some(within), ..self }
            }

            /// Ends the step, and fails it, after this time.
            pub fn timeout(self, timeout: Duration) -> Self {
                Self { timeout: Some(timeout), ..self }
            }

            pub(crate) fn deadlines(&self) -> super::Deadlines {
                super::Deadlines { within: self.within, timeout: self.timeout }
            }
        }
    };
}

/// A step that waits.
macro_rules! waiting_step {
    ($(#[$meta:meta])* $name:ident { $($keys:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $name {
            $($keys)*
            /// The time, from the step's start, in which it is expected to finish.
            #[serde(default, with = "crate::base::units::duration::optional", skip_serializing_if = "Option::is_none")]
            #[schemars(with = "Option<String>")]
            pub within: Option<Duration>,
            /// When to give up; five times `within` by default.
            #[serde(default, with = "crate::base::units::duration::optional", skip_serializing_if = "Option::is_none")]
            #[schemars(with = "Option<String>")]
            pub timeout: Option<Duration>,
        }

        super::settings::deadlines!($name);
    };
}

/// A step that waits, and calls the API server.
macro_rules! calling_step {
    ($(#[$meta:meta])* $name:ident { $($keys:tt)* }) => {
        super::settings::waiting_step! {
            $(#[$meta])*
            $name {
                $($keys)*
                /// Whether to repeat a call while the API server or a webhook is down, or forbids it.
                #[serde(default, skip_serializing_if = "std::ops::Not::not")]
                pub retry_refusals: bool,
            }
        }

        impl $name {
            /// Repeats each call while the API server or a webhook is down, or forbids it.
            pub fn retry_refusals(self) -> Self {
                Self { retry_refusals: true, ..self }
            }
        }
    };
}

/// A calling step that can be paced.
macro_rules! paced_step {
    ($(#[$meta:meta])* $name:ident { $($keys:tt)* }) => {
        super::settings::calling_step! {
            $(#[$meta])*
            $name {
                $($keys)*
                /// The pace. Without one, all is asked for at once.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub rate: Option<crate::base::units::Rate>,
                /// How the requests are spread at that rate; `steady` by default.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub arrivals: Option<super::Arrivals>,
            }
        }

        impl $name {
            /// Paces the step.
            pub fn rate(self, rate: crate::base::units::Rate) -> Self {
                Self { rate: Some(rate), ..self }
            }

            /// Sets how the requests are spread at that rate.
            pub fn arrivals(self, arrivals: super::Arrivals) -> Self {
                Self { arrivals: Some(arrivals), ..self }
            }

            pub(crate) fn pace(&self) -> super::Pace {
                super::Pace { rate: self.rate, arrivals: self.arrivals }
            }
        }
    };
}

/// A paced step whose writes can be meant to be refused.
macro_rules! writing_step {
    ($(#[$meta:meta])* $name:ident { $($keys:tt)* }) => {
        super::settings::paced_step! {
            $(#[$meta])*
            $name {
                $($keys)*
                /// The step passes only if each write is refused with this text. `*` is any text.
                #[serde(default, deserialize_with = "crate::scenario::given", skip_serializing_if = "Option::is_none")]
                pub expect_refusal: Option<String>,
            }
        }

        impl $name {
            /// Expects each write to be refused, with a message that contains `text`.
            pub fn expect_refusal(self, text: impl Into<String>) -> Self {
                Self { expect_refusal: Some(text.into()), ..self }
            }
        }
    };
}

pub(super) use calling_step;
pub(super) use deadlines;
pub(super) use paced_step;
pub(super) use waiting_step;
pub(super) use writing_step;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn poisson_arrivals_keep_the_rate_vary_as_much_as_their_mean_and_follow_the_seed() {
        let pace = Pace { rate: Some(Rate::per_second(10)), arrivals: Some(Arrivals::Poisson) };
        let times = |seed| Vec::from_iter(pace.times(seed).take(20_001));
        let gaps = Vec::from_iter(times(1).windows(2).map(|it| (it[1] - it[0]).as_secs_f64()));
        let mean = gaps.iter().sum::<f64>() / 20_000.0;
        let spread = (gaps.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / 20_000.0).sqrt();
        assert!((mean - 0.1).abs() < 0.005 && (spread - 0.1).abs() < 0.005, "{mean} {spread}");
        assert!(times(1) == times(1) && times(1) != times(2));
    }
}
