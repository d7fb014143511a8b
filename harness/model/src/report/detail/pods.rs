//! The pods' times: one by one, as distributions, and by leg.

use std::{cmp::Reverse, collections::HashMap};

use super::{Line, SET_UP, clock};
use crate::{
    base::plural,
    judge::describe,
    measure::{Fate, Journey, Measurements, NEVER},
    plan::{Target, WaitCondition},
    scenario::{Measure, legs::Route},
};

const POINTS: usize = 200;
const MOST_CURVES: usize = 6;
const MOST_SLOW: usize = 10;

/// One pod, or one that was due and never appeared.
#[derive(Debug, Clone)]
pub struct PodRow {
    pub workload: String,
    pub name: String,
    pub node: String,
    pub start: Option<Trip>,
    pub deletion: Option<Trip>,
}

#[derive(Debug, Clone)]
pub struct Trip {
    /// The index of its phase in the report. `None` before the first.
    pub phase: Option<usize>,
    pub due: f64,
    pub outcome: &'static str,
    /// The total, and then each part that it finished.
    pub legs: [Option<f64>; 5],
    /// How much of the total the harness cannot vouch for.
    pub gap: f64,
    pub is_in_outage: bool,
}

/// For each phase, the share of pods that had finished by each time.
#[derive(Debug, Clone)]
pub struct Distribution {
    pub title: &'static str,
    pub curves: Vec<Line>,
    pub limits: Vec<(String, f64)>,
}

/// The mean time on each leg, over the pods of one phase that finished.
#[derive(Debug, Clone)]
pub struct Breakdown {
    pub title: String,
    /// With each leg's name and owner.
    pub parts: Vec<(&'static str, &'static str, f64)>,
}

fn title(route: Route) -> &'static str {
    if route == Route::Startup { "Pod start" } else { "Pod deletion" }
}

pub(super) fn rows(measured: &Measurements<'_>) -> Vec<PodRow> {
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for journey in &measured.journeys {
        let mut add = || {
            let name = journey.pod.map_or(String::new(), |pod| pod.name.to_string());
            rows.push(PodRow {
                workload: journey.workload.to_owned(),
                name,
                node: String::new(),
                start: None,
                deletion: None,
            });
            rows.len() - 1
        };
        let index = match journey.pod {
            Some(pod) => *places.entry(&pod.uid).or_insert_with(add),
            None => add(),
        };
        let row = &mut rows[index];
        if let Some(node) = journey.pod.and_then(|pod| pod.node.as_ref()) {
            row.node = node.to_string();
        }
        *(if journey.route == Route::Startup { &mut row.start } else { &mut row.deletion }) =
            Some(trip(measured, journey));
    }
    rows
}

fn trip(measured: &Measurements<'_>, journey: &Journey<'_>) -> Trip {
    let total = journey.route.total();
    let mut legs = [None; 5];
    for (slot, leg) in legs.iter_mut().zip([total].into_iter().chain(journey.route.parts())) {
        *slot = journey.time_on(leg).map(|time| time.as_secs_f64());
    }
    let sample = measured.sample(journey, total).filter(|_| journey.time_on(total).is_some());
    Trip {
        phase: measured
            .phases
            .partition_point(|phase| phase.start <= journey.asked())
            .checked_sub(1),
        due: clock(journey.asked()),
        outcome: match measured.fate(journey, total) {
            Fate::Finished => "finished",
            Fate::DeclaredNeverReady if journey.is_unbound() => "may stay pending",
            Fate::DeclaredNeverReady => "declared never ready",
            Fate::Withdrawn => "scaled back",
            Fate::TooLate => "too late to judge",
            Fate::Unfinished => "unfinished",
        },
        legs,
        is_in_outage: measured.is_in_outage(journey),
        gap: sample.map_or(0.0, |it| it.worst.saturating_sub(it.best).as_secs_f64()),
    }
}

pub(super) fn distributions(measured: &Measurements<'_>) -> Vec<Distribution> {
    let of = |route: Route| {
        let curves = measured.stretches().filter_map(|(phase, window)| {
            let times = measured.times(route.total(), &window.time);
            let (all, finished) = (times.len(), times.partition_point(|&time| time < NEVER));
            // The tail is what matters, so its last pods are all kept.
            let ranks = (0..finished)
                .filter(|rank| rank % all.div_ceil(POINTS) == 0 || finished - rank <= 20);
            let points = ranks
                .map(|rank| (times[rank].as_secs_f64(), (rank + 1) as f64 * 100.0 / all as f64));
            let floor = times[..finished].first().map(|least| (least.as_secs_f64(), 0.0));
            let lost = if finished < all {
                format!(", {} unfinished", all - finished)
            } else {
                String::new()
            };
            let name = format!("{} ({}{lost})", phase.unwrap_or(SET_UP), plural(all, "pod"));
            (all > 0).then(|| Line { name, points: floor.into_iter().chain(points).collect() })
        });
        let mut curves = Vec::from_iter(curves);
        // In a ramp, the last rates are those of interest.
        curves.drain(..curves.len().saturating_sub(MOST_CURVES));
        let limits = measured.scenario.expectations().filter_map(|it| match it.that.measure() {
            Measure::PodLatency(leg) if leg == route.total() => {
                Some((it.to_string(), it.that.time().as_secs_f64()))
            }
            _ => None,
        });
        // With no pace, each pod of a step is due at its start, and so has the step's limit.
        let deadlines = measured.ops.iter().filter_map(|run| {
            let Some(Target {
                condition: WaitCondition::Scaled(..),
                is_paced: false,
                within: Some(within),
                ..
            }) = &run.op.target
            else {
                return None;
            };
            measured
                .journeys_in(route, &(run.start..run.end?))
                .next()
                .map(|_| (run.op.label.clone(), within.as_secs_f64()))
        });
        let limits = limits.chain(deadlines);
        (!curves.is_empty()).then(|| Distribution {
            title: title(route),
            curves,
            limits: limits.take(MOST_CURVES).collect(),
        })
    };
    Route::ALL.into_iter().filter_map(of).collect()
}

pub(super) fn breakdowns(measured: &Measurements<'_>) -> Vec<Breakdown> {
    let mut all = Vec::new();
    for (phase, window) in measured.stretches() {
        for route in Route::ALL {
            let finished =
                || measured.journeys_in(route, &window.time).filter(|it| it.is_finished());
            let count = finished().count();
            let parts = route.parts().map(|leg| {
                let sum: f64 = finished()
                    .filter_map(|it| measured.sample(it, leg))
                    .map(|it| it.seen.as_secs_f64())
                    .sum();
                (leg.name, leg.owner.unwrap_or_default(), sum / count as f64)
            });
            let title = format!("{} in {}", title(route), phase.unwrap_or(SET_UP));
            all.extend((count > 0).then(|| Breakdown { title, parts: parts.collect() }));
        }
    }
    all
}

pub(super) fn slowest(measured: &Measurements<'_>) -> [Vec<String>; 2] {
    Route::ALL.map(|route| {
        let counts = |it: &&Journey<'_>| {
            it.route == route
                && matches!(measured.fate(it, route.total()), Fate::Finished | Fate::Unfinished)
        };
        let mut journeys = Vec::from_iter(measured.journeys.iter().filter(counts));
        journeys.sort_by_cached_key(|it| {
            (Reverse(measured.sample(it, route.total()).map(|it| it.seen)), it.pod.is_none())
        });
        journeys.into_iter().take(MOST_SLOW).map(describe).collect()
    })
}
