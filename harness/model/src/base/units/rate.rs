use std::{fmt, str::FromStr, time::Duration};

use super::{duration::Exact, format_decimal, parse_decimal, serde_as_text};
use crate::base::ParseError;

/// A pace, such as `50/s`, `600/m` or `1/5s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    thousandths: u64,
    per: Duration,
}

impl Rate {
    /// This many each second. Zero is refused when the scenario is validated.
    pub fn per_second(count: u32) -> Self {
        Self { thousandths: u64::from(count) * 1000, per: Duration::from_secs(1) }
    }

    /// How long `count` intervals of this pace last.
    #[doc(hidden)]
    pub fn time_for(self, count: u32) -> Duration {
        let nanos = (self.per.as_nanos() * 1000 * u128::from(count))
            .checked_div(u128::from(self.thousandths));
        Duration::from_nanos(nanos.and_then(|nanos| nanos.try_into().ok()).unwrap_or(u64::MAX))
    }

    pub(crate) fn each_second(self) -> f64 {
        self.thousandths as f64 / 1000.0 / self.per.as_secs_f64()
    }

    /// To two digits, or to a whole number if that has more.
    pub(crate) fn about(each_second: f64) -> Self {
        let step = 10_f64.powf((each_second.log10().floor() + 2.0).clamp(0.0, 3.0));
        let thousandths = ((each_second * 1000.0 / step).round() * step) as u64;
        Self { thousandths, per: Duration::from_secs(1) }
    }

    pub(crate) fn is_zero(self) -> bool {
        self.thousandths == 0
    }
}

impl FromStr for Rate {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parse = || {
            let (count, per) = text.split_once('/')?;
            let thousandths = parse_decimal(count.trim(), 3)?.try_into().ok()?;
            let per = per.trim();
            let one = if per.starts_with(char::is_alphabetic) { "1" } else { "" };
            let Exact(per) = format!("{one}{per}").parse().ok()?;
            (!per.is_zero()).then_some(Self { thousandths, per })
        };
        parse().ok_or_else(|| {
            ParseError(format!("`{}` is not a rate such as `50/s` or `600/m`", text.escape_debug()))
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = format_decimal(self.thousandths.into(), 3);
        if self.per == Duration::from_secs(1) {
            write!(f, "{count}/s")
        } else {
            write!(f, "{count}/{}", Exact(self.per))
        }
    }
}
serde_as_text!(Rate, "a rate such as `50/s`");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_pace_agree() {
        for text in ["10/s", "600/m", "600 / min", "1/100ms", "2.5/250ms"] {
            let rate: Rate = text.parse().unwrap();
            assert_eq!(rate.time_for(30), Duration::from_secs(3), "{text}");
            assert_eq!(rate.to_string().parse(), Ok(rate));
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["50", "50/", "/s", "50/0s", "-5/s", "50/5"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}
