//! The expressions of `expect`, such as `podStartup.p99 < 5s`.

use std::{collections::BTreeSet, fmt, str::FromStr, time::Duration};

use super::{
    Aggregate, CustomMeasure, Scenario, Statistic,
    legs::Leg,
    limit,
    measures::{CUSTOM, DEFINITIONS, Definition, Measure, Scale},
};
use crate::base::{
    ParseError, Unit, Verdict,
    units::{Quantity, duration::Exact, format_decimal, parse_decimal, serde_as_text},
    unknown_name,
};

/// A measure compared with a limit, such as `podStartup.p99 < 5s`.
#[derive(Debug, Clone, PartialEq)]
pub struct Objective {
    /// As it was written, with any statistic.
    pub(crate) name: String,
    pub(crate) definition: &'static Definition,
    /// The maximum, for a measure that has only one value.
    pub(crate) aggregate: Aggregate,
    pub(crate) comparison: Comparison,
    /// In nanoseconds, bytes, thousandths or units, by the measure's scale.
    pub(crate) limit: u64,
    /// The limit as it was written, where its unit is not the scale's own or is known only to the scenario.
    written_limit: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Below,
    AtMost,
    Exactly,
    AtLeast,
    Above,
}

impl Comparison {
    const ALL: [Self; 5] = [Self::Below, Self::AtMost, Self::Exactly, Self::AtLeast, Self::Above];

    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Below => "<",
            Self::AtMost => "<=",
            Self::Exactly => "==",
            Self::AtLeast => ">=",
            Self::Above => ">",
        }
    }

    pub(crate) fn is_ceiling(self) -> bool {
        matches!(self, Self::Below | Self::AtMost)
    }

    pub(crate) fn holds<T: PartialOrd>(self, value: T, limit: T) -> bool {
        match self {
            Self::Below => value < limit,
            Self::AtMost => value <= limit,
            Self::Exactly => value == limit,
            Self::AtLeast => value >= limit,
            Self::Above => value > limit,
        }
    }

    /// Judges a value that is only known to lie between `low` and `high`.
    pub(crate) fn judge<T: PartialOrd + Copy>(self, low: T, high: T, limit: T) -> Verdict {
        let nearest = if (low..=high).contains(&limit) { limit } else { low };
        match [low, nearest, high].map(|value| self.holds(value, limit)) {
            [true, true, true] => Verdict::Pass,
            [false, false, false] => Verdict::Fail,
            _ => Verdict::Inconclusive,
        }
    }
}

impl FromStr for Objective {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let is_symbol = |c| matches!(c, '<' | '>' | '=' | '!');
        let (measure, rest) = text.split_at(text.find(is_symbol).ok_or_else(|| {
            let text = text.escape_debug();
            ParseError(format!("`{text}` compares nothing: write it like `podStartup.p99 < 5s`"))
        })?);
        let limit = rest.trim_start_matches(is_symbol);
        let symbol = &rest[..rest.len() - limit.len()];
        let comparison = Comparison::ALL.into_iter().find(|known| known.symbol() == symbol);
        let comparison = comparison.ok_or_else(|| {
            ParseError(unknown_name("comparison", symbol, Comparison::ALL.map(Comparison::symbol)))
        })?;
        let name = measure.trim();
        let (definition, aggregate) = look_up(name).map_err(ParseError)?;
        if definition.is_ceiling_only && !comparison.is_ceiling() {
            return Err(ParseError(format!("`{name}` takes an upper limit: use `<` or `<=`")));
        }
        let (text, name) = (limit.trim(), name.to_owned());
        let mut this = Self {
            name,
            definition,
            aggregate,
            comparison,
            limit: 0,
            written_limit: Some(text.to_owned()),
        };
        match (definition.scale, aggregate) {
            (Scale::Custom, _) => {
                this.limit = parse_limit(Scale::Time, comparison, text).unwrap_or(0)
            }
            (Scale::Level | Scale::Share | Scale::Rate, _)
            | (_, Aggregate::Rate | Aggregate::Count) => _ = this.amount(None)?,
            (scale, _) => {
                (this.limit, this.written_limit) = (parse_limit(scale, comparison, text)?, None)
            }
        }
        Ok(this)
    }
}

