//! Durations as scenarios write them and as reports show them.

use std::{fmt, str::FromStr, time::Duration};

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{format_decimal, serde_as_text};
use crate::base::ParseError;

/// Far above real use, and low enough that no sum of deadlines overflows.
pub(crate) const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);

/// A duration with an exact text form.
#[derive(Debug, Clone, Copy)]
pub struct Exact(pub Duration);

impl FromStr for Exact {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        if text == "0" {
            return Ok(Self(Duration::ZERO));
        }
        let shown = text.escape_debug();
        let digits = |text: &str| text.chars().take_while(char::is_ascii_digit).count();
        let may_mark_thousands =
            text.split_once(',').is_some_and(|(whole, rest)| whole != "0" && digits(rest) == 3);
        let problem = match text.parse::<SignedDuration>().map(Duration::try_from) {
            Ok(_) if may_mark_thousands => {
                format!(
                    "the comma in `{shown}` could be a decimal one or not: use a point, or nothing"
                )
            }
            Ok(Ok(duration)) if duration <= LONGEST => return Ok(Self(duration)),
            Ok(Ok(_)) => format!("`{shown}` is longer than the limit of 30 days, or `720h`"),
            Ok(Err(_)) => format!("`{shown}` is negative"),
            Err(_) if super::parse_decimal(text, 9).is_some() => {
                format!("`{shown}` has no unit: write `{shown}s` or `{shown}ms`")
            }
            Err(_) => format!("`{shown}` is not a duration such as `300ms`, `5s` or `1m30s`"),
        };
        Err(ParseError(problem))
    }
}

impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.0.as_nanos();
        if (1..1_000_000_000).contains(&nanos) {
            write!(f, "{}ms", format_decimal(nanos, 6))
        } else {
            write!(f, "{}s", format_decimal(nanos, 9))
        }
    }
}
serde_as_text!(Exact, "a duration such as `5s`");

/// Shows a measured duration to about three digits.
pub fn rounded(duration: Duration) -> String {
    rounded_with(duration, 0)
}

/// Like [`rounded`], with as many more digits as keep the value on its side of `limit`.
pub(crate) fn rounded_beside(duration: Duration, limit: Duration) -> String {
    let keeps_its_side = |text: &String| {
        text.parse().is_ok_and(|Exact(shown)| shown.cmp(&limit) == duration.cmp(&limit))
    };
    let mut candidates = (0..6).map(|extra| rounded_with(duration, extra));
    candidates.find(keeps_its_side).unwrap_or_else(|| Exact(duration).to_string())
}

fn rounded_with(duration: Duration, extra_digits: usize) -> String {
    let seconds = duration.as_secs_f64();
    let (value, digits, unit) = match seconds {
        ..0.01 => (seconds * 1e3, 1, "ms"),
        ..1.0 => (seconds * 1e3, 0, "ms"),
        ..10.0 => (seconds, 2, "s"),
        _ => (seconds, 1, "s"),
    };
    format!("{value:.*}{unit}", digits + extra_digits)
}

pub(crate) fn serialize<S: Serializer>(value: &Duration, to: S) -> Result<S::Ok, S::Error> {
    Exact(*value).serialize(to)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    Ok(Exact::deserialize(from)?.0)
}

pub(crate) mod optional {
    use super::*;

    pub(crate) fn serialize<S: Serializer>(
        value: &Option<Duration>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        value.map(Exact).serialize(to)
    }

    // A key with its value left out is refused: it would silently drop a limit.
    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Duration>, D::Error> {
        super::deserialize(from).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_of_ninety_seconds_agree() {
        for text in ["90s", "1m30s", "1.5m", "90000ms", "1m 30s", "90 s"] {
            assert_eq!(text.parse::<Exact>().unwrap().0, Duration::from_secs(90), "{text}");
        }
    }

    #[test]
    fn bad_durations_say_why() {
        for (text, why) in [
            ("30", "no unit"),
            ("-1s", "negative"),
            ("9999h", "30 days"),
            ("soon", "such as"),
            ("1,500s", "comma"),
        ] {
            let message = text.parse::<Exact>().unwrap_err().to_string();
            assert!(message.contains(why), "{text}: {message}");
        }
    }

    #[test]
    fn rounding_never_lands_on_the_limit() {
        let limit = Duration::from_secs(5);
        assert_eq!(rounded_beside(Duration::from_micros(4_999_800), limit), "4.9998s");
        assert_eq!(rounded_beside(Duration::new(5, 1), limit), "5.000000001s");
        assert_eq!(rounded_beside(Duration::from_micros(312_400), limit), "312ms");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn text_is_exact(nanos in 0..LONGEST.as_nanos() as u64, shift in 0..50u32) {
            let duration = Duration::from_nanos(nanos >> shift);
            prop_assert_eq!(Exact(duration).to_string().parse::<Exact>().unwrap().0, duration);
        }
    }
}
