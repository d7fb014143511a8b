//! Says where the time went. Each rule reads only the history, and is silent on weak evidence.

mod controllers;
mod delay;
mod machine;
mod stuck;

use std::{collections::HashMap, time::Duration};

use crate::{
    base::{plural, units::duration::rounded},
    measure::{Journey, Measurements, Window},
    report::{Cause, Finding},
    scenario::{
        Expectation,
        legs::{Leg, Route},
    },
};

/// A pod is slow if it takes this much longer than the scenario's own delays.
const NOTICEABLE: Duration = Duration::from_secs(2);
/// With no expectation broken, fewer slow pods than this, or than one in ten, show no pattern.
const FEWEST_SLOW: usize = 5;

/// The pods that began one route in one phase.
struct Flow<'m, 'h> {
    measured: &'m Measurements<'h>,
    route: Route,
    all: Vec<&'m Journey<'h>>,
    /// Those that finished, but late. Empty if they are too few to explain.
    slow: Vec<&'m Journey<'h>>,
    /// Those that finished far later than any delay of the scenario's explains.
    stragglers: Vec<&'m Journey<'h>>,
}

/// `broken` holds the expectations that failed.
pub(crate) fn diagnose(measured: &Measurements<'_>, broken: &[Expectation]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (phase, window) in measured.stretches() {
        // The first replicas come in one burst, which matters only if it broke something.
        let is_preamble = phase.is_none() && !measured.scenario.phases.is_empty();
        let broken =
            || broken.iter().filter(|it| it.during.is_none() || it.during.as_deref() == phase);
        let flows =
            Route::ALL.map(|route| Flow::of(measured, route, &window, broken(), is_preamble));
        let mut here = Vec::from_iter(flows.iter().flat_map(stuck::pods));
        here.extend(stuck::objects(measured, &window));
        let mut delays = Vec::from_iter(flows.iter().filter_map(delay::explain));
        if delays.iter().all(|it| it.cause != Cause::RateLimit) {
            let mut full = machine::saturation(measured, &flows);
            // What a later finding quotes need not stand twice.
            full.iter_mut().for_each(|it| {
                it.evidence.retain(|line| delays.iter().all(|delay| !delay.evidence.contains(line)))
            });
            here.extend(full);
        }
        let mut queues =
            if is_preamble { Vec::new() } else { controllers::queues(measured, &window) };
        // A controller that is held to a rate has a slow queue for that reason.
        if let Some(limit) = delays.iter_mut().find(|it| it.cause == Cause::RateLimit) {
            limit.evidence.extend(queues.drain(..).map(|it| it.message));
        }
        here.extend(delays);
        here.extend(queues);
        here.extend(controllers::webhooks(measured, &window));
        here.extend(machine::overload(measured, &window));
        findings
            .extend(here.into_iter().map(|it| Finding { phase: phase.map(str::to_owned), ..it }));
    }
    findings
}

fn finding(cause: Cause, message: String, evidence: impl IntoIterator<Item = String>) -> Finding {
    Finding { cause, phase: None, message, evidence: evidence.into_iter().collect() }
}

fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0).floor())
}

/// Completes "which is …", for the time that these pods spent on `leg`.
fn whose_part(leg: &Leg, journeys: &[&Journey<'_>]) -> String {
    let gated =
        journeys.iter().filter(|it| it.pod.is_some_and(|pod| pod.delays.has_readiness_gates));
    match leg.name == "ready" && gated.count() * 2 > journeys.len() {
        true => "the part of whatever sets their readiness gates".to_owned(),
        false => format!("{}'s part", owner(leg)),
    }
}

/// Such as `the scheduler`.
fn owner(leg: &Leg) -> String {
    format!("the {}", leg.owner.unwrap_or_default().trim_start_matches("kube-").replace('-', " "))
}

impl<'m, 'h> Flow<'m, 'h> {
    fn of<'e>(
        measured: &'m Measurements<'h>,
        route: Route,
        window: &Window,
        broken: impl Iterator<Item = &'e Expectation>,
        is_preamble: bool,
    ) -> Self {
        let all = Vec::from_iter(
            measured
                .journeys
                .iter()
                .filter(|it| it.route == route && window.time.contains(&it.asked()))
                // The outage is their explanation, and its gap hides most of their time.
                .filter(|it| !(it.is_finished() && measured.is_in_outage(it))),
        );
        let limits = Vec::from_iter(broken.filter_map(|it| {
            let (leg, limit) = it.that.pod_ceiling().filter(|it| it.0.route() == route)?;
            Some((leg, limit, it.workload.as_deref()))
        }));
        let mut flow =
            Self { measured, route, all: Vec::new(), slow: Vec::new(), stragglers: Vec::new() };
        let (mut delays, mut late) = (HashMap::new(), Vec::new());
        for &journey in all.iter().filter(|it| it.is_finished()) {
            let Some(pod) = journey.pod else { continue };
            let key = (journey.workload, &pod.revision);
            let delay = *delays
                .entry(key)
                .or_insert_with(|| route.part_of(measured.scenario.delays_of(pod)));
            let excess = flow.time(journey, route.total()).saturating_sub(delay);
            late.extend((excess > NOTICEABLE).then_some(journey));
            flow.stragglers.extend((excess > stuck::STRAGGLING).then_some(journey));
            let breaks = |&(leg, limit, workload): &(&Leg, Duration, Option<&str>)| {
                workload.is_none_or(|it| it == journey.workload) && flow.time(journey, leg) >= limit
            };
            if limits.iter().any(breaks) {
                flow.slow.push(journey);
            }
        }
        if !is_preamble && late.len() >= FEWEST_SLOW.max(all.len() / 10).max(flow.slow.len()) {
            flow.slow = late;
        }
        Self { all, ..flow }
    }

    /// Without the time for which the harness cannot vouch.
    fn time(&self, journey: &Journey<'_>, leg: &Leg) -> Duration {
        self.measured.sample(journey, leg).map_or(Duration::ZERO, |sample| sample.best)
    }

    fn sorted_times(&self, journeys: &[&Journey<'_>], leg: &Leg) -> Vec<Duration> {
        let finished = journeys.iter().filter(|it| it.is_finished());
        let mut times = Vec::from_iter(finished.map(|it| self.time(it, leg)));
        times.sort_unstable();
        times
    }

    /// Each leg's share of the slow pods' time.
    fn shares(&self) -> Vec<(&'static Leg, f64)> {
        let spent =
            |leg: &Leg| self.slow.iter().map(|it| self.time(it, leg).as_secs_f64()).sum::<f64>();
        let all: f64 = self.route.parts().map(spent).sum();
        self.route.parts().map(|leg| (leg, spent(leg) / all)).collect()
    }

    /// How many pods were slow, and where.
    fn basis(&self) -> Option<String> {
        let seen = self
            .slow
            .iter()
            .filter_map(|it| Some(self.measured.sample(it, self.route.total())?.seen));
        let (least, most) = (rounded(seen.clone().min()?), rounded(seen.max()?));
        let legs = Vec::from_iter(
            self.shares().iter().map(|(leg, share)| format!("{} {}", leg.name, percent(*share))),
        )
        .join(", ");
        Some(format!(
            "{} of {} took from {least} to {most} to {}. By leg: {legs}.",
            self.slow.len(),
            plural(self.all.len(), "pod"),
            self.verb()
        ))
    }

    /// Completes "pods were slow to …".
    fn verb(&self) -> &'static str {
        if self.route == Route::Startup { "start" } else { "go" }
    }
}
