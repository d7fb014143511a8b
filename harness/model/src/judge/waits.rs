//! The check on one operation that waits: its time to converge, to drain, or for an HPA to settle.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{Check, beside, objects, pods::describe, seconds, uncertainty};
use crate::{
    base::{
        Verdict, plural,
        units::duration::{Exact, rounded},
    },
    history::{CommandOutcome, Counts, Event, Moment, PodState, Progress},
    measure::{Journey, Measurements, NEVER, OpRun},
    plan::{Target, WaitCondition},
    scenario::{Comparison, legs::Route},
};

pub(super) fn check(
    measured: &Measurements<'_>,
    name: String,
    run: &OpRun<'_>,
    progress: &Progress,
) -> Check {
    let mut check = match progress.target.condition {
        WaitCondition::Exited => command(measured, name, run, progress),
        WaitCondition::Answered => refusals(measured, name, run, progress),
        WaitCondition::Ready(..)
        | WaitCondition::Scaled(..)
        | WaitCondition::Rested(_)
        | WaitCondition::Nodes(..)
        | WaitCondition::Empty(_)
        | WaitCondition::Renewed(_)
        | WaitCondition::Written
        | WaitCondition::Watched(_) => convergence(measured, name, run, progress),
    };
    if progress.is_cut_short {
        check.message += "; the phase's end cut it short";
    }
    if let Some((count, refusal)) = &progress.retries {
        check.message +=
            &format!("; {} retried, the last after: {refusal}", plural(*count, "call"));
    }
    Check { limit: progress.target.within.and_then(seconds), ..check }
}

fn command(
    measured: &Measurements<'_>,
    name: String,
    run: &OpRun<'_>,
    progress: &Progress,
) -> Check {
    let Some(CommandOutcome { status, is_success, log, last_lines }) = &progress.command else {
        return timed_out(measured, name, run, progress);
    };
    let waited = run.reached.or(run.end).unwrap_or(measured.end).since(run.start);
    let mut check = match (status, run.reached) {
        (Some(status), Some(ended)) if *is_success => {
            timed(measured, name, &progress.target, run, ended, status)
        }
        (Some(status), _) => Check::new(
            name,
            Verdict::Fail,
            format!("it failed after {} ({status})", rounded(waited)),
        ),
        (None, _) if progress.is_cut_short => {
            Check::new(name, Verdict::Pass, format!("it ran for {}", rounded(waited)))
        }
        (None, _) => timed_out(measured, name, run, progress),
    };
    if check.verdict != Verdict::Pass {
        check.message += &format!("; its output is in {log}");
        check.evidence.clone_from(last_lines);
    }
    check
}

fn refusals(
    measured: &Measurements<'_>,
    name: String,
    run: &OpRun<'_>,
    progress: &Progress,
) -> Check {
    let writes = &progress.writes;
    let answered = writes.by_object.iter().filter(|(_, write)| write.done.is_some());
    let wrong =
        Vec::from_iter(answered.filter_map(|(object, _)| match writes.refusals.get(object) {
            Some((_, true)) => None,
            Some((message, false)) => {
                Some(format!("{object} was refused for another reason: {message}"))
            }
            None => Some(format!("{object} was accepted")),
        }));
    let count = writes.by_object.len();
    let check = match run.reached {
        _ if !wrong.is_empty() => Check::new(
            name,
            Verdict::Fail,
            format!("{} of {} did not get that refusal", wrong.len(), plural(count, "write")),
        ),
        Some(answered) => timed(
            measured,
            name,
            &progress.target,
            run,
            answered,
            &format!("{} refused", plural(count, "write")),
        ),
        None if progress.wrote_nothing() => {
            Check::new(name, Verdict::Fail, "there is no such object")
        }
        None => timed_out(measured, name, run, progress),
    };
    Check { samples: Some(count as u64), ..check }.quoting(wrong.into_iter())
}

