//! The check that is always on: one stuck pod in 100 would pass any p99.

use std::{collections::HashSet, time::Duration};

use super::{
    Check,
    pods::{Apart, describe},
};
use crate::{
    base::{Verdict, plural},
    history::{Event, PodState},
    measure::{Journey, Measurements, NEVER, lives},
    plan::Effect,
    scenario::{Owner, legs::Route},
};

pub(crate) const ACCOUNTING: &str = "every pod is accounted for";

pub(super) fn check(measured: &Measurements<'_>) -> Check {
    let (mut lost, mut unknown) = (Vec::new(), Vec::new());
    let (mut apart, mut stranded) = (Apart::default(), 0);
    let abandoned = removed_unasked(measured);
    let is_abandoned = |pod: &PodState| {
        pod.is_drainable() && pod.node.as_deref().is_some_and(|node| abandoned.contains(node))
    };
    for journey in measured.journeys.iter().filter(|journey| !journey.is_finished()) {
        let limit = limit_of(measured, journey);
        let waited = measured.unfinished(journey.asked(), journey.withdrawn).best;
        match journey.withdrawn {
            _ if measured.stops_as_declared(journey, journey.route.total()) => {
                apart.add_declared(journey)
            }
            // Nobody waits for the garbage collector to find it.
            None if journey.pod.is_some_and(is_abandoned) => unknown.push(journey),
            _ if journey.pod.is_some_and(|pod| measured.state.is_stranded(pod)) => stranded += 1,
            _ if waited >= limit => lost.push(journey),
            Some(at) if at.since(journey.asked()) < limit => apart.add_withdrawn(journey),
            _ => unknown.push(journey),
        }
    }
    let finished =
        |route| measured.journeys.iter().filter(|j| j.route == route && j.is_finished()).count();
    let mut message =
        format!("{} started, {} went away", finished(Route::Startup), finished(Route::Deletion));
    message.extend(apart.words("scaled back before their limit").map(|it| format!(", {it}")));
    if stranded > 0 {
        message += &format!(", {stranded} stranded on failed nodes");
    }
    let uncounted = measured.state.uncounted_daemon_set();
    let uncounted = uncounted.map(|it| format!("{it} never said how many pods it needs"));
    let refused = measured.events().find_map(|event| match event {
        Event::Obstacle { workload, message, .. } if Owner::of(workload).kind == "cronjob" => {
            Some(format!("{workload} was refused a Job, whose pods were never owed: {message}"))
        }
        _ => None,
    });
    let check = match (lost.len(), unknown.len()) {
        (0, 0) => Check::new(ACCOUNTING, Verdict::Pass, message),
        (0, count) => Check::inconclusive(
            ACCOUNTING,
            format!("the fate of {} is unknown; {message}", plural(count, "pod")),
        ),
        (count, _) => Check::new(
            ACCOUNTING,
            Verdict::Fail,
            format!("{} never finished; {message}", plural(count, "pod")),
        ),
    };
    let mut named = if lost.is_empty() { unknown } else { lost };
    named.sort_by_key(|journey| (journey.obstacle.is_none(), journey.pod.is_none()));
    Check { samples: Some(measured.journeys.len() as u64), ..check }
        .doubted(measured.unseen_stragglers().or(uncounted.or(refused).as_deref()))
        .quoting(named.into_iter().map(describe))
}

/// The nodes that went away though no step had touched them, as by an autoscaler's will.
fn removed_unasked<'h>(measured: &Measurements<'h>) -> HashSet<&'h str> {
    let gone =
        lives(measured).into_iter().filter(|life| life.gone.is_some() && !life.is_removed_by_step);
    let mut gone = HashSet::from_iter(gone.map(|life| life.name));
    for run in &measured.ops {
        if let Some(Effect::Disrupted { nodes, .. }) = run.effect() {
            nodes.iter().for_each(|name| _ = gone.remove(name.as_str()));
        }
    }
    gone
}

/// How long a pod may wait and still be excused by being scaled away: the loosest limit that the
/// scenario puts on it.
fn limit_of(measured: &Measurements<'_>, journey: &Journey<'_>) -> Duration {
    let expected = measured.scenario.expect.iter().filter_map(|expectation| {
        let (leg, limit) = expectation.that.pod_ceiling()?;
        let applies = leg == journey.route.total()
            && expectation.workload.as_deref().is_none_or(|name| name == journey.workload)
            && measured.window(expectation.during.as_deref()).time.contains(&journey.asked());
        applies.then_some(limit)
    });
    // The step may have given up only because the harness was frozen.
    let waited = journey.asked()..journey.withdrawn.unwrap_or(measured.end);
    let is_excused = journey.withdrawn.is_some() && measured.gaps.freeze_in(&waited).is_some();
    if journey.overdue && !is_excused { Duration::ZERO } else { expected.max().unwrap_or(NEVER) }
}
