//! Which leg took the slow pods' time, and what shape the delay has.

use std::time::Duration;

use super::{Flow, finding, owner, percent, whose_part};
use crate::{
    base::{
        Profile,
        names::{CONTROLLER_MANAGER, SCHEDULER},
        plural,
        units::duration::rounded,
    },
    history::Moment,
    judge::busiest,
    report::{Cause, Finding},
    scenario::{
        Delays, Owner, Statistic,
        legs::{Leg, NODE},
    },
};

/// A leg with less of the time than this is not singled out.
const DOMINANT: f64 = 0.6;
/// How close to a limit each quarter of a flat rate must be. Other calls share the limit.
const NEAR: std::ops::RangeInclusive<f64> = 0.85..=1.05;
/// The fewest pods that make a rate, or a bunch.
const MANY: usize = 40;
/// As in the built-in limit on `bunching`.
const BUNCHED: u64 = 4;
const SECOND: Duration = Duration::from_secs(1);

pub(super) fn explain(flow: &Flow<'_, '_>) -> Option<Finding> {
    let &(leg, share) = flow.shares().iter().find(|(_, share)| *share >= DOMINANT)?;
    let blame = format!("{} of the slow pods' time passed {}", percent(share), leg.when);
    let mut found = no_room(flow, leg, &blame)
        .or_else(|| asked_for(flow, leg, &blame))
        .or_else(|| no_controller(flow, leg, &blame))
        .or_else(|| rate_limit(flow, leg, &blame))
        .or_else(|| bunches(flow, leg, &blame))
        .unwrap_or_else(|| slow_leg(flow, leg, &blame));
    found.evidence.splice(..0, flow.basis());
    Some(found)
}

/// Completes "pods …".
fn did(leg: &Leg) -> &'static str {
    match leg.name {
        "create" => "were created",
        "schedule" => "were bound",
        "run" => "began to run",
        "ready" => "turned Ready",
        "mark" => "were told to go",
        _ => "went away",
    }
}

/// The sorted moments at which the flow's pods reached `mark`.
fn arrivals(flow: &Flow<'_, '_>, mark: usize) -> Vec<Moment> {
    let mut moments = Vec::from_iter(flow.all.iter().filter_map(|it| it.marks[mark]));
    moments.sort_unstable();
    moments
}

/// A wait for room is not the scheduler's slowness.
fn no_room(flow: &Flow<'_, '_>, leg: &Leg, blame: &str) -> Option<Finding> {
    let reasons = Vec::from_iter(flow.slow.iter().filter_map(|it| it.had_no_node));
    (leg.owner == Some(SCHEDULER) && reasons.len() * 2 > flow.slow.len()).then(|| {
        let message = format!("Pods waited for a node that could take them: {blame}.");
        let said = format!(
            "The scheduler turned {} down, as in: {}",
            plural(reasons.len(), "pod"),
            reasons[0]
        );
        finding(Cause::SlowLeg, message, [said])
    })
}

/// A node that waits out a probe or a hook only does as the manifest says.
fn asked_for(flow: &Flow<'_, '_>, leg: &Leg, blame: &str) -> Option<Finding> {
    let declared = Vec::from_iter(flow.slow.iter().filter_map(|journey| {
        let pod = journey.pod?;
        let annotated = pod.behaviour.as_deref().cloned().unwrap_or_default();
        let delay = flow.route.part_of(Delays::of(&annotated, pod.delays));
        let on_node = flow.route.parts().filter(|it| it.owner == NODE);
        let spent: Duration = on_node.map(|it| flow.time(journey, it)).sum();
        (delay >= spent / 2 && !delay.is_zero()).then_some(delay)
    }));
    let longest = declared.iter().max()?;
    (leg.owner == NODE && declared.len() * 2 > flow.slow.len()).then(|| {
        let message = format!(
            "Pods took as long to {} as their manifest asks, up to {}: {blame}.",
            flow.verb(),
            rounded(*longest)
        );
        finding(Cause::SlowLeg, message, [])
    })
}

/// A step creates and deletes bare pods itself.
fn no_controller(flow: &Flow<'_, '_>, leg: &Leg, blame: &str) -> Option<Finding> {
    let bare = flow.slow.iter().filter(|it| Owner::of(it.workload).kind == "pod").count();
    (leg.is_first_part() && bare * 2 > flow.slow.len()).then(|| {
        let message = format!("The step's own calls queued for the API server: {blame}.");
        finding(Cause::SlowLeg, message, [])
    })
}

