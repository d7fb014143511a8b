//! Single figures of a run, for dashboards and comparisons.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use crate::{
    base::Unit,
    history::{ApiCall, SeriesKind, Trip},
    judge::{describe_trip, found::Found, seconds},
    measure::{Clock, Fate, Measurements, Sample, Window, api_calls},
    report::{Report, tables, tables::Row},
    scenario::{Aggregate, Comparison, Evidence, Filter, Statistic, legs::Route},
};

const STATISTICS: [(&str, Statistic); 3] =
    [("p50", Statistic::P50), ("p90", Statistic::P90), ("p99", Statistic::P99)];

/// p50, p90 and p99 in seconds. One that falls on a pod that never finished is `None`.
pub type Percentiles = [Option<f64>; 3];

#[derive(Debug, Clone)]
pub struct ApiEstimate {
    pub call: ApiCall,
    pub percentiles: Percentiles,
    pub count: u64,
    /// The calls that missed Kubernetes' SLO.
    pub slow: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Measure {
    /// Spelt as in an expectation, such as `podStartup.p99 during up`.
    pub name: String,
    /// Infinite if it falls on a pod that never finished.
    pub value: f64,
    /// The least and the most that it can really have been, given the gaps.
    pub bounds: [f64; 2],
    pub unit: Unit,
    pub better: Better,
    /// Whether a comparison shows it without being asked to.
    pub is_chief: bool,
}

/// Which way a measure may change freely.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Better {
    Less,
    More,
    /// A gate then holds it on both sides.
    Unknown,
}

impl Better {
    fn by(comparison: Comparison) -> Self {
        match comparison {
            Comparison::Exactly => Self::Unknown,
            _ if comparison.is_ceiling() => Self::Less,
            _ => Self::More,
        }
    }

    /// Only the scenario's limits on a measure say whether more of it is good.
    fn of(measured: &Measurements<'_>, row: &Row, aggregate: Aggregate) -> Self {
        match (aggregate.unit(row.unit), &row.found) {
            (Unit::Seconds, _) => return Self::Less,
            (Unit::PerSecond, Found::Times(_)) => return Self::More,
            _ => {}
        }
        let limits = measured.scenario.expectations().map(|it| &it.that).filter(|it| {
            it.measure_name() == row.name && it.aggregate.unit(row.unit) != Unit::Seconds
        });
        let ways = limits.map(|it| Self::by(it.comparison)).filter(|it| *it != Self::Unknown);
        ways.reduce(|a, b| if a == b { a } else { Self::Unknown }).unwrap_or(Self::Unknown)
    }
}

pub(super) fn pod_percentiles(measured: &Measurements<'_>) -> Vec<(&'static str, Percentiles)> {
    let legs = [
        ("pod_startup", Route::Startup, "upstream"),
        ("create_to_schedule", Route::Startup, "schedule"),
        ("schedule_to_run", Route::Startup, "run"),
        ("request_to_ready", Route::Startup, "total"),
        ("request_to_removal", Route::Deletion, "total"),
    ];
    let figures = legs.into_iter().filter_map(|(name, route, leg)| {
        let times =
            measured.times(route.legs().find(|it| it.name == leg)?, &measured.window(None).time);
        (!times.is_empty())
            .then(|| (name, STATISTICS.map(|(_, it)| it.of(&times).and_then(seconds))))
    });
    figures.collect()
}

pub(super) fn api_estimates(measured: &Measurements<'_>) -> Vec<ApiEstimate> {
    let calls = api_calls(measured, &measured.window(None), Clock::Own).unwrap_or_default();
    let estimates = calls.into_iter().map(|(call, histogram)| ApiEstimate {
        call: call.clone(),
        percentiles: STATISTICS.map(|(_, it)| Some(histogram.estimate(it))),
        count: histogram.count,
        slow: histogram.slower_than(Duration::from_secs(if call.is_list() { 30 } else { 1 })),
    });
    estimates.collect()
}

fn measure(name: String, value: f64, unit: Unit) -> Measure {
    Measure { name, value, bounds: [value; 2], unit, better: Better::Less, is_chief: true }
}

