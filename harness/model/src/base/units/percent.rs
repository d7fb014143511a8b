use std::{fmt, str::FromStr};

use super::serde_as_text;
use crate::base::ParseError;

/// A whole percentage, written with its sign: `50%`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Percent(pub u16);

impl FromStr for Percent {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok());
        number.map(Self).ok_or_else(|| {
            ParseError(format!("`{}` is not a whole percentage such as `50%`", text.escape_debug()))
        })
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}
serde_as_text!(Percent, "a percentage such as `50%`");
