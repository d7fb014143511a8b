//! Reads a limit in the unit of its measure.

use super::{Comparison, CustomMeasure, Form};
use crate::base::{
    ParseError, Unit,
    units::{Quantity, Rate, duration::Exact},
};

/// Words in a metric's name that show it not to count seconds.
const OTHER_TIMES: [&str; 8] =
    ["ms", "us", "ns", "millis", "milliseconds", "microseconds", "nanoseconds", "minutes"];

pub(super) fn read(
    text: &str,
    unit: Unit,
    comparison: Comparison,
    custom: Option<&CustomMeasure>,
) -> Result<f64, ParseError> {
    let is_not = |what: &str| ParseError(format!("`{}` is not {what}", text.escape_debug()));
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|it| it.is_finite());
    let time = || text.parse::<Exact>().map(|it| it.0.as_nanos() as f64 / 1e9);
    let quantity = || text.parse::<Quantity>().ok().map(|it| it.nanos() as f64 / 1e9);
    let percentage = || Some(number(text.strip_suffix('%')?)? / 100.0);
    let metric = custom
        .and_then(|it| if let Form::Metric(metric) = it.form() { Some(metric) } else { None });
    match (unit, metric) {
        (_, Some(_)) if let Some(plain) = number(text) => Ok(plain),
        (Unit::Seconds, None) if comparison == Comparison::Exactly => Err(inexact_time()),
        (Unit::Seconds, _) => time(),
        (Unit::PerSecond, _) => text.parse().map(Rate::each_second),
        (Unit::Share, _) => percentage().ok_or_else(|| is_not("a percentage such as `80%`")),
        (Unit::Number, Some(metric)) if quantity().is_none() && time().is_ok() => {
            match metric.name().split('_').find(|it| OTHER_TIMES.contains(it)) {
                Some(word) => Err(ParseError(format!(
                    "the metric counts `{word}`, so write the limit as a plain number"
                ))),
                None => time(),
            }
        }
        (Unit::Number | Unit::Bytes, _) => {
            let amount = number(text).or(custom.and(quantity())).or(metric.and(percentage()));
            amount.ok_or_else(|| {
                is_not(if custom.is_some() { "a number or a quantity" } else { "a count" })
            })
        }
    }
}

pub(super) fn inexact_time() -> ParseError {
    ParseError("no measured time is exact: use `<`, `<=`, `>` or `>=`".into())
}
