use std::{fmt, str::FromStr, time::Duration};

use crate::base::{
    ParseError,
    units::{
        duration::{Exact, LONGEST},
        serde_as_text,
    },
};

/// A long tail is cut off at this quantile, so that every wait has an end.
const FURTHEST_TAIL: f64 = 0.999;

/// A time that is fixed (`300ms`), drawn evenly from a range (`1s..3s`), or drawn from a long
/// tail (`p50=1s p99=10s`).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Delay(Shape);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Shape {
    Even { min: Duration, max: Duration },
    Tail { p50: Duration, p99: Duration },
}

impl Delay {
    /// The delay of the pod that drew `chance`, a number from 0 to 1.
    #[doc(hidden)]
    pub fn at(self, chance: f64) -> Duration {
        match self.0 {
            Shape::Even { min, max } => min + (max - min).mul_f64(chance),
            // The log-logistic distribution, whose quantiles have a closed form.
            Shape::Tail { p50, p99 } => {
                let chance = chance.min(FURTHEST_TAIL);
                let exponent = p99.div_duration_f64(p50).log(99.0);
                let seconds = p50.as_secs_f64() * (chance / (1.0 - chance)).powf(exponent);
                Duration::from_secs_f64(seconds.min(LONGEST.as_secs_f64()))
            }
        }
    }
}

impl From<Duration> for Delay {
    fn from(fixed: Duration) -> Self {
        Self(Shape::Even { min: fixed, max: fixed })
    }
}

impl FromStr for Delay {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if !text.contains('=') {
            let (min, max) = text.split_once("..").unwrap_or((text, text));
            let (min, max): (Exact, Exact) = (min.parse()?, max.parse()?);
            return match min.0 <= max.0 {
                true => Ok(Self(Shape::Even { min: min.0, max: max.0 })),
                false => Err(ParseError(format!(
                    "the range's minimum, {min}, is above its maximum, {max}"
                ))),
            };
        }
        let parts = text.trim().strip_prefix("p50=").and_then(|rest| rest.split_once("p99="));
        let (p50, p99) =
            parts.ok_or_else(|| ParseError("write a long tail like `p50=1s p99=10s`".into()))?;
        let (Exact(p50), Exact(p99)) = (p50.trim_end_matches([',', ' ']).parse()?, p99.parse()?);
        if p50.is_zero() || p99 < p50 {
            return Err(ParseError("p50 must be more than zero, and no more than p99".into()));
        }
        Ok(Self(Shape::Tail { p50, p99 }))
    }
}

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Shape::Even { min, max } if min == max => Exact(min).fmt(f),
            Shape::Even { min, max } => write!(f, "{}..{}", Exact(min), Exact(max)),
            Shape::Tail { p50, p99 } => write!(f, "p50={} p99={}", Exact(p50), Exact(p99)),
        }
    }
}
serde_as_text!(Delay, "a time such as `300ms`, `1s..3s` or `p50=1s p99=10s`");

#[cfg(test)]
mod tests {
    use super::*;

    fn milliseconds(text: &str) -> [u64; 4] {
        let delay: Delay = text.parse().unwrap();
        assert_eq!(delay.to_string().parse(), Ok(delay));
        [0.0, 0.5, 0.99, 1.0].map(|chance| (delay.at(chance).as_secs_f64() * 1e3).round() as u64)
    }

    #[test]
    fn each_shape_has_the_quantiles_that_it_states() {
        assert_eq!(milliseconds("1s..1s"), [1000; 4]);
        assert_eq!(milliseconds("1s..3s"), [1000, 2000, 2980, 3000]);
        assert_eq!(milliseconds("p50=1s p99=10s"), [0, 1000, 10_000, 31_847]);
        assert_eq!(milliseconds("p50=1s, p99=1s"), [1000; 4]);
    }

    #[test]
    fn a_shape_that_is_upside_down_is_refused() {
        for text in ["3s..1s", "p50=2s p99=1s", "p50=0s p99=1s", "p99=1s", "1s.."] {
            assert!(text.parse::<Delay>().is_err(), "{text}");
        }
    }
}
