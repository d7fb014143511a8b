//! Many times with their starts and ends, and the figures that they give.

use std::{ops::Range, time::Duration};

use super::{Figure, Measurements, NEVER, Sample, Window};
use crate::{
    base::{plural, units::duration::rounded},
    history::Moment,
    scenario::Aggregate,
};

/// A shorter time with nothing under way is no idleness.
const SHORTEST_REST: Duration = Duration::from_secs(1);
/// Fewer lulls than this show no pace.
const FEWEST_LULLS: usize = 4;
const LAG: &str = "the harness's own lag or a watch gap leaves it uncertain";

/// One pod's or object's time between two states.
#[derive(Debug, Clone)]
pub(crate) struct Wait {
    /// What decides its phase.
    pub(crate) asked: Moment,
    pub(crate) from: Moment,
    pub(crate) sample: Sample,
}

impl Wait {
    fn end(&self) -> Option<Moment> {
        (self.sample.seen != NEVER).then(|| self.from.plus(self.sample.seen))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Waits {
    all: Vec<Wait>,
    noun: &'static str,
}

/// It is "never" if any of them is.
pub(crate) fn mean(times: &[Duration]) -> Duration {
    match times.contains(&NEVER) {
        true => NEVER,
        false => times.iter().sum::<Duration>().div_f64(times.len().max(1) as f64),
    }
}

/// Joins `spans` into the stretches in which there was work. The lulls of a steady pace belong to
/// the work, however slow it is: only one that is ten times the usual is idleness.
pub(super) fn busy_stretches(mut spans: Vec<Range<Moment>>) -> Vec<Range<Moment>> {
    spans.sort_by_key(|span| span.start);
    let reach = spans.iter().scan(Moment(0), |end, span| {
        Some(span.start.since(std::mem::replace(end, span.end.max(*end))))
    });
    let mut lulls = Vec::from_iter(reach.skip(1));
    lulls.sort_unstable();
    let usual =
        if lulls.len() < FEWEST_LULLS { Duration::ZERO } else { lulls[(lulls.len() - 1) / 2] };
    let (longest_lull, mut stretches) =
        (SHORTEST_REST.max(usual * 10), Vec::<Range<Moment>>::new());
    for span in spans {
        match stretches.last_mut() {
            Some(last) if span.start.since(last.end) < longest_lull => {
                last.end = last.end.max(span.end)
            }
            _ => stretches.push(span),
        }
    }
    stretches
}

impl Waits {
    pub(crate) fn new(noun: &'static str, waits: impl IntoIterator<Item = Wait>) -> Self {
        let mut all = Vec::from_iter(waits);
        all.sort_by_key(|wait| wait.asked);
        Self { all, noun }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    fn within(&self, window: &Window) -> &[Wait] {
        let first_at = |moment| self.all.partition_point(|it| it.asked < moment);
        self.all.get(first_at(window.time.start)..first_at(window.time.end)).unwrap_or_default()
    }

    pub(crate) fn unfinished(&self, window: &Window) -> u64 {
        self.within(window).iter().filter(|it| it.end().is_none()).count() as u64
    }

    fn stretches(&self, measured: &Measurements<'_>, window: &Window) -> Vec<Range<Moment>> {
        busy_stretches(
            self.within(window)
                .iter()
                .map(|it| it.from..it.end().unwrap_or(measured.end))
                .collect(),
        )
    }

    /// How many a second finished in each `interval` of the time in which there was work, sorted.
    pub(crate) fn rates_by(
        &self,
        interval: Duration,
        measured: &Measurements<'_>,
        window: &Window,
    ) -> Vec<f64> {
        let (mut ends, mut rates) =
            (Vec::from_iter(self.within(window).iter().filter_map(Wait::end)), Vec::new());
        ends.sort_unstable();
        for stretch in self.stretches(measured, window) {
            let starts = std::iter::successors(Some(stretch.start), |it| Some(it.plus(interval)));
            for start in starts.take_while(|it| *it <= stretch.end) {
                let until = start.plus(interval).min(Moment(stretch.end.0.saturating_add(1)));
                let count =
                    ends.partition_point(|it| *it < until) - ends.partition_point(|it| *it < start);
                rates.push(count as f64 / interval.as_secs_f64());
            }
        }
        rates.sort_by(f64::total_cmp);
        rates
    }

    pub(crate) fn figure(
        &self,
        measured: &Measurements<'_>,
        aggregate: Aggregate,
        window: &Window,
    ) -> Result<Figure, String> {
        let (waits, missing) = (self.within(window), measured.missing_pods(&window.time));
        let finished = waits.len() - self.unfinished(window) as usize;
        let needed = match aggregate {
            Aggregate::Count => {
                return Ok(Figure::exact(finished as f64, finished, String::new()).or_more(missing));
            }
            Aggregate::Rank(statistic) => statistic.samples_needed(),
            Aggregate::Rate => 2,
            _ => 1,
        };
        let counted = plural(waits.len(), self.noun);
        if (waits.len() as u64) < needed {
            return Err(format!("{counted}, but it needs at least {needed}"));
        }
        if aggregate == Aggregate::Rate {
            let times = Vec::from_iter(
                self.stretches(measured, window)
                    .iter()
                    .map(|it| measured.gaps.time(it.start, it.end, false)),
            );
            let busy = |case: fn(&Sample) -> Duration| times.iter().map(case).sum::<Duration>();
            if busy(|it| it.seen).is_zero() {
                return Err(format!("each of {counted} was done when it was first seen"));
            }
            let rate = |case| finished as f64 / busy(case).as_secs_f64();
            let basis = format!(
                "for {} in {} of work",
                plural(finished, self.noun),
                rounded(busy(|it| it.seen))
            );
            let figure = Figure::exact(rate(|it| it.seen), finished, basis);
            return Ok(figure
                .between(rate(|it| it.worst), rate(|it| it.best), LAG)
                .or_any(missing));
        }
        let of = |case: fn(&Sample) -> Duration| {
            let mut times = Vec::from_iter(waits.iter().map(|it| case(&it.sample)));
            times.sort_unstable();
            let time = if let Aggregate::Rank(it) = aggregate {
                it.of(&times).unwrap_or(NEVER)
            } else {
                mean(&times)
            };
            if time == NEVER { f64::INFINITY } else { time.as_secs_f64() }
        };
        let figure = Figure::exact(of(|it| it.seen), waits.len(), format!("for {counted}"));
        Ok(figure.between(of(|it| it.best), of(|it| it.worst), LAG).or_any(missing))
    }
}
