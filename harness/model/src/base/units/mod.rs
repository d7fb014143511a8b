//! The values that scenarios spell as text: durations, quantities, rates and percentages.

#[doc(hidden)]
pub mod duration;
mod percent;
mod quantity;
mod rate;

use std::{fmt, marker::PhantomData, str::FromStr};

pub use percent::Percent;
pub use quantity::Quantity;
pub use rate::Rate;
use serde::{Deserializer, de};

/// Stores a type as the text of its `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($type:ty, $expecting:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": ["string", "number"], "description": $expecting})
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::base::units::parse_scalar(from, $expecting)
            }
        }
    };
}
pub(crate) use serde_as_text;

/// Parses inside the visitor, so that the YAML reader can say where a bad value stands.
pub(crate) fn parse_scalar<'de, D, T>(from: D, expecting: &'static str) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    struct Scalar<T>(&'static str, PhantomData<T>);

    impl<T: FromStr<Err: fmt::Display>> de::Visitor<'_> for Scalar<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }

    from.deserialize_str(Scalar(expecting, PhantomData))
}

/// Reads a plain decimal such as `12` or `.25` exactly, as a count of `10^-places`.
/// Digits beyond `places` are refused, not rounded.
pub(crate) fn parse_decimal(text: &str, places: u32) -> Option<u128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = format!("{whole}{fraction}");
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let padding = places.checked_sub(u32::try_from(fraction.len()).ok()?)?;
    digits.parse::<u128>().ok()?.checked_mul(10u128.pow(padding))
}

/// The inverse of [`parse_decimal`], without trailing zeros.
pub(crate) fn format_decimal(value: u128, places: u32) -> String {
    let one = 10u128.pow(places);
    let text = format!("{}.{:0width$}", value / one, value % one, width = places as usize);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
