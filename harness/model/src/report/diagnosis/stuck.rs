//! Pods and objects that never finished, or that trail far behind the rest.

use std::time::Duration;

use super::{Flow, finding, whose_part};
use crate::{
    base::{plural, units::duration::rounded},
    judge::describe,
    measure::{Fate, Journey, Measurements, NEVER, Window},
    report::{Cause, Finding},
    scenario::Statistic,
};

/// A straggler takes this much longer than the scenario's delays, and ten times as long as most.
pub(super) const STRAGGLING: Duration = Duration::from_secs(5);
const MOST_NAMED: usize = 5;

pub(super) fn pods(flow: &Flow<'_, '_>) -> Vec<Finding> {
    let (measured, total) = (flow.measured, flow.route.total());
    // After an interrupt or lost events, a pod may only look stuck.
    let is_stuck = |it: &&Journey<'_>| {
        measured.fate(it, total) == Fate::Unfinished
            && !it.pod.is_some_and(|pod| measured.state.is_stranded(pod))
            && (it.overdue || flow.time(it, total) == NEVER)
            && measured.missing_pods(&(it.asked()..measured.end)).is_none()
    };
    let stuck = Vec::from_iter(flow.all.iter().copied().filter(is_stuck));
    let times = flow.sorted_times(&flow.all, total);
    let others = times
        .last()
        .map(|&most| format!("The {} that finished took at most {}.", times.len(), rounded(most)));
    let mut findings = Vec::new();
    for leg in flow.route.parts() {
        let here = Vec::from_iter(stuck.iter().copied().filter(|it| it.stopped_on() == Some(leg)));
        if here.is_empty() {
            continue;
        }
        let whose = match here.iter().all(|it| it.had_no_node.is_some()) && leg.name == "schedule" {
            true => "because no node could take them".to_owned(),
            false if here.iter().all(|it| it.obstacle.is_some()) => {
                "for the reason that their Events give".to_owned()
            }
            false => format!("which is {}", whose_part(leg, &here)),
        };
        let message = format!(
            "{} of {} got stuck {}, {whose}.",
            here.len(),
            plural(flow.all.len(), "pod"),
            leg.when
        );
        let named = here.iter().take(MOST_NAMED).map(|it| describe(it));
        findings.push(finding(Cause::Stuck, message, others.clone().into_iter().chain(named)));
    }
    let most = Statistic::P90.of(&times).unwrap_or_default();
    let mut tail =
        Vec::from_iter(flow.stragglers.iter().filter(|it| flow.time(it, total) > most * 10));
    tail.sort_by_key(|it| std::cmp::Reverse(flow.time(it, total)));
    findings.extend(tail.first().map(|slowest| {
        let message = format!(
            "A tail of {} took up to {} to {}, while 90% of {} took at most {}.",
            plural(tail.len(), "pod"),
            rounded(flow.time(slowest, total)),
            flow.verb(),
            times.len(),
            rounded(most)
        );
        finding(Cause::Stuck, message, tail.iter().take(MOST_NAMED).map(|it| describe(it)))
    }));
    findings
}

/// Objects that a step gave up on, though others of the step reached their state.
pub(super) fn objects(measured: &Measurements<'_>, window: &Window) -> Vec<Finding> {
    let steps = measured.ops.iter().filter(|run| window.time.contains(&run.start));
    let findings = steps.filter_map(|run| {
        let writes = run.writes()?;
        let all = &writes.by_object;
        let stuck = Vec::from_iter(
            all.iter().filter(|(_, write)| write.done.is_none()).map(|(name, _)| name),
        );
        let most = all.values().filter_map(|write| Some(write.done?.since(write.due))).max()?;
        let (end, step) = (run.end?, &run.op.label);
        // If the last to finish did so just before the end, the rest were only slow.
        let has_stood_still = all
            .values()
            .filter_map(|it| it.done)
            .all(|done| end.since(done) > done.since(run.start));
        if stuck.is_empty()
            || !has_stood_still
            || measured.missing_pods(&(run.start..end)).is_some()
        {
            return None;
        }
        let message = format!(
            "{} of {} got stuck in `{step}`. The others took at most {}.",
            stuck.len(),
            plural(all.len(), "object"),
            rounded(most)
        );
        let shown = |name: &String| {
            format!(
                "{name}: {}",
                writes.latest.get(name).map_or("it was never seen", |it| &it.shown)
            )
        };
        Some(finding(Cause::Stuck, message, stuck.into_iter().take(MOST_NAMED).map(shown)))
    });
    findings.collect()
}
