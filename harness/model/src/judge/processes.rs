//! Checks on the processes under test: that they live, and what they use.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{Check, beside};
use crate::{
    base::{Verdict, plural, unknown_name},
    history::{Event, Usage},
    measure::{Measurements, Window},
    scenario::Expectation,
};

/// The events about each of the scenario's processes.
fn by_process<'h>(measured: &Measurements<'h>) -> BTreeMap<&'h String, Vec<&'h Event>> {
    let mut all =
        BTreeMap::from_iter(measured.scenario.processes.keys().map(|name| (name, Vec::new())));
    for event in measured.events() {
        if let Event::ProcessStarted { name }
        | Event::ProcessDied { name, .. }
        | Event::ProcessFailed { name, .. }
        | Event::ProcessRestarting { name, .. }
        | Event::ProcessUntouched { name, .. }
        | Event::ProcessStopped { name, .. }
        | Event::ProcessUsed { name, .. } = event
        {
            all.entry(name).and_modify(|events| events.push(event));
        }
    }
    all
}

/// One check for each process. They are always on.
pub(super) fn alive(measured: &Measurements<'_>) -> Vec<Check> {
    by_process(measured)
        .into_iter()
        .map(|(name, events)| keeps_running(measured, name, events))
        .collect()
}

fn keeps_running(measured: &Measurements<'_>, process: &str, events: Vec<&Event>) -> Check {
    let title = format!("{process} keeps running");
    let is_stand_in = measured.scenario.processes[process].is_stand_in();
    let (mut starts, note) = (0, if is_stand_in { "; it is kubegale's stand-in" } else { "" });
    let (mut endings, mut causes, mut doubt) = (BTreeSet::new(), BTreeSet::new(), None);
    for event in events {
        match event {
            Event::ProcessStarted { .. } => starts += 1,
            Event::ProcessDied { status, last_lines, .. } => {
                let check = Check::new(
                    title,
                    Verdict::Fail,
                    format!("it ended by itself ({status}){note}"),
                );
                return Check { evidence: last_lines.clone(), ..check };
            }
            Event::ProcessFailed { reason, last_lines, .. } => {
                return Check {
                    evidence: last_lines.clone(),
                    ..Check::new(title, Verdict::Fail, reason)
                };
            }
            Event::ProcessRestarting { cause, .. } => _ = causes.insert(cause.as_str()),
            Event::ProcessUntouched { reason, .. } => doubt = Some(reason.as_str()),
            Event::ProcessStopped { status, has_failed, last_lines, .. } => {
                if *has_failed {
                    let check =
                        Check::new(title, Verdict::Fail, format!("after SIGTERM, {status}{note}"));
                    return Check { evidence: last_lines.clone(), ..check };
                }
                endings.insert(status.as_str());
            }
            _ => {}
        }
    }
    let mut message = plural(starts, "start");
    if !endings.is_empty() {
        message += &format!("; after SIGTERM, {}", Vec::from_iter(endings).join(", and "));
    }
    message.extend(causes.iter().map(|it| format!("; it was started again when {it}")));
    match starts {
        0 => never_started(measured, process, title),
        _ => Check::new(title, Verdict::Pass, message + note)
            .doubted(doubt.or(measured.history.cut_short.as_ref().map(|_| "the run ended early"))),
    }
}

fn never_started(measured: &Measurements<'_>, process: &str, title: String) -> Check {
    let Some(replaced) = measured.scenario.processes[process].workload() else {
        return Check::inconclusive(title, "it was never started");
    };
    let (mut workloads, mut obstacles) = (BTreeSet::new(), BTreeSet::new());
    for event in measured.events() {
        match event {
            Event::SpecSeen { workload, .. } => _ = workloads.insert(workload.as_str()),
            Event::Obstacle { workload, message, .. } if *workload == replaced => {
                _ = obstacles.insert(message.clone())
            }
            _ => {}
        }
    }
    let cause = match workloads.contains(replaced.as_str()) {
        true => {
            format!("{replaced} had no pod that was bound to a node and had all that it mounts")
        }
        false => format!("`replaces` has an {}", unknown_name("workload", &replaced, workloads)),
    };
    Check::inconclusive(title, format!("it was never started: {cause}"))
        .quoting(obstacles.into_iter())
}

pub(super) fn cpu_time(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
) -> Check {
    let total = |readings: &[Usage]| {
        let nanos = |millis: fn(&Usage) -> u64| {
            readings
                .iter()
                .map(|it| millis(it).saturating_mul(1_000_000))
                .fold(0, u64::saturating_add)
        };
        [nanos(|it| it.cpu_millis), nanos(|it| it.cpu_millis.saturating_add(it.unseen_cpu_millis))]
    };
    let show = |nanos| beside(Duration::from_nanos(nanos), expectation.that.time());
    greediest(measured, expectation, window, total, show, 1e9)
}

pub(super) fn peak_memory(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
) -> Check {
    let total =
        |readings: &[Usage]| [readings.iter().map(|it| it.peak_bytes).max().unwrap_or(0); 2];
    let show = |bytes| format!("{:.2}Mi", bytes as f64 / f64::from(1 << 20));
    greediest(measured, expectation, window, total, show, 1.0)
}

/// Each process is judged on its own, and the greediest is shown. `total` gives what was seen and the
/// most that it can have been. `per_unit` of a total make one of the report's unit.
fn greediest(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    total: impl Fn(&[Usage]) -> [u64; 2],
    show: impl Fn(u64) -> String,
    per_unit: f64,
) -> Check {
    let mut doubt = measured.is_cut_short(&window.time).then(|| "the run ended early".to_owned());
    let mut totals = Vec::new();
    for (process, events) in by_process(measured) {
        if expectation.component.as_ref().is_some_and(|only| only != process) {
            continue;
        }
        let readings = events.into_iter().filter_map(|event| match event {
            Event::ProcessUsed { period, usage, .. } if window.covers(*period) => Some(*usage),
            _ => None,
        });
        match readings.collect::<Option<Vec<Usage>>>() {
            None => doubt = Some(format!("the usage of {process} could not be read")),
            Some(readings) if readings.is_empty() => doubt = Some(format!("{process} did not run")),
            Some(readings) => totals.push((total(&readings), process)),
        }
    }
    let highest = totals.iter().map(|&([_, most], process)| (most, process)).max();
    let Some((([total, _], process), (most, unsure))) = totals.into_iter().max().zip(highest)
    else {
        return Check::inconclusive(expectation, doubt.unwrap_or_default());
    };
    let that = &expectation.that;
    let mut message = format!("{} ({process}), limit {}", show(total), that.limit_text());
    let verdict = that.comparison.judge(total, most, that.limit);
    if verdict == Verdict::Inconclusive {
        message += &format!(
            "; but {unsure} did not wait for some of its children, and so may have used {}",
            show(most)
        );
    }
    let check = Check::new(expectation, verdict, message);
    Check {
        value: Some(total as f64 / per_unit),
        limit: Some(that.limit as f64 / per_unit),
        ..check
    }
    .doubted(doubt.as_deref())
}