fn convergence(
    measured: &Measurements<'_>,
    name: String,
    run: &OpRun<'_>,
    progress: &Progress,
) -> Check {
    let Progress { target, writes, .. } = progress;
    let end = run.end.unwrap_or(measured.end);
    let during = run.start..end.plus(Duration::from_nanos(1));
    let routes = if target.workload().is_some() { &Route::ALL[..] } else { &[] };
    let journeys: Vec<&Journey<'_>> = routes
        .iter()
        .copied()
        .flat_map(|route| measured.journeys_in(route, &during))
        .filter(|journey| Some(journey.workload) == target.workload())
        .collect();
    // To settle is to arrive for the last time; to converge is to arrive for the first.
    let arrived = match target.rest {
        Some(_) => run.is_there_at_end.then_some(run.counts.since),
        None => run.reached,
    };
    let is_on_objects =
        matches!(target.condition, WaitCondition::Written | WaitCondition::Watched(_));
    let (count, noun) = match is_on_objects {
        true => (objects::counts(writes).0, "object"),
        false if matches!(target.condition, WaitCondition::Nodes(..)) => (run.nodes.0, "node"),
        false
            if matches!(target.condition, WaitCondition::Ready(..) | WaitCondition::Rested(_)) =>
        {
            (run.counts.ready as usize, "pod")
        }
        false => (journeys.len() + run.to_evict, "pod"),
    };
    let mut check = match arrived {
        Some(arrived) => timed(measured, name, target, run, arrived, &plural(count, noun)),
        None if progress.wrote_nothing() => {
            Check::new(name, Verdict::Fail, "there is no such object")
        }
        None => timed_out(measured, name, run, progress),
    };
    if let Some(hold) = target.rest {
        let rested = arrived.is_none() || run.counts.has_rested(hold, end);
        check.value = check.value.filter(|_| rested);
        check = check.doubted(
            (!rested).then_some("the HPA was not seen to read samples and leave it there"),
        );
    }
    if target.rest.is_some() {
        check.message += match &run.hpa {
            Some(hpa) if hpa.is_failing => "; the HPA cannot compute one of its metrics",
            Some(hpa) if hpa.is_held_back => {
                "; a window or a policy holds the HPA back from another count"
            }
            None if run.end.is_some()
                && check.verdict != Verdict::Pass
                && run.counts.hpa_reads == 0 =>
            {
                "; no HPA was seen"
            }
            _ => "",
        };
    }
    if let Some((stay, arrived)) = target.hold.zip(arrived) {
        // In the background, a hold lasts only as long as the phase.
        let due =
            if progress.is_cut_short { arrived.plus(stay).min(end) } else { arrived.plus(stay) };
        check = stayed(check, run, due, arrived, end);
    }
    let wrong_choice = other_count_chosen(target, run);
    if check.verdict != Verdict::Pass {
        let fault_of_metrics = target.rest.and_then(|_| missing_samples(measured, target, &during));
        let finished_all =
            arrived.is_some() && journeys.iter().all(|journey| journey.is_finished());
        let cause = run
            .hopeless
            .clone()
            .or(fault_of_metrics)
            .or(wrong_choice.clone())
            .or_else(|| slowest_leg(&journeys).filter(|_| finished_all));
        check.message.extend(cause.map(|cause| format!("; {cause}")));
    }
    let deadline = target.within.map_or(end, |within| run.start.plus(within));
    let late = |journey: &&Journey<'_>| {
        let done = journey.marks[journey.route.total().to];
        !measured.stops_as_declared(journey, journey.route.total())
            && journey.withdrawn.is_none_or(|at| at > deadline)
            && done.is_none_or(|done| done > deadline)
    };
    let mut late: Vec<&Journey<'_>> = journeys.iter().copied().filter(late).collect();
    late.retain(|journey| wrong_choice.is_none() || !journey.is_finished());
    late.sort_by_key(|j| {
        (Reverse(j.marks[j.route.total().to].unwrap_or(Moment(u64::MAX))), j.pod.is_none())
    });
    let is_short = run.counts.ready + run.counts.never_ready < run.counts.replicas;
    let mut evidence: Vec<String> = late.into_iter().map(describe).collect();
    evidence.extend(objects::late(writes, deadline).into_iter().filter(|_| run.left.is_none()));
    if arrived.is_none() {
        evidence.extend(obstacles(measured, target, &during));
    }
    if arrived.is_none() && is_short {
        evidence.extend(stranded(measured, target));
    }
    evidence.extend(not_evicted(run));
    Check { samples: Some(count as u64), ..check }
        .doubted(measured.missing_pods(&(run.start..end)))
        .quoting(evidence.into_iter())
}