pub(super) fn measures(measured: &Measurements<'_>, report: &Report, rows: &[Row]) -> Vec<Measure> {
    let mut all = Vec::new();
    for route in Route::ALL {
        all.extend(of_pods(measured, route, &measured.window(None), None));
        for (phase, window) in measured.stretches().filter(|it| it.0.is_some()) {
            all.extend(of_pods(measured, route, &window, phase));
        }
    }
    all.extend(
        report
            .phases
            .iter()
            .map(|it| measure(format!("duration during {}", it.name), it.seconds, Unit::Seconds)),
    );
    for row in rows {
        all.extend(of_row(measured, row, &measured.window(None), None));
        for (phase, window) in measured.stretches().filter(|it| it.0.is_some()) {
            all.extend(of_row(measured, row, &window, phase));
        }
    }
    for expectation in
        measured.scenario.expect.iter().filter(|it| it.that.comparison != Comparison::Exactly)
    {
        let text = expectation.to_string();
        let name = text.replacen(&format!(" {}", expectation.that.limit_text()), "", 1);
        let better = Better::by(expectation.that.comparison);
        if let Some(known) = all.iter_mut().find(|it| it.name == name) {
            known.is_chief = true;
            // A lower limit on a time says that it may not be cut short, and not that slower is better.
            if known.unit != Unit::Seconds {
                known.better = better;
            }
            continue;
        }
        // A histogram gives only a bucket's edge, which hides a change or inflates it.
        let is_an_edge = matches!(expectation.that.aggregate, Aggregate::Rank(_))
            && (expectation.evidence() == Evidence::ApiMetrics
                || is_histogram(rows, expectation.that.measure_name()));
        let check = report.checks.iter().find(|check| check.name == text).filter(|_| !is_an_edge);
        all.extend(
            check.and_then(|it| Some(Measure { better, ..measure(name, it.value?, it.unit) })),
        );
    }
    let held = report
        .capacity
        .as_ref()
        .map(|it| measure("capacity".to_owned(), it.held.unwrap_or(0.0), Unit::Number));
    all.extend(held.map(|it| Measure { better: Better::More, ..it }));
    all.extend(
        report
            .processes
            .iter()
            .map(|it| measure(format!("cpuTime for {}", it.name), it.cpu_seconds, Unit::Seconds)),
    );
    all.extend(report.processes.iter().map(|it| {
        measure(format!("peakMemory for {}", it.name), it.peak_bytes as f64, Unit::Bytes)
    }));
    let calls = report.clients.iter().map(|it| (&it.client, it.calls.values().sum::<u64>() as f64));
    all.extend(
        calls.map(|(client, calls)| measure(format!("apiCalls for {client}"), calls, Unit::Number)),
    );
    all
}

/// The bytes of lists and the time for each item of a work queue, and in each phase also the calls.
pub(super) fn costs(measured: &Measurements<'_>) -> Vec<Measure> {
    let mut all = Vec::new();
    let phases = measured.stretches().filter(|it| it.0.is_some());
    for (phase, window) in [(None, measured.window(None))].into_iter().chain(phases) {
        let during = phase.map(|it| format!(" during {it}")).unwrap_or_default();
        let mut add = |name: String, value, unit, is_chief: bool| {
            all.push(Measure {
                is_chief: is_chief && phase.is_none(),
                ..measure(name + &during, value, unit)
            })
        };
        let mut bytes = BTreeMap::<_, u64>::new();
        for (target, _, traffic) in measured.traffic().filter(|it| window.covers(it.1)) {
            for (resource, count) in &traffic.list_bytes {
                *bytes.entry((target, None)).or_default() += count;
                *bytes.entry((target, Some(resource))).or_default() += count;
            }
        }
        for ((target, resource), count) in bytes {
            let part = resource.map(|it| format!(" of {it}")).unwrap_or_default();
            add(
                format!("listBytes{part} for {target}"),
                count as f64,
                Unit::Bytes,
                resource.is_none(),
            );
        }
        for it in measured.queues(&window).iter().filter(|it| it.totals.done > 0) {
            let mean = it.totals.worked_micros as f64 / 1e6 / it.totals.done as f64;
            add(
                format!("workTime of {} for {}", it.name, it.component),
                mean,
                Unit::Seconds,
                it.totals.done >= 20,
            );
        }
        for it in measured.clients(&window).iter().filter(|_| phase.is_some()) {
            add(
                format!("apiCalls for {}", it.client),
                it.calls.values().sum::<u64>() as f64,
                Unit::Number,
                false,
            );
        }
    }
    all
}