fn look_up(text: &str) -> Result<(&'static Definition, Aggregate), String> {
    let (subject, rest) = text.split_once('.').unwrap_or((text, ""));
    let family = Vec::from_iter(DEFINITIONS.iter().filter(|it| it.subject() == subject));
    const MAX: Aggregate = Aggregate::Rank(Statistic::MAX);
    if family.is_empty() {
        // Only the scenario knows whether it has such a measure.
        return Aggregate::parse(rest, Aggregate::ALL).map(|it| (&*CUSTOM, it)).map_err(|why| {
            let unknown = unknown_name(
                "measure",
                subject,
                BTreeSet::from_iter(DEFINITIONS.iter().map(Definition::subject)),
            );
            match rest {
                "" => format!(
                    "{unknown} One of your own needs a statistic, as in `{}.max`",
                    subject.escape_debug()
                ),
                _ if rest.contains('.') => unknown,
                _ => why,
            }
        });
    }
    // A leg's name is longer than that of the whole, and comes after it.
    for &definition in family.iter().rev() {
        match (text.strip_prefix(&definition.name), definition.aggregates) {
            (Some(""), Some(_)) => {
                return Err(format!(
                    "`{text}` needs a statistic, as in `{}`",
                    definition.example()
                ));
            }
            (Some(""), None) if definition.scale == Scale::Rate => {
                return Ok((definition, Aggregate::Rate));
            }
            (Some(""), None) => return Ok((definition, MAX)),
            // The dot in `p99.9` is not the one after a leg.
            (Some(after), Some(others))
                if let Some(word) = after.strip_prefix('.')
                    && !word
                        .split_once('.')
                        .is_some_and(|(leg, _)| leg.chars().all(char::is_alphabetic)) =>
            {
                return Ok((definition, Aggregate::parse(word, others)?));
            }
            _ => {}
        }
    }
    let known = Vec::from_iter(
        family.into_iter().filter_map(|it| Some(it.example().split_once('.')?.1.to_owned())),
    );
    Err(unknown_name(&format!("measure of {subject}"), rest, known.iter().map(String::as_str)))
}

fn parse_limit(scale: Scale, comparison: Comparison, text: &str) -> Result<u64, ParseError> {
    let is_not = |what: &str| ParseError(format!("`{}` is not {what}", text.escape_debug()));
    match scale {
        Scale::Times | Scale::Time if comparison == Comparison::Exactly => {
            Err(limit::inexact_time())
        }
        Scale::Times | Scale::Time => {
            Ok(text.parse::<Exact>()?.0.as_nanos().try_into().unwrap_or(u64::MAX))
        }
        Scale::Count | Scale::Level | Scale::Share | Scale::Rate | Scale::Custom => {
            text.parse().map_err(|_| is_not("a count"))
        }
        Scale::Ratio => parse_decimal(text, 3)
            .and_then(|it| it.try_into().ok())
            .ok_or_else(|| is_not("a ratio such as `2.5`")),
        Scale::Bytes => match (text.parse::<Quantity>()?.nanos() / 1_000_000_000) as u64 {
            bytes @ 1_000_000.. => Ok(bytes),
            _ => Err(ParseError(format!(
                "`{text}` is less than a megabyte: give a unit, such as `Mi`"
            ))),
        },
    }
}

impl Objective {
    pub(crate) fn measure(&self) -> Measure {
        self.definition.measure
    }

    /// The limit of a measure that is a time.
    pub(crate) fn time(&self) -> Duration {
        Duration::from_nanos(self.limit)
    }

    /// The leg and the upper limit, if it puts one on the time of pods.
    pub(crate) fn pod_ceiling(&self) -> Option<(&'static Leg, Duration)> {
        let Measure::PodLatency(leg) = self.measure() else { return None };
        (self.comparison.is_ceiling() && self.written_limit.is_none()).then(|| (leg, self.time()))
    }

    /// The percentile, or else the maximum.
    pub(crate) fn statistic(&self) -> Statistic {
        if let Aggregate::Rank(statistic) = self.aggregate { statistic } else { Statistic::MAX }
    }

    /// The measure's name without the statistic.
    pub(crate) fn measure_name(&self) -> &str {
        match self.measure() {
            Measure::Custom => self.name.split('.').next().unwrap_or_default(),
            _ => &self.definition.name,
        }
    }

