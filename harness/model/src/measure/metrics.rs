//! The scrapes of one Prometheus measure, and the figures that they give.

use std::{collections::BTreeMap, ops::Range};

use super::{Course, Figure, Measurements, Window, waits::busy_stretches};
use crate::{
    base::{Labels, plural, units::duration::rounded},
    history::{Event, Moment, Period, Scrape, ScrapeOutcome, Series, SeriesKind},
    scenario::{Aggregate, Filter, Statistic},
};

/// What one scrape added.
#[derive(Debug, Clone)]
struct Reading {
    /// From the last good scrape.
    time: Range<Moment>,
    period: Period,
    is_last: bool,
    failure: Option<String>,
    /// Why counts from before this scrape may be missing for good.
    loss: Option<&'static str>,
    rise: f64,
    sum_rise: Option<f64>,
    /// By the bits of each edge.
    bucket_rises: BTreeMap<u64, f64>,
}

/// The series that a filter takes, added up.
#[derive(Debug, Clone)]
pub(crate) struct Scraped {
    pub(crate) kind: SeriesKind,
    pub(crate) course: Course,
    readings: Vec<Reading>,
    /// Those that each series has.
    edges: Vec<f64>,
}

impl Reading {
    /// A count that went down has begun again from zero.
    fn add(&mut self, now: &Series, before: Option<&Series>) {
        let Some(value) = now.value else { return };
        let before = before.filter(|it| it.value.is_some_and(|before| before <= value));
        self.rise += value - before.and_then(|it| it.value).unwrap_or(0.0);
        let sum_before = before.and_then(|it| it.sum).unwrap_or(0.0);
        self.sum_rise = self.sum_rise.zip(now.sum).map(|(rise, sum)| rise + sum - sum_before);
        for (index, &(edge, count)) in now.buckets.iter().enumerate() {
            let earlier = before.and_then(|it| it.buckets.get(index)).map_or(0.0, |it| it.1);
            *self.bucket_rises.entry(edge.to_bits()).or_default() += count - earlier;
        }
    }
}

impl Scraped {
    pub(crate) fn of(
        measured: &Measurements<'_>,
        name: &str,
        filter: &Filter,
    ) -> Result<Self, String> {
        let takes = |labels: &Labels| {
            filter.takes(labels.get("namespace").map_or("", String::as_str), labels)
        };
        let (mut present, mut last_known) = (BTreeMap::<&Labels, &Series>::new(), BTreeMap::new());
        let (mut readings, mut course) = (Vec::<Reading>::new(), Course::peaking_in_set_up());
        let (mut first, mut edges, mut life, mut why_none) = (None, Vec::new(), 0, None);
        for (at, Scrape { period, is_last, outcome, .. }) in measured.scrapes_of(name) {
            let previous = readings.last();
            let mut reading = Reading {
                time: previous
                    .map_or(at, |it| if it.failure.is_some() { it.time.start } else { it.time.end })
                    ..at,
                period: *period,
                is_last: *is_last,
                failure: None,
                loss: None,
                rise: 0.0,
                sum_rise: Some(0.0),
                bucket_rises: BTreeMap::new(),
            };
            if let (ScrapeOutcome::Ended, Some(last)) = (outcome, previous)
                && (last.failure.is_some() || last.rise > 0.0)
            {
                reading.loss = Some("it may have counted more between its last scrape and its end");
            }
            match outcome {
                ScrapeOutcome::Failed(reason) => {
                    reading.failure = Some(format!("a scrape failed: {reason}"))
                }
                ScrapeOutcome::Away | ScrapeOutcome::Ended => course.set(at, None),
                ScrapeOutcome::Read { restarts, changed, gone, absence } => {
                    if std::mem::replace(&mut life, *restarts) != life {
                        present.clear();
                        last_known.clear();
                    }
                    if gone.iter().filter_map(|it| present.remove(it)).count() > 0 {
                        reading.loss = Some(
                            "a series went away, with what it had counted since the scrape before",
                        );
                    }
                    for series in changed.iter().filter(|it| takes(&it.labels)) {
                        if first.is_none() {
                            (first, edges) =
                                (Some(series), series.buckets.iter().map(|it| it.0).collect());
                        }
                        edges.retain(|edge| series.buckets.iter().any(|it| it.0 == *edge));
                        reading.add(series, last_known.get(&series.labels).copied());
                        last_known.extend(series.value.map(|_| (&series.labels, series)));
                        present.insert(&series.labels, series);
                    }
                    let total: Option<f64> = present.values().map(|it| it.value).sum();
                    if total.is_none() {
                        reading.failure =
                            Some("a scrape showed no finite number for it".to_owned());
                    }
                    if present.is_empty() && !last_known.is_empty() {
                        reading.failure = Some("its series went away".to_owned());
                    }
                    course.set(at, total.filter(|_| !present.is_empty()));
                    why_none = absence
                        .clone()
                        .or((!changed.is_empty()).then(|| {
                            "no series has the labels of its `selector` or `namespace`".to_owned()
                        }))
                        .or(why_none);
                }
            }
            readings.push(reading);
        }
        let failure = || readings.iter().rev().find_map(|it| it.failure.clone());
        let why = || why_none.or_else(failure).unwrap_or_else(|| "it was never scraped".to_owned());
        Ok(Self { kind: first.ok_or_else(why)?.kind, course, readings, edges })
    }