/// Fails `check` if the target, reached at `arrived`, was left before `due`.
fn stayed(check: Check, run: &OpRun<'_>, due: Moment, arrived: Moment, end: Moment) -> Check {
    match &run.left {
        Some((left, cause)) if *left < due => Check {
            verdict: Verdict::Fail,
            message: format!(
                "{}; but it held for only {}",
                check.message,
                rounded(left.since(arrived))
            ),
            evidence: Vec::from_iter(cause.clone()),
            ..check
        },
        _ => check.doubted((end < due).then_some("the step ended before the hold was over")),
    }
}

/// Says so if an HPA ended at another count than the one to settle at.
fn other_count_chosen(target: &Target, run: &OpRun<'_>) -> Option<String> {
    let (WaitCondition::Ready(_, expected), Some(_)) = (&target.condition, target.rest) else {
        return None;
    };
    let chosen = run.counts.wanted.filter(|chosen| chosen != expected)?;
    Some(format!("the HPA chose {chosen}, not {expected}"))
}

/// What kept pods from coming while a step waited for objects, once for each workload.
fn obstacles(
    measured: &Measurements<'_>,
    target: &Target,
    during: &std::ops::Range<Moment>,
) -> impl Iterator<Item = String> {
    let journeys = measured.journeys_in(Route::Startup, during);
    let hindered = journeys.filter(|it| it.obstacle.is_some() && target.workload().is_none());
    BTreeMap::from_iter(hindered.map(|it| (it.workload, it)))
        .into_values()
        .map(describe)
        .collect::<Vec<_>>()
        .into_iter()
}

/// Names the workload's replicas that were still on failed nodes when the run ended.
fn stranded(measured: &Measurements<'_>, target: &Target) -> impl Iterator<Item = String> {
    let pods = measured.state.pods().filter(|pod| Some(pod.workload.as_str()) == target.workload());
    let pods = pods.filter(|pod| pod.is_replica() && measured.state.is_stranded(pod));
    let lines = pods.map(|pod| {
        format!("{} on {}: its node has failed", pod.key(), pod.node.as_deref().unwrap_or_default())
    });
    BTreeSet::from_iter(lines).into_iter()
}

/// Names the pods that a drain left behind.
fn not_evicted(run: &OpRun<'_>) -> Vec<String> {
    let fate =
        |pod: &PodState| if pod.deleting { "is still terminating" } else { "was not evicted" };
    let line = |pod: &PodState| {
        format!("{} on {}: {}", pod.key(), pod.node.as_deref().unwrap_or_default(), fate(pod))
    };
    run.not_evicted.iter().map(line).collect()
}

fn timed(
    measured: &Measurements<'_>,
    name: String,
    target: &Target,
    run: &OpRun<'_>,
    arrived: Moment,
    counted: &str,
) -> Check {
    let time = measured.gaps.time(run.start, arrived, true);
    let verdict = Comparison::AtMost.judge(time.best, time.worst, target.within.unwrap_or(NEVER));
    let value = match target.within {
        Some(within) => format!("{}, limit <= {}", beside(time.seen, within), Exact(within)),
        None => rounded(time.seen),
    };
    let mut message = format!("{value}, {counted}");
    if run.counts.never_ready > 0 {
        let may_pend = target.workload().is_some_and(|it| measured.scenario.lets_stay_pending(it));
        let excuse = if may_pend { "that may stay pending" } else { "declared never ready" };
        message += &format!(", {} {excuse}", run.counts.never_ready);
    }
    let check = Check::new(name, verdict, message);
    Check { value: seconds(time.seen), ..check }
        .doubted((verdict == Verdict::Inconclusive).then(|| uncertainty(time)).as_deref())
}

