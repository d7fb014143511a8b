//! Checks on how long pods took, and on how many there were.

use std::{collections::HashSet, time::Duration};

use super::{Check, Count, samples};
use crate::{
    base::{Verdict, Version, plural, units::duration::rounded},
    history::{Event, Moment, PodState},
    measure::{Fate, Journey, Measurements, Sample, Wait, Waits, Window},
    scenario::{
        Expectation, Filter, Statistic,
        legs::{Leg, Route},
    },
};

pub(super) fn selected<'m, 'h>(
    measured: &'m Measurements<'h>,
    expectation: &'m Expectation,
    window: &'m Window,
    route: Route,
) -> impl Iterator<Item = &'m Journey<'h>> {
    let (workload, filter) =
        (expectation.workload.as_deref(), Filter::of(expectation, measured.scenario));
    let journeys = measured.journeys_in(route, &window.time);
    journeys.filter(move |journey| {
        workload.is_none_or(|name| name == journey.workload)
            && measured.takes_journey(&filter, journey)
    })
}

pub(super) fn latency(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    leg: &Leg,
    statistic: Statistic,
    limit: Duration,
) -> Check {
    let mut samples: Vec<(Sample, &Journey<'_>)> = Vec::new();
    let mut apart = Apart::default();
    for journey in selected(measured, expectation, window, leg.route()) {
        let Some(sample) = measured.sample(journey, leg) else { continue };
        let withdrawn = journey.withdrawn.filter(|_| journey.marks[leg.to].is_none());
        match withdrawn.zip(journey.marks[leg.from]) {
            _ if measured.stops_as_declared(journey, leg) => apart.add_declared(journey),
            Some((withdrawn, from)) if withdrawn.since(from) < limit => {
                apart.add_withdrawn(journey)
            }
            _ => samples.push((sample, journey)),
        }
    }
    let mut counted = plural(samples.len(), "pod");
    let flagged = samples.iter().filter(|(_, journey)| measured.is_in_outage(journey)).count();
    if flagged > 0 {
        counted += &format!(" ({flagged} in an outage)");
    }
    counted.extend(apart.words("scaled away before the limit").map(|it| format!(", and {it}")));
    let unknown = Vec::from_iter(samples.iter().map(|it| it.1).filter(|it| it.lacks_start(leg)));
    let is_unsure = |(it, journey): &(Sample, &Journey<'_>)| {
        journey.lacks_start(leg) && it.best < limit && limit <= it.worst
    };
    let is_down_to_unknown = samples.iter().any(is_unsure);
    let check =
        samples::judge(expectation, samples, (statistic, limit), &counted, |(_, journey)| {
            describe(journey)
        });
    let check = match unknown.first() {
        Some(first) if check.verdict == Verdict::Inconclusive && is_down_to_unknown => {
            let message = format!(
                "unknown for {} of {counted}: nothing shows when {} had to make a pod. \
                 `podStartup.upstream` and the later legs start when the pod is seen",
                unknown.len(),
                first.workload
            );
            Check { message, value: None, ..check }
        }
        _ => check,
    };
    check.doubted(measured.missing_pods(&window.time))
}

/// The pods that a check counts apart from its figures.
#[derive(Default)]
pub(super) struct Apart {
    withdrawn: usize,
    too_late: usize,
    never_ready: usize,
    pending: usize,
}

impl Apart {
    pub(super) fn add_declared(&mut self, journey: &Journey<'_>) {
        *(if journey.is_unbound() { &mut self.pending } else { &mut self.never_ready }) += 1;
    }

    pub(super) fn add_withdrawn(&mut self, journey: &Journey<'_>) {
        *(if journey.is_too_late { &mut self.too_late } else { &mut self.withdrawn }) += 1;
    }

    pub(super) fn words(&self, withdrawn: &'static str) -> impl Iterator<Item = String> {
        let counts = [
            (self.withdrawn, withdrawn),
            (self.too_late, "begun too late to judge"),
            (self.never_ready, "declared never ready"),
            (self.pending, "that may stay pending"),
        ];
        counts.into_iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}"))
    }
}

pub(super) fn count(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    route: Route,
    limit: u64,
) -> Check {
    let journeys = selected(measured, expectation, window, route);
    let count = journeys.filter(|journey| journey.is_finished()).count() as u64;
    let cut_short = measured.history.cut_short.as_ref().map(|_| "the run ended early");
    let missing = measured
        .missing_pods(&window.time)
        .or(cut_short)
        .or(unknown_subject(measured, expectation));
    Check { samples: Some(count), ..Count::of(count, "pod").judge(expectation, limit, missing) }
}

