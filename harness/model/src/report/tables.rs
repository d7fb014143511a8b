//! The figures of each measure other than the legs of pods, for the run and for each phase.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    base::Unit,
    history::{Event, ScrapeOutcome, SeriesKind},
    judge::found::Found,
    measure::{Figure, Measurements, Window},
    scenario::{Aggregate, Expectation, Filter, Measure, Statistic},
};

/// A label with more values than this is an id, and splits nothing usefully.
const MOST_GROUPS: usize = 30;

/// What one measure came to. A figure is `None` if the measure has no such statistic, or there is
/// too little evidence for it, or it falls on an object that never arrived.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MeasureSummary {
    /// Its name in expectations.
    pub name: String,
    /// What narrows it, such as `class=large`.
    pub subject: Option<String>,
    /// That of all figures but `count` and `rate`.
    pub unit: Unit,
    /// The objects that arrived, or a histogram's observations.
    pub count: Option<f64>,
    /// The objects that never arrived.
    pub unfinished: u64,
    /// For a level, over time.
    pub mean: Option<f64>,
    /// The median. For a histogram, this and the next two are the upper edges of their buckets.
    pub p50: Option<f64>,
    /// The 99th percentile.
    pub p99: Option<f64>,
    /// The greatest.
    pub max: Option<f64>,
    /// A level's last value.
    pub r#final: Option<f64>,
    /// By how much a counter rose.
    pub increase: Option<f64>,
    /// How many a second, while there was work.
    pub rate: Option<f64>,
}

pub(super) const STATISTICS: [(&str, Aggregate); 8] = [
    ("count", Aggregate::Count),
    ("mean", Aggregate::Mean),
    ("p50", Aggregate::Rank(Statistic::P50)),
    ("p99", Aggregate::Rank(Statistic::P99)),
    ("max", Aggregate::Rank(Statistic::MAX)),
    ("final", Aggregate::Final),
    ("increase", Aggregate::Increase),
    ("rate", Aggregate::Rate),
];

/// One line of the tables, over the whole run.
pub(super) struct Row {
    pub(super) name: String,
    pub(super) subject: Option<String>,
    pub(super) unit: Unit,
    pub(super) found: Found,
    /// Set if it has only one statistic, which its name then stands for.
    pub(super) only: Option<Aggregate>,
}

/// Also returns why each of the scenario's own measures that found nothing did not.
pub(super) fn rows(measured: &Measurements<'_>) -> (Vec<Row>, Vec<String>) {
    let scenario = measured.scenario;
    let own = scenario.measures.keys().map(|name| format!("{name}.max < 0"));
    let always = own.chain(
        ["objectLatency.max < 0", "schedulingThroughput > 0/s", "failover.max < 0"]
            .map(str::to_owned),
    );
    // The legs of pods have a table of their own, which has their ranks.
    let is_new = |it: &&Expectation| {
        !matches!(
            (it.that.measure(), it.that.aggregate),
            (Measure::PodLatency(_), Aggregate::Rank(_))
        )
    };
    let wanted = always
        .filter_map(|it| it.parse::<Expectation>().ok())
        .chain(scenario.expectations().filter(is_new).cloned());
    let (mut rows, mut missing, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    for it in wanted {
        let (name, custom, filter) =
            (it.that.measure_name(), it.that.custom(scenario), Filter::of(&it, scenario));
        let by = custom.and_then(|it| it.by.as_deref()).filter(|_| it.subject().is_none());
        let values = by.map_or_else(BTreeSet::new, |key| label_values(measured, name, key));
        if values.len() > MOST_GROUPS {
            missing.push(format!(
                "the figures of {name} for all but {MOST_GROUPS} of {} values of its label",
                values.len()
            ));
        }
        let groups = by
            .into_iter()
            .flat_map(|key| values.iter().take(MOST_GROUPS).map(move |value| (key, *value)));
        let groups = groups
            .map(|(key, value)| (Some(format!("{key}={value}")), filter.with_label(key, value)));
        for (subject, filter) in [(it.subject(), filter.clone())].into_iter().chain(groups) {
            if !seen.insert((name.to_owned(), subject.clone())) {
                continue;
            }
            let only = match (it.that.measure(), it.that.definition.aggregates) {
                (Measure::Preemptions, _) => Some(Aggregate::Count),
                (_, None) => Some(it.that.aggregate),
                _ => None,
            };
            match Found::of(measured, &it, &filter) {
                Some(Ok(found)) => rows.push(Row {
                    name: name.to_owned(),
                    subject,
                    unit: it.that.sample_unit(custom),
                    found,
                    only,
                }),
                Some(Err(reason)) if custom.is_some() && subject.is_none() => {
                    missing.push(format!("the measure {name}: {reason}"))
                }
                _ => {}
            }
        }
    }
    (rows, missing)
}

fn label_values<'h>(measured: &Measurements<'h>, measure: &str, key: &str) -> BTreeSet<&'h str> {
    let mut values = BTreeSet::new();
    for event in measured.events() {
        match event {
            Event::ObjectMeasured(it) if it.states.contains_key(measure) => {
                values.extend(it.labels.get(key).map(String::as_str))
            }
            Event::Scraped(it)
                if it.measure == measure
                    && let ScrapeOutcome::Read { changed, .. } = &it.outcome =>
            {
                values
                    .extend(changed.iter().filter_map(|it| it.labels.get(key)).map(String::as_str));
            }
            _ => {}
        }
    }
    values
}

impl Row {
    fn has(&self, aggregate: Aggregate) -> bool {
        use Aggregate::*;
        match (&self.found, self.only) {
            (_, Some(only)) => aggregate == only,
            (Found::Times(_), _) => !matches!(aggregate, Final | Increase),
            (Found::Scraped(it), _) if it.kind == SeriesKind::Counter => {
                matches!(aggregate, Increase | Rate)
            }
            (Found::Scraped(it), _)
                if matches!(it.kind, SeriesKind::Histogram | SeriesKind::Summary) =>
            {
                aggregate != Increase
            }
            _ => matches!(aggregate, Mean | Rank(_) | Final),
        }
    }

    /// One for each of [`STATISTICS`]. What can have been anything is left out.
    pub(super) fn figures(
        &self,
        measured: &Measurements<'_>,
        window: &Window,
    ) -> [Option<Figure>; 8] {
        STATISTICS.map(|(_, aggregate)| {
            let figure = self
                .has(aggregate)
                .then(|| self.found.figure(measured, aggregate, window).ok())
                .flatten();
            figure.filter(|it| it.low.is_finite() || it.high.is_finite() || it.low == it.high)
        })
    }

    pub(super) fn summary(
        &self,
        measured: &Measurements<'_>,
        window: &Window,
    ) -> Option<MeasureSummary> {
        let values = self
            .figures(measured, window)
            .map(|it| it.map(|it| it.seen + 0.0).filter(|it| it.is_finite()));
        let [count, mean, p50, p99, max, r#final, increase, rate] = values;
        let unfinished =
            if let Found::Times(waits) = &self.found { waits.unfinished(window) } else { 0 };
        let is_idle = self.only.is_none() && count == Some(0.0) && unfinished == 0;
        (values.iter().any(Option::is_some) && !is_idle).then(|| MeasureSummary {
            name: self.name.clone(),
            subject: self.subject.clone(),
            unit: self.unit,
            count,
            unfinished,
            mean,
            p50,
            p99,
            max,
            r#final,
            increase,
            rate,
        })
    }
}
