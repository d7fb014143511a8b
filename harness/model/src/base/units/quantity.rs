use std::{fmt, str::FromStr};

use super::{parse_decimal, serde_as_text};
use crate::base::ParseError;

const NANO: u128 = 1_000_000_000;

/// Each suffix as a fraction.
const SUFFIXES: &[(&str, u128, u128)] = &[
    ("", 1, 1),
    ("n", 1, NANO),
    ("u", 1, 1_000_000),
    ("m", 1, 1_000),
    ("k", 1_000, 1),
    ("M", 1_000_000, 1),
    ("G", NANO, 1),
    ("T", 1_000 * NANO, 1),
    ("P", 1_000_000 * NANO, 1),
    ("Ki", 1 << 10, 1),
    ("Mi", 1 << 20, 1),
    ("Gi", 1 << 30, 1),
    ("Ti", 1 << 40, 1),
    ("Pi", 1 << 50, 1),
];

/// An amount of CPU or memory in Kubernetes' notation, such as `250m`, `8` or `32Gi`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Quantity {
    text: String,
    nanos: u128,
}

impl Quantity {
    /// Why it cannot be meant as an amount of memory, if it cannot.
    pub(crate) fn mistake_as_memory(&self) -> Option<String> {
        let text = self.to_string();
        match (text.strip_suffix('m'), text.parse::<f64>()) {
            (Some(number), _) => {
                Some(format!("`{text}` is thousandths of a byte: did you mean `{number}Mi`?"))
            }
            (_, Ok(bytes)) if bytes > 0.0 && bytes < 1e6 => Some(format!(
                "`{text}` is a number of bytes: did you mean `{text}Mi` or `{text}Gi`?"
            )),
            _ => None,
        }
    }

    pub(crate) fn mistake_as_cpu(&self) -> Option<String> {
        let text = Some(self.to_string()).filter(|text| text.ends_with(['i', 'M', 'G']))?;
        Some(format!("`{text}` is an amount of memory: write cores, as `2` or `250m`"))
    }

    /// This many thousandths of a core.
    pub fn millicores(count: u64) -> Self {
        Self { text: format!("{count}m"), nanos: u128::from(count) * 1_000_000 }
    }

    /// This many mebibytes.
    pub fn mebibytes(count: u32) -> Self {
        Self { text: format!("{count}Mi"), nanos: (u128::from(count) << 20) * NANO }
    }

    /// The amount in billionths of a core or of a byte.
    pub fn nanos(&self) -> u128 {
        self.nanos
    }
}

impl FromStr for Quantity {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let number = number.trim_end();
        let named =
            SUFFIXES.iter().find(|known| known.0 == suffix).map(|&(_, times, per)| (times, per));
        let nanos = named.or_else(|| power_of_ten(suffix)).and_then(|(times, per)| {
            Some(parse_decimal(number, 9)?.checked_mul(times)?.div_ceil(per))
        });
        match nanos {
            // The API server's own ceiling.
            Some(nanos) if nanos / NANO <= i64::MAX as u128 => {
                Ok(Self { text: format!("{number}{suffix}"), nanos })
            }
            _ => Err(ParseError(format!(
                "`{}` is not a quantity such as `250m`, `0.5`, `8`, `512Mi` or `32Gi`",
                text.escape_debug()
            ))),
        }
    }
}

/// A suffix such as `e3` or `E-01`, as a fraction.
fn power_of_ten(suffix: &str) -> Option<(u128, u128)> {
    let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    let power = 10_u128.checked_pow(exponent.unsigned_abs())?;
    Some(if exponent < 0 { (1, power) } else { (power, 1) })
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
serde_as_text!(Quantity, "a quantity such as `250m` or `32Gi`");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_amount_agree() {
        let nanos = |text: &str| text.parse::<Quantity>().unwrap().nanos();
        for text in ["0.25", ".25", "250m", "250000u", "250000000n", "2.5E-01", "0.025e+1"] {
            assert_eq!(nanos(text), 250_000_000, "{text}");
        }
        assert_eq!(nanos("1.5Gi"), Quantity::mebibytes(1536).nanos());
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "Gi", "32GB", "-1", "1,5", "1.2.3", "+", "1e", "1e99", "99999999999Pi"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
