//! Signs that the machine or the API server had no room left.

use std::{cmp::Reverse, ops::Range, time::Duration};

use super::{Flow, finding, percent};
use crate::{
    base::{plural, units::duration::rounded},
    history::{MachineSample, Moment},
    measure::{Measurements, Window, usage_by_process},
    report::{Cause, Finding},
};

const FULL: f64 = 0.9;
/// A shorter time has too few samples.
const SHORTEST: Duration = Duration::from_secs(2);
/// A client that retries hides a few refusals.
const FEWEST_REFUSALS: u64 = 5;

/// Looks only at the time in which slow pods were waiting.
pub(super) fn saturation(measured: &Measurements<'_>, flows: &[Flow<'_, '_>]) -> Option<Finding> {
    let slow = || flows.iter().flat_map(|flow| &flow.slow);
    let from = slow().map(|it| it.asked()).min()?;
    let to = slow().filter_map(|it| it.marks[it.route.total().to]).max()?;
    let middle = |time: &Range<Moment>| time.start.plus(time.end.since(time.start) / 2);
    let samples = Vec::from_iter(
        measured.machine().filter(|(time, _)| (from..to).contains(&middle(time))).map(|(_, it)| it),
    );
    let seconds = |of: fn(&MachineSample) -> u64| {
        samples.iter().map(|it| of(it) as f64).sum::<f64>() / 1000.0
    };
    let (wall, busy, idle) =
        (seconds(|it| it.millis), seconds(|it| it.busy_millis), seconds(|it| it.idle_millis));
    let mut users = Vec::from_iter(
        usage_by_process(samples.iter().copied()).into_iter().map(|it| (it.name, it.cpu_seconds)),
    );
    let (known, cores) = (users.iter().map(|it| it.1).sum::<f64>(), measured.history.header.cores);
    // Under a quota, our processes are held back on a machine that looks idle.
    let (of_machine, of_quota) = (busy / (busy + idle), known / (wall * cores as f64));
    if wall < SHORTEST.as_secs_f64() || of_machine.max(of_quota) < FULL {
        return None;
    }
    if of_machine >= FULL && busy > known {
        users.push(("other processes".to_owned(), busy - known));
        users.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
    let all: f64 = users.iter().map(|it| it.1).sum();
    let (greediest, used) = users.first()?;
    let message = format!(
        "The machine was saturated while pods were slow: its {} {} {} busy for {}, and {greediest} used {} of that.",
        plural(cores, "core"),
        if cores == 1 { "was" } else { "were" },
        percent(of_machine.max(of_quota).min(1.0)),
        rounded(Duration::from_secs_f64(wall)),
        percent(used / all)
    );
    let shares = Vec::from_iter(users.iter().map(|(name, used)| format!("{name} {used:.1}s")));
    Some(finding(
        Cause::Saturation,
        message,
        flows.iter().filter_map(Flow::basis).chain([format!("CPU time: {}.", shares.join(", "))]),
    ))
}

pub(super) fn overload(measured: &Measurements<'_>, window: &Window) -> Option<Finding> {
    let mut calls = Vec::from_iter(measured.turned_away(window));
    let total: u64 = calls.iter().map(|it| it.1).sum();
    if total < FEWEST_REFUSALS {
        return None;
    }
    calls.sort_by_key(|it| Reverse(it.1));
    let message = format!(
        "The API server turned {} away with 429, for lack of room. Its flags --max-requests-inflight and --max-mutating-requests-inflight set the room, and priority and fairness shares it out.",
        plural(total, "call")
    );
    let calls = calls.into_iter().take(5).map(|(call, count)| format!("{count} × {call}"));
    let clients = measured.clients(window).into_iter().filter(|it| it.throttled > 0);
    Some(finding(
        Cause::Overload,
        message,
        calls.chain(
            clients
                .map(|it| format!("{} got {} of 429", it.client, plural(it.throttled, "answer"))),
        ),
    ))
}