    /// The scenario's own measure that it is about.
    pub(crate) fn custom<'s>(&self, scenario: &'s Scenario) -> Option<&'s CustomMeasure> {
        scenario.measures.get(self.measure_name()).filter(|_| self.measure() == Measure::Custom)
    }

    /// The unit of the measure's samples.
    pub(crate) fn sample_unit(&self, custom: Option<&CustomMeasure>) -> Unit {
        match self.definition.scale {
            Scale::Times | Scale::Time => Unit::Seconds,
            Scale::Bytes => Unit::Bytes,
            Scale::Count | Scale::Ratio | Scale::Level => Unit::Number,
            Scale::Share => Unit::Share,
            Scale::Rate => Unit::PerSecond,
            Scale::Custom => custom.map_or(Unit::Number, CustomMeasure::unit),
        }
    }

    pub(crate) fn unit(&self, custom: Option<&CustomMeasure>) -> Unit {
        self.aggregate.unit(self.sample_unit(custom))
    }

    /// The limit as a number in its unit.
    pub(crate) fn amount(&self, custom: Option<&CustomMeasure>) -> Result<f64, ParseError> {
        match &self.written_limit {
            Some(text) => limit::read(text, self.unit(custom), self.comparison, custom),
            None if self.sample_unit(custom) == Unit::Seconds => Ok(self.limit as f64 / 1e9),
            None => Ok(self.limit as f64),
        }
    }

    /// The comparison and the limit, such as `< 5s`.
    pub(crate) fn limit_text(&self) -> String {
        let limit = match (&self.written_limit, self.definition.scale) {
            (Some(text), _) => text.clone(),
            (_, Scale::Times | Scale::Time) => Exact(self.time()).to_string(),
            (_, Scale::Bytes) if self.limit.is_multiple_of(1 << 20) => {
                format!("{}Mi", self.limit >> 20)
            }
            (_, Scale::Ratio) => format_decimal(self.limit.into(), 3),
            _ => self.limit.to_string(),
        };
        format!("{} {limit}", self.comparison.symbol())
    }
}

impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.limit_text())
    }
}
serde_as_text!(Objective, "an expression such as `podStartup.p99 < 5s`");

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spacing_is_free() {
        let objective: Objective = " podStartup.schedule.p99.9<=1500ms ".parse().unwrap();
        assert_eq!(objective.to_string(), "podStartup.schedule.p99.9 <= 1.5s");
    }

    #[test]
    fn mistakes_are_explained() {
        for (text, why) in [
            ("podStartUp.run.p99 < 5s", "did you mean `podStartup`"),
            ("podStartup.final < 5s", "is not `mean`, `rate`"),
            ("podStartup.rate > 20", "such as `50/s`"),
            ("requestedShare.cpu.max < 80", "percentage"),
            ("podStartup.shedule.p99 < 5s", "did you mean `schedule.p99`"),
            ("podStartup < 5s", "needs a statistic"),
            ("podStartup.p101 < 5s", "percentile"),
            ("podStartup.p99 < 5", "no unit"),
            ("process.peakMemory < 200", "give a unit"),
            ("podStartup.p99 == 5s", "no measured time is exact"),
            ("podStartup.p99", "compares nothing"),
            ("errorLogs.count = 0", "`==`"),
            ("apiLatency.p99 < 1s", "`object.p99`, `list.p99`"),
        ] {
            let message = text.parse::<Objective>().unwrap_err().to_string();
            assert!(message.contains(why), "{text}: {message}");
        }
    }

    #[test]
    fn a_range_that_spans_the_limit_is_inconclusive() {
        assert_eq!(Comparison::Exactly.judge(0, 9, 3), Verdict::Inconclusive);
        assert_eq!(Comparison::Exactly.judge(4, 9, 3), Verdict::Fail);
        assert_eq!(Comparison::Below.judge(1, 3, 3), Verdict::Inconclusive);
        assert_eq!(Comparison::AtMost.judge(1, 3, 3), Verdict::Pass);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_parses_prints_back(
            text in r"(podStartup|podDeletion|errorLogs|apiLatency\.list|é)(\.(run|count|max|mean|rate|p[0-9.]{1,4})){0,2} ?[<>=]{1,2} ?[0-9.]{1,3}(s|ms|/s|é|)"
        ) {
            if let Ok(objective) = text.parse::<Objective>() {
                prop_assert_eq!(objective.to_string().parse(), Ok(objective));
            }
        }
    }
}