    /// Why what was counted by the end of `period` is not known.
    fn unknown_after(&self, period: Period) -> Option<&str> {
        let last = self.readings.iter().rfind(|it| it.period == period && it.is_last);
        last.map_or(Some("the run ended before its last scrape"), |it| it.failure.as_deref())
    }

    pub(crate) fn figure(
        &self,
        measured: &Measurements<'_>,
        aggregate: Aggregate,
        window: &Window,
    ) -> Result<Figure, String> {
        use Aggregate::*;
        use SeriesKind::*;
        let inside = Vec::from_iter(self.readings.iter().filter(|it| window.covers(it.period)));
        let (unknown_start, unknown_end) =
            (self.unknown_after(window.after), self.unknown_after(window.last));
        let lost = inside.iter().find_map(|it| it.loss).or(unknown_end);
        let scrapes = format!("in {}", plural(inside.len(), "scrape"));
        let total = |value: f64| {
            Figure::exact(value, inside.len(), scrapes.clone()).or_more(lost).or_less(unknown_start)
        };
        let count: f64 = inside.iter().map(|it| it.rise).sum();
        let sum =
            || inside.iter().map(|it| it.sum_rise).sum::<Option<f64>>().ok_or("it has no sum");
        match (self.kind, aggregate) {
            (Gauge | Untyped, Rank(_) | Mean | Final) | (Gauge, _) => {
                let failure = inside.iter().find_map(|it| it.failure.as_deref()).filter(|_| aggregate != Final);
                let figure = self.course.figure(measured, aggregate, window, unknown_end.or(failure))?;
                Ok(Figure { basis: format!("{} {scrapes}", figure.basis), samples: inside.len() as u64, ..figure })
            }
            (_, Count | Increase) => Ok(total(count)),
            (_, Rate) => Ok(rate(&inside).or_any(lost.or(unknown_start))),
            (Counter, Final) => {
                let so_far = || self.readings.iter().filter(|it| it.period <= window.last);
                let figure = Figure::exact(so_far().map(|it| it.rise).sum(), inside.len(), scrapes.clone());
                Ok(figure.or_more(so_far().find_map(|it| it.loss).or(unknown_end)))
            }
            (Histogram | Summary, Sum) => Ok(total(sum()?)),
            (Histogram | Summary, Mean) | (Histogram, Rank(_)) if count == 0.0 => Err("it observed nothing".to_owned()),
            (Histogram | Summary, Mean) => {
                let basis = format!("for {}", plural(count as u64, "observation"));
                Ok(Figure::exact(sum()? / count, count as usize, basis).or_any(lost.or(unknown_start)))
            }
            (Histogram, Rank(statistic)) => Ok(self.percentile(&inside, count as u64, statistic).or_any(lost.or(unknown_start))),
            (Histogram, _) => Err("it is a histogram, which has `count`, `sum`, `mean`, `rate` and percentiles".to_owned()),
            (Summary, _) => Err(r#"it is a summary, which has `count`, `sum`, `mean` and `rate`; its quantiles are gauges, as in `{quantile="0.99"}`"#.to_owned()),
            (Counter | Untyped, _) => Err("it is a counter, which has `increase`, `rate` and `final`".to_owned()),
        }
    }

    /// It is seen as its bucket's upper edge. With too few observations, it can be any of them.
    fn percentile(&self, inside: &[&Reading], count: u64, statistic: Statistic) -> Figure {
        let up_to = |edge: &f64| {
            inside.iter().filter_map(|it| it.bucket_rises.get(&edge.to_bits())).sum::<f64>()
        };
        let bucket = |statistic: Statistic| {
            let index =
                self.edges.partition_point(|edge| up_to(edge) < statistic.rank(count) as f64);
            let below = self.edges[..index].last().map_or(f64::NEG_INFINITY, |it| it.next_up());
            (below, self.edges.get(index).copied().unwrap_or(f64::INFINITY))
        };
        let (low, high) = bucket(statistic);
        let (seen, side) =
            if high.is_finite() { (high, "at most") } else { (low.next_down(), "or more") };
        let figure = Figure {
            low,
            high,
            ..Figure::exact(
                seen,
                count as usize,
                format!("{side} for {}", plural(count, "observation")),
            )
        };
        let figure = Figure {
            doubt: Some("the limit lies inside a bucket of the histogram".to_owned()),
            ..figure
        };
        match statistic.samples_needed() {
            needed if count < needed => figure.between(
                bucket(Statistic::MIN).0,
                bucket(Statistic::MAX).1,
                format!("it needs at least {needed} observations"),
            ),
            _ => figure,
        }
    }
}

/// A counter's rise over the time in which it rose. The work can have begun or ended anywhere in
/// the first and the last interval of a stretch, so those are left out where there are others.
fn rate(readings: &[&Reading]) -> Figure {
    let rising = Vec::from_iter(readings.iter().filter(|it| it.rise > 0.0));
    let (mut inner, mut whole) = ((0.0, 0.0), (0.0, 0.0));
    for stretch in busy_stretches(rising.iter().map(|it| it.time.clone()).collect()) {
        let members = &rising[rising.partition_point(|it| it.time.start < stretch.start)
            ..rising.partition_point(|it| it.time.end <= stretch.end)];
        let add = |totals: &mut (f64, f64), members: &[&&Reading], time: Range<Moment>| {
            *totals = (
                totals.0 + members.iter().map(|it| it.rise).sum::<f64>(),
                totals.1 + time.end.since(time.start).as_secs_f64(),
            );
        };
        if let [first, middle @ .., last] = members
            && !middle.is_empty()
        {
            add(&mut inner, middle, first.time.end..last.time.start);
        }
        add(&mut whole, members, stretch);
    }
    let per_second = |(rise, seconds): (f64, f64)| if rise > 0.0 { rise / seconds } else { 0.0 };
    let basis = format!("over {} of work", rounded(std::time::Duration::from_secs_f64(whole.1)));
    // The inner intervals stand for the whole only if they hold much of it.
    let is_resolved = inner.0 * 3.0 >= whole.0;
    let figure = Figure::exact(
        if is_resolved { per_second(inner).max(per_second(whole)) } else { per_second(whole) },
        readings.len(),
        basis,
    );
    // Rises that stand alone can be bursts, or a slow pace that is counted in batches.
    let span = rising
        .first()
        .zip(rising.last())
        .map_or(0.0, |(first, last)| last.time.end.since(first.time.start).as_secs_f64());
    Figure {
        low: if is_resolved { figure.low } else { per_second((whole.0, span)).min(figure.low) },
        doubt: (!is_resolved)
            .then(|| "it rose within too few scrapes to show how fast: lower `every`".to_owned()),
        ..figure
    }
}

impl<'h> Measurements<'h> {
    pub(crate) fn scrapes_of(&self, name: &str) -> impl Iterator<Item = (Moment, &'h Scrape)> {
        self.history.records.iter().filter_map(move |record| match &record.event {
            Event::Scraped(scrape) if scrape.measure == name => Some((record.at, &**scrape)),
            _ => None,
        })
    }
}