fn of_pods(
    measured: &Measurements<'_>,
    route: Route,
    window: &Window,
    phase: Option<&str>,
) -> Vec<Measure> {
    let during = phase.map_or(String::new(), |phase| format!(" during {phase}"));
    let mut all = Vec::new();
    for leg in route.legs().filter(|_| measured.missing_pods(&window.time).is_none()) {
        let [best, times, worst] =
            [|it: Sample| it.best, |it: Sample| it.seen, |it: Sample| it.worst]
                .map(|case| measured.times_by(leg, &window.time, case));
        let part = if leg == route.total() { String::new() } else { format!(".{}", leg.name) };
        for (name, statistic) in
            STATISTICS.into_iter().filter(|it| times.len() as u64 >= it.1.samples_needed())
        {
            let [least, value, most] = [&best, &times, &worst]
                .map(|it| statistic.of(it).and_then(seconds).unwrap_or(f64::INFINITY));
            let name = format!("{}{part}.{name}{during}", route.measure());
            let is_chief = phase.is_none() && (part.is_empty() || statistic == Statistic::P50);
            all.push(Measure {
                bounds: [least, most],
                is_chief,
                ..measure(name, value, Unit::Seconds)
            });
        }
    }
    all
}

fn is_histogram(rows: &[Row], name: &str) -> bool {
    rows.iter().any(|row| {
        row.name == name
            && matches!(&row.found, Found::Scraped(it) if it.kind == SeriesKind::Histogram)
    })
}

fn of_row(
    measured: &Measurements<'_>,
    row: &Row,
    window: &Window,
    phase: Option<&str>,
) -> Vec<Measure> {
    let figures = tables::STATISTICS.into_iter().zip(row.figures(measured, window));
    let measures = figures.filter_map(|((word, aggregate), figure)| {
        let is_an_edge = matches!(aggregate, Aggregate::Rank(_))
            && is_histogram(std::slice::from_ref(row), &row.name);
        let figure = figure.filter(|it| {
            !is_an_edge
                && it.samples > 0
                && (it.high.is_finite() || it.seen.is_infinite())
                && it.low > f64::NEG_INFINITY
        })?;
        let mut name =
            if row.only.is_some() { row.name.clone() } else { format!("{}.{word}", row.name) };
        name.extend(
            row.subject
                .iter()
                .map(|it| format!(" for {it}"))
                .chain(phase.map(|it| format!(" during {it}"))),
        );
        Some(Measure {
            bounds: [figure.low, figure.high],
            better: Better::of(measured, row, aggregate),
            is_chief: phase.is_none() && !["count", "p50"].contains(&word),
            ..measure(name, figure.seen, aggregate.unit(row.unit))
        })
    });
    measures.collect()
}

pub(super) fn slowest_objects(measured: &Measurements<'_>) -> Vec<(String, Vec<String>)> {
    const MOST: usize = 5;
    let lists = measured.trips.iter().map(|(name, trips)| {
        let filter =
            measured.scenario.measures.get(name).map(Filter::of_measure).unwrap_or_default();
        let counts = |(trip, fate): &&(Trip, Fate)| {
            matches!(fate, Fate::Finished | Fate::Unfinished) && trip.is_taken_by(&filter)
        };
        let mut trips = Vec::from_iter(trips.iter().filter(counts));
        trips.sort_by_cached_key(|(trip, fate)| Reverse(measured.sample_of_trip(trip, *fate).seen));
        (name.clone(), Vec::from_iter(trips.iter().take(MOST).map(|it| describe_trip(&it.0))))
    });
    lists.filter(|it| !it.1.is_empty()).collect()
}

pub(super) fn scheduling_rates(measured: &Measurements<'_>, rows: &[Row]) -> Option<[f64; 4]> {
    // As in ClusterLoader2.
    const INTERVAL: Duration = Duration::from_secs(5);
    let Found::Times(waits) = &rows.iter().find(|it| it.name == "schedulingThroughput")?.found
    else {
        return None;
    };
    let rates = waits.rates_by(INTERVAL, measured, &measured.window(None));
    Some([
        Statistic::P50.of(&rates)?,
        Statistic::P90.of(&rates)?,
        Statistic::P99.of(&rates)?,
        Statistic::MAX.of(&rates)?,
    ])
}
