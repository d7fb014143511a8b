//! Shows a measured number in its unit.

use std::time::Duration;

use super::{Unit, units::duration::rounded};

impl Unit {
    /// Shows `value` to about three digits.
    #[doc(hidden)]
    pub fn show(self, value: f64) -> String {
        self.show_with(value, 0)
    }

    /// With as many more digits as tell `value` from `limit`.
    pub(crate) fn show_beside(self, value: f64, limit: f64) -> String {
        let differs = |&more: &i32| {
            value == limit || self.show_with(value, more) != self.show_with(limit, more)
        };
        self.show_with(value, (0..12).find(differs).unwrap_or(12))
    }

    fn show_with(self, value: f64, more_digits: i32) -> String {
        let number = |value: f64| {
            let leading_zeros =
                if value.is_normal() { -value.abs().log10().ceil() as i32 } else { 0 };
            let scale = 10_f64.powi(2 + leading_zeros.clamp(0, 12) + more_digits);
            // Adding zero turns a negative zero into a plain one.
            (value * scale).round() / scale + 0.0
        };
        match (self, Duration::try_from_secs_f64(value)) {
            _ if value.is_infinite() => "never".to_owned(),
            (Self::Seconds, Ok(time)) if more_digits == 0 => rounded(time),
            (Self::Seconds, _) => format!("{}s", number(value)),
            (Self::Bytes, _) if value.abs() < 1e5 => format!("{}B", number(value)),
            (Self::Bytes, _) => {
                format!("{:.*}Mi", 1 + more_digits as usize, value / f64::from(1 << 20))
            }
            (Self::Number, _) => number(value).to_string(),
            (Self::PerSecond, _) => format!("{}/s", number(value)),
            (Self::Share, _) => format!("{}%", number(value * 100.0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_lands_on_the_limit() {
        assert_eq!(Unit::PerSecond.show_beside(19.9996, 20.0), "19.9996/s");
        assert_eq!(Unit::Share.show_beside(0.8, 0.8), "80%");
        assert_eq!(Unit::Number.show_beside(0.000_312, 0.0), "0.00031");
    }
}
