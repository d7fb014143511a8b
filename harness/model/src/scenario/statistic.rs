//! How many samples become one figure.

use crate::base::{Unit, units::parse_decimal};

/// A nearest-rank percentile, in parts per million so that no rounding can move a rank.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Statistic(u64);

impl Statistic {
    const WHOLE: u64 = 1_000_000;
    pub(crate) const MIN: Self = Self(0);
    pub(crate) const P50: Self = Self(500_000);
    pub(crate) const P10: Self = Self(100_000);
    pub(crate) const P90: Self = Self(900_000);
    pub(crate) const P99: Self = Self(990_000);
    pub(crate) const MAX: Self = Self(Self::WHOLE);

    /// Which of `count` sorted samples it is, from 1.
    pub(crate) fn rank(self, count: u64) -> u64 {
        (count * self.0).div_ceil(Self::WHOLE).max(1)
    }

    /// Its value among `sorted`, however few they are.
    pub(crate) fn of<T: Copy>(self, sorted: &[T]) -> Option<T> {
        sorted.get(self.rank(sorted.len() as u64) as usize - 1).copied()
    }

    pub(crate) fn share(self) -> f64 {
        self.0 as f64 / Self::WHOLE as f64
    }

    /// The fewest samples that tell it apart from the minimum and the maximum.
    pub(crate) fn samples_needed(self) -> u64 {
        match self.0.min(Self::WHOLE - self.0) {
            0 => 1,
            tail => Self::WHOLE.div_ceil(tail),
        }
    }

    fn parse(word: &str) -> Option<Self> {
        let percentile = || {
            let parts = parse_decimal(word.strip_prefix('p')?, 4)?.try_into().ok()?;
            (1..=Self::WHOLE).contains(&parts).then_some(Self(parts))
        };
        match word {
            "min" => Some(Self::MIN),
            "max" => Some(Self::MAX),
            _ => percentile(),
        }
    }
}

/// The last word of an expectation's measure, such as `p99` or `mean`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Aggregate {
    Rank(Statistic),
    Mean,
    /// The value at the end.
    Final,
    /// How many a second, while there was work.
    Rate,
    Count,
    Sum,
    /// By how much a counter rose.
    Increase,
}

impl Aggregate {
    const WORDS: [(&str, Self); 6] = [
        ("mean", Self::Mean),
        ("final", Self::Final),
        ("rate", Self::Rate),
        ("count", Self::Count),
        ("sum", Self::Sum),
        ("increase", Self::Increase),
    ];
    pub(crate) const OF_TIMES: &[Self] = &[Self::Mean, Self::Rate, Self::Count];
    pub(crate) const OF_LEVELS: &[Self] = &[Self::Mean, Self::Final];
    pub(crate) const ALL: &[Self] =
        &[Self::Mean, Self::Final, Self::Rate, Self::Count, Self::Sum, Self::Increase];

    /// Its unit, for samples in `unit`.
    pub(crate) fn unit(self, unit: Unit) -> Unit {
        match self {
            Self::Rate => Unit::PerSecond,
            Self::Count => Unit::Number,
            Self::Rank(_) | Self::Mean | Self::Final | Self::Sum | Self::Increase => unit,
        }
    }

    /// Reads a rank, or one of `others`.
    pub(super) fn parse(word: &str, others: &[Self]) -> Result<Self, String> {
        let known = || Self::WORDS.into_iter().filter(|it| others.contains(&it.1));
        let found = Statistic::parse(word)
            .map(Self::Rank)
            .or_else(|| Some(known().find(|it| it.0 == word)?.1));
        found.ok_or_else(|| {
            let words = String::from_iter(known().map(|it| format!("`{}`, ", it.0)));
            format!(
                "`{}` is not {words}`min`, `max` or a percentile such as `p99`",
                word.escape_debug()
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_nearest_rank_and_need_enough_samples() {
        for (word, rank_of_1000, needed) in [
            ("min", 1, 1),
            ("p50", 500, 2),
            ("p99", 990, 100),
            ("p99.9", 999, 1000),
            ("max", 1000, 1),
        ] {
            let statistic = Statistic::parse(word).unwrap();
            assert_eq!(
                (statistic.rank(1000), statistic.samples_needed()),
                (rank_of_1000, needed),
                "{word}"
            );
        }
        assert_eq!(Statistic::P99.rank(101), 100);
    }
}
