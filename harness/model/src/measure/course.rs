//! A number that rises and falls, and its statistics.

use std::{ops::Range, time::Duration};

use super::{Figure, Measurements, Window};
use crate::{
    base::units::duration::rounded,
    history::Moment,
    scenario::{Aggregate, Statistic},
};

/// Each value lasts until the next. `None` while there is nothing to measure.
#[derive(Debug, Clone, Default)]
pub(crate) struct Course {
    steps: Vec<(Moment, Option<f64>)>,
    /// Whether its maximum takes in the set-up, when workloads are still being made.
    peaks_in_set_up: bool,
}

impl Course {
    pub(super) fn peaking_in_set_up() -> Self {
        Self { steps: Vec::new(), peaks_in_set_up: true }
    }

    pub(super) fn set(&mut self, at: Moment, value: Option<f64>) {
        // One event can make several changes, and only the last gives a state that the cluster had.
        self.steps.pop_if(|last| last.0 == at);
        if self.steps.last().and_then(|it| it.1) != value {
            self.steps.push((at, value));
        }
    }

    pub(crate) fn points(&self) -> impl Iterator<Item = (Moment, f64)> {
        self.steps.iter().filter_map(|&(at, value)| Some((at, value?)))
    }

    /// Each value that it had in `time`, with since when and for how long.
    fn pieces(&self, time: &Range<Moment>) -> Vec<(Moment, Duration, f64)> {
        let first = self.steps.partition_point(|it| it.0 <= time.start).saturating_sub(1);
        let steps =
            &self.steps[first..self.steps.partition_point(|it| it.0 <= time.end).max(first)];
        let ends = steps.iter().skip(1).map(|it| it.0).chain([time.end]);
        let pieces = steps.iter().zip(ends).filter_map(|(&(at, value), end)| {
            let from = at.max(time.start);
            Some((from, end.since(from), value?))
        });
        pieces.collect()
    }

    fn time_of(
        &self,
        measured: &Measurements<'_>,
        aggregate: Aggregate,
        window: &Window,
    ) -> Range<Moment> {
        let end = window.time.end.min(measured.end);
        match aggregate {
            Aggregate::Rank(Statistic::MAX) if self.peaks_in_set_up => window.time.start..end,
            Aggregate::Rank(Statistic::MIN | Statistic::MAX) => {
                measured.in_phases(window).start..end
            }
            Aggregate::Final => end..end,
            // The wait for the last pods would dilute it.
            _ => measured.while_stepping(window),
        }
    }

    /// The values that `aggregate` is taken of.
    pub(crate) fn values(
        &self,
        measured: &Measurements<'_>,
        aggregate: Aggregate,
        window: &Window,
    ) -> Vec<f64> {
        self.pieces(&self.time_of(measured, aggregate, window)).into_iter().map(|it| it.2).collect()
    }

    /// When the greatest of those values began.
    pub(crate) fn peak(
        &self,
        measured: &Measurements<'_>,
        aggregate: Aggregate,
        window: &Window,
    ) -> Option<Moment> {
        let pieces = self.pieces(&self.time_of(measured, aggregate, window));
        pieces.into_iter().rev().max_by(|a, b| a.2.total_cmp(&b.2)).map(|it| it.0)
    }

    /// Means and percentiles weigh each value by how long it lasted. `missing` says why values may be.
    pub(crate) fn figure(
        &self,
        measured: &Measurements<'_>,
        aggregate: Aggregate,
        window: &Window,
        missing: Option<&str>,
    ) -> Result<Figure, String> {
        if window.time.start > measured.end {
            return Err("the run ended before that phase".to_owned());
        }
        let mut pieces = self.pieces(&self.time_of(measured, aggregate, window));
        let (count, whole) = (pieces.len(), pieces.iter().map(|it| it.1).sum::<Duration>());
        pieces.sort_by(|a, b| a.2.total_cmp(&b.2));
        let (Some(&least), Some(&most)) = (pieces.first(), pieces.last()) else {
            return Err("there was nothing of that name to count".to_owned());
        };
        let reached = |value: f64| {
            let first = pieces.iter().find(|it| it.2 == value).map_or(Moment(0), |it| it.0);
            Figure::exact(value, count, format!("at {}", rounded(first.since(Moment(0)))))
        };
        let over_time =
            |value| Figure::exact(value, count, format!("over {}", rounded(whole))).or_any(missing);
        Ok(match aggregate {
            Aggregate::Rank(Statistic::MIN) => reached(least.2).or_less(missing),
            Aggregate::Rank(Statistic::MAX) => reached(most.2).or_more(missing),
            Aggregate::Rank(statistic) => {
                let mut left = whole.mul_f64(statistic.share());
                let found = pieces.iter().find(|it| {
                    left = left.saturating_sub(it.1);
                    left.is_zero()
                });
                over_time(found.unwrap_or(&most).2)
            }
            Aggregate::Mean if whole.is_zero() => over_time(most.2),
            Aggregate::Mean => {
                let mean: f64 = pieces.iter().map(|it| it.2 * it.1.div_duration_f64(whole)).sum();
                over_time(mean.clamp(least.2, most.2))
            }
            Aggregate::Final => {
                Figure::exact(most.2, count, "at the end".to_owned()).or_any(missing)
            }
            Aggregate::Rate | Aggregate::Count | Aggregate::Sum | Aggregate::Increase => {
                return Err(
                    "it is a gauge, which has `min`, `max`, `mean`, `final` and percentiles"
                        .to_owned(),
                );
            }
        })
    }
}