fn rate_limit(flow: &Flow<'_, '_>, leg: &Leg, blame: &str) -> Option<Finding> {
    let (limit, setting) = limit_of(flow, leg.owner?)?;
    // A client's burst allowance is spent by the time that its pods are slow.
    let mut ends = Vec::from_iter(flow.slow.iter().filter_map(|it| it.marks[leg.to]));
    ends.sort_unstable();
    let time = *ends.first()?..=*ends.last()?;
    let ends = Vec::from_iter(arrivals(flow, leg.to).into_iter().filter(|end| time.contains(end)));
    let rate = |ends: &[Moment]| {
        (ends.len() - 1) as f64 / ends[ends.len() - 1].since(ends[0]).as_secs_f64()
    };
    let quarters =
        Vec::from_iter(ends.chunks_exact((ends.len() / 4).max(MANY / 4)).take(4).map(rate));
    if quarters.len() < 4 || !quarters.iter().all(|rate| NEAR.contains(&(rate / limit))) {
        return None;
    }
    let (rate, digits) = (rate(&ends), usize::from(limit < 10.0));
    let message = format!(
        "Pods {} at {rate:.digits$} a second, {}'s rate limit: {blame}. {setting} sets the limit.",
        did(leg),
        owner(leg)
    );
    let quarters = Vec::from_iter(quarters.iter().map(|rate| format!("{rate:.1}"))).join(", ");
    let span = rounded(time.end().since(*time.start()));
    Some(finding(
        Cause::RateLimit,
        message,
        [format!(
            "The rate was flat for {span}, at {quarters} a second in its four quarters. The limit is {limit}."
        )],
    ))
}

/// A component's calls a second, and what sets them.
fn limit_of(flow: &Flow<'_, '_>, component: &str) -> Option<(f64, &'static str)> {
    let measured = flow.measured;
    let default = match component {
        CONTROLLER_MANAGER => 20.0,
        SCHEDULER => 50.0,
        _ => return None,
    };
    if let Some(config) = measured.scenario.cluster.get(component).and_then(|it| it.config.as_ref())
    {
        let is_stock = measured.history.header.profile == Profile::Stock;
        let limit = config["clientConnection"]["qps"].as_f64().or(is_stock.then_some(default))?;
        return Some((limit, "`clientConnection.qps` in its configuration"));
    }
    let flag = measured.flag(component, "kube-api-qps").and_then(|it| it.parse().ok());
    Some((flag.unwrap_or(default), "Its flag --kube-api-qps"))
}

fn bunches(flow: &Flow<'_, '_>, leg: &Leg, blame: &str) -> Option<Finding> {
    let (starts, ends) = (arrivals(flow, leg.from), arrivals(flow, leg.to));
    let entered = busiest(starts.iter().map(|&at| (at, at.plus(SECOND))));
    // What was seen in a gap may only look bunched.
    let left = busiest(ends.iter().map(|&at| (at, flow.measured.gaps.earliest(at).plus(SECOND))));
    if left < (entered * BUNCHED).max(MANY as u64) {
        return None;
    }
    let message = format!(
        "Pods {} in bunches, up to {left} in one second, though at most {entered} came to {} in one: {blame}.",
        did(leg),
        owner(leg)
    );
    let groups = ends.chunk_by(|a, b| b.since(*a) < SECOND).filter(|group| group.len() >= MANY);
    let lines = groups.take(5).map(|group| {
        let (first, last) = (group[0], group[group.len() - 1]);
        format!(
            "{} {} within {}, from {} on.",
            plural(group.len(), "pod"),
            did(leg),
            rounded(last.since(first)),
            rounded(first.since(Moment(0)))
        )
    });
    Some(finding(Cause::Bunching, message, lines))
}

fn slow_leg(flow: &Flow<'_, '_>, leg: &Leg, blame: &str) -> Finding {
    let mut message = format!(
        "Pods were slow to {}: {blame}, which is {}.",
        flow.verb(),
        whose_part(leg, &flow.slow)
    );
    let times = flow.sorted_times(&flow.all, leg);
    let [low, median, high] = [Statistic::P10, Statistic::P50, Statistic::P90]
        .map(|it| it.of(&times).unwrap_or_default());
    if times.len() >= MANY && high - low < median / 10 {
        message += &format!(
            " Nearly every pod spent the same {} there, so it is a fixed delay and not a queue.",
            rounded(median)
        );
    }
    finding(
        Cause::SlowLeg,
        message,
        [format!(
            "Over all pods, that leg has a p10 of {} and a p90 of {}.",
            rounded(low),
            rounded(high)
        )],
    )
}