fn timed_out(
    measured: &Measurements<'_>,
    name: String,
    run: &OpRun<'_>,
    progress: &Progress,
) -> Check {
    let Progress { target, writes, .. } = progress;
    let waited = measured.gaps.time(run.start, run.end.unwrap_or(measured.end), true);
    let Counts { wanted, replicas, ready, terminating, .. } = run.counts;
    let state = match (&target.condition, objects::counts(writes)) {
        (WaitCondition::Empty(_), _) => "pods left on the nodes".to_owned(),
        (WaitCondition::Exited, _) => "the command still running".to_owned(),
        (WaitCondition::Answered, (all, met)) => {
            format!("{met} of {} answered", plural(all, "write"))
        }
        (WaitCondition::Nodes(..), _) => {
            format!("{}, {} Ready", plural(run.nodes.0, "node"), run.nodes.1)
        }
        (WaitCondition::Watched(0), (all, _)) => format!("{} left", plural(all, "object")),
        (WaitCondition::Written | WaitCondition::Watched(_), (0, _)) => "no such object".to_owned(),
        (WaitCondition::Written | WaitCondition::Watched(_), (all, met)) => {
            format!("{met} of {} done", plural(all, "object"))
        }
        _ if wanted.is_none() && replicas + terminating == 0 => "no such workload".to_owned(),
        _ => format!(
            "{} wanted, {replicas} present, {ready} Ready, {terminating} terminating",
            wanted.map_or("no number".to_owned(), |wanted| wanted.to_string())
        ),
    };
    if writes.are_only_stale() {
        let message = format!("gave up after {} with {state}", rounded(waited.seen));
        return Check::inconclusive(name, message).doubted(Some(objects::STALE));
    }
    let (failed, ending) = match run.end {
        // With no limit of its own, a step fails if the time-out was mostly not our doing.
        Some(_) => (
            run.hopeless.is_some()
                || waited.best >= target.within.unwrap_or(NEVER).min(waited.seen / 2),
            "gave up",
        ),
        None => (target.within.is_some_and(|within| waited.best > within), "the run ended"),
    };
    let verdict = if failed { Verdict::Fail } else { Verdict::Inconclusive };
    let lag = (run.end.is_some() && !failed).then(|| uncertainty(waited));
    Check::new(name, verdict, format!("{ending} after {} with {state}", rounded(waited.seen)))
        .doubted(lag.as_deref())
}

/// Says which leg took the most of these pods' time.
fn slowest_leg(journeys: &[&Journey<'_>]) -> Option<String> {
    let legs = [Route::Startup, Route::Deletion].into_iter().flat_map(Route::parts);
    let times: Vec<_> = legs
        .map(|leg| {
            let on_route = journeys.iter().filter(|journey| journey.route == leg.route());
            let times = on_route.filter_map(|journey| journey.time_on(leg));
            (times.sum::<Duration>(), leg)
        })
        .collect();
    let all: Duration = times.iter().map(|(time, _)| *time).sum();
    let (time, leg) = times.into_iter().max_by_key(|(time, _)| *time).filter(|_| !all.is_zero())?;
    let share = (time.div_duration_f64(all) * 100.0).floor();
    Some(format!("{share}% of the pods' time passed {} ({})", leg.when, leg.owner?))
}

fn missing_samples(
    measured: &Measurements<'_>,
    target: &Target,
    during: &std::ops::Range<Moment>,
) -> Option<String> {
    let records = measured.history.records.iter().filter(|record| during.contains(&record.at));
    let reads: Vec<usize> = records
        .filter_map(|record| match &record.event {
            Event::HpaRead(served) if Some(served.workload.as_str()) == target.workload() => {
                Some(served.samples.len())
            }
            _ => None,
        })
        .collect();
    match reads.len() {
        0 => Some("the HPA never asked for metrics".to_owned()),
        count if reads.iter().all(|&samples| samples == 0) => {
            Some(format!("the HPA got no sample in {} of the metrics API", plural(count, "read")))
        }
        _ => None,
    }
}