/// A misspelt name would count nothing, and so pass an upper limit.
fn unknown_subject(measured: &Measurements<'_>, expectation: &Expectation) -> Option<&'static str> {
    let filter = Filter::of(expectation, measured.scenario);
    if expectation
        .workload
        .as_ref()
        .is_some_and(|name| measured.state.workloads().all(|it| it.0 != name))
    {
        return Some("no such workload was seen");
    }
    let is_known = filter.takes_all()
        || measured.state.workloads().any(|it| measured.takes_workload(&filter, it.0))
        || measured.journeys.iter().any(|it| measured.takes_journey(&filter, it));
    (!is_known).then_some("no pod ever matched its `selector` or `namespace`")
}

/// The times on `leg` in the whole run, without the pods that are counted apart.
pub(super) fn waits(measured: &Measurements<'_>, expectation: &Expectation, leg: &Leg) -> Waits {
    let whole = measured.window(None);
    let counted = selected(measured, expectation, &whole, leg.route())
        .filter(|it| matches!(measured.fate(it, leg), Fate::Finished | Fate::Unfinished));
    Waits::new(
        "pod",
        counted.filter_map(|it| {
            Some(Wait {
                asked: it.asked(),
                from: it.marks[leg.from]?,
                sample: measured.sample(it, leg)?,
            })
        }),
    )
}

/// Each chosen pod that the scheduler preempted, with when that was first seen.
fn victims<'h>(
    measured: &Measurements<'h>,
    expectation: &Expectation,
) -> Result<Vec<(Moment, &'h PodState)>, String> {
    let scheduler = measured.boot().and_then(|(_, facts)| facts.components.last());
    if scheduler.is_some_and(|it| Version::reported(&it.version) < Version::new(1, 26, 0)) {
        return Err("the scheduler marks its victims only from Kubernetes 1.26 on".to_owned());
    }
    let (filter, mut seen) = (Filter::of(expectation, measured.scenario), HashSet::new());
    let is_chosen = |pod: &PodState| {
        filter.takes(pod.namespace(), &pod.labels)
            && expectation.workload.as_ref().is_none_or(|it| *it == pod.workload)
    };
    let victims = measured.history.records.iter().filter_map(|record| match &record.event {
        Event::PodSeen(pod) if pod.is_preempted && is_chosen(pod) && seen.insert(&pod.uid) => {
            Some((record.at, &**pod))
        }
        _ => None,
    });
    Ok(victims.collect())
}

pub(super) fn preemptions(
    measured: &Measurements<'_>,
    expectation: &Expectation,
) -> Result<Waits, String> {
    let victims = victims(measured, expectation)?.into_iter();
    Ok(Waits::new(
        "pod",
        victims.map(|(at, _)| Wait {
            asked: at,
            from: at,
            sample: measured.gaps.time(at, at, true),
        }),
    ))
}

pub(super) fn preempted(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    limit: u64,
) -> Check {
    let mut victims = match victims(measured, expectation) {
        Ok(victims) => victims,
        Err(reason) => return Check::inconclusive(expectation, reason),
    };
    victims.retain(|it| window.time.contains(&it.0));
    let doubt = measured.missing_pods(&window.time).or(unknown_subject(measured, expectation));
    let named = victims.iter().map(|(at, pod)| {
        format!("{} was preempted at {}", pod.key(), rounded(at.since(Moment(0))))
    });
    Count::of(victims.len(), "pod").judge(expectation, limit, doubt).quoting(named)
}

/// Names a pod, and says where its time went or where it stopped.
pub(crate) fn describe(journey: &Journey<'_>) -> String {
    let pod = match journey.pod {
        Some(pod) => pod.node.iter().fold(pod.key(), |name, node| format!("{name} on {node}")),
        None => format!(
            "a pod of {}, due at {}",
            journey.workload,
            rounded(journey.asked().since(Moment(0)))
        ),
    };
    if journey.is_finished() {
        let time = |leg: &Leg| journey.time_on(leg).map_or("unknown".to_owned(), rounded);
        let legs = journey.route.parts().map(|leg| format!("{} {}", leg.name, time(leg)));
        let legs = Vec::from_iter(legs).join(", ");
        return format!("{pod}: {} ({legs})", time(journey.route.total()));
    }
    let missed = journey.stopped_on().map(|leg| leg.name);
    let mut fate = match missed {
        Some("create") => "never appeared",
        Some("schedule") => "was never bound",
        Some("run") => "never started",
        Some("ready") => "never became Ready",
        Some("mark") => "was never asked to go",
        _ => "never went away",
    }
    .to_owned();
    if let Some(withdrawn) = journey.withdrawn {
        fate += &format!(
            " in the {} until {}",
            rounded(withdrawn.since(journey.asked())),
            if journey.is_too_late { "the run ended" } else { "it was no longer wanted" }
        );
    }
    match journey.pod.and_then(|pod| pod.unschedulable.as_deref()).or(journey.obstacle) {
        Some(reason) => format!("{pod}: {fate}: {reason}"),
        None => format!("{pod}: {fate}"),
    }
}
