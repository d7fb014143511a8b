//! Checks on how long objects of any kind took.

use std::{cmp::Reverse, time::Duration};

use super::{Check, samples};
use crate::{
    base::{plural, units::duration::rounded},
    history::{Moment, PendingWrite, PendingWrites},
    measure::{Measurements, OpRun, Sample, Wait, Waits, Window},
    scenario::{Expectation, Filter, Owner, Statistic},
};

pub(super) const STALE: &str = "a status from before the change cannot answer it: have the \
    controller write `observedGeneration`, or wait for a field that the change affects";

/// One write of a step, and how long its object took.
struct Timed<'m> {
    run: &'m OpRun<'m>,
    writes: &'m PendingWrites,
    object: &'m str,
    write: &'m PendingWrite,
}

fn timed<'m>(
    measured: &'m Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
) -> Vec<(Sample, Timed<'m>)> {
    let (filter, mut samples) = (Filter::of(expectation, measured.scenario), Vec::new());
    for run in measured.ops.iter().filter(|run| window.time.contains(&run.start)) {
        let Some(writes) = run.writes() else { continue };
        let is_chosen = |object: &str| {
            let Owner { namespace, kind, .. } = Owner::of(object);
            // One that was never seen can have any labels.
            let is_taken =
                writes.latest.get(object).map_or(filter.takes_namespace(namespace), |it| {
                    filter.takes(namespace, &it.labels)
                });
            is_taken
                && expectation.kind.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(kind))
        };
        let all =
            writes.earlier.iter().map(|(object, write)| (object, write)).chain(&writes.by_object);
        for (object, write) in all.filter(|(object, write)| write.is_awaited && is_chosen(object)) {
            let sample = match write.done {
                Some(done) => measured.gaps.time(write.due, done, true),
                None if writes.is_stale(object) => measured.unfinished(write.due, Some(write.due)),
                // Nobody looked at it after its step.
                None => measured.unfinished(write.due, run.end),
            };
            samples.push((sample, Timed { run, writes, object, write }));
        }
    }
    samples
}

pub(super) fn waits(measured: &Measurements<'_>, expectation: &Expectation) -> Waits {
    let all = timed(measured, expectation, &measured.window(None)).into_iter();
    Waits::new(
        "object",
        all.map(|(sample, it)| Wait { asked: it.run.start, from: it.write.due, sample }),
    )
}

pub(super) fn latency(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    bar: (Statistic, Duration),
) -> Check {
    let samples = timed(measured, expectation, window);
    let is_stale =
        samples.iter().any(|(_, it)| it.write.done.is_none() && it.writes.is_stale(it.object));
    let mut steps = measured
        .ops
        .iter()
        .filter(|run| window.time.contains(&run.start))
        .filter_map(OpRun::writes);
    let is_short = steps.any(|writes| !writes.is_under_way && !writes.by_object.is_empty());
    let mut counted = plural(samples.len(), "object");
    if expectation.kind.is_some() && samples.is_empty() {
        counted += " of that kind (spell it as a manifest's `kind` does)";
    }
    samples::judge(expectation, samples, bar, &counted, |(_, it)| {
        describe(it.writes, it.object, it.write)
    })
    .doubted(is_stale.then_some(STALE))
    .doubted(is_short.then_some("a step ended before it had made all its requests"))
    .doubted(measured.missing_pods(&window.time))
}

fn describe(writes: &PendingWrites, object: &str, write: &PendingWrite) -> String {
    match (write.done, writes.latest.get(object)) {
        (Some(done), _) => format!("{object}: {}", rounded(done.since(write.due))),
        (None, Some(latest)) => format!("{object}: never; {}", latest.shown),
        (None, None) => format!("{object}: never seen"),
    }
}

/// The objects of a step that were not in their state by `deadline`, the worst first.
pub(super) fn late(writes: &PendingWrites, deadline: Moment) -> Vec<String> {
    if writes.by_object.is_empty() {
        let amiss = writes.latest.values().filter(|it| !it.is_met && !it.is_gone);
        return amiss.map(|it| format!("{}: {}", it.object, it.shown)).collect();
    }
    let mut late = Vec::from_iter(
        writes.by_object.iter().filter(|(_, it)| it.done.is_none_or(|done| done > deadline)),
    );
    late.sort_by_key(|(_, write)| {
        Reverse(write.done.map_or(Duration::MAX, |done| done.since(write.due)))
    });
    late.into_iter().map(|(object, write)| describe(writes, object, write)).collect()
}

/// How many objects a step had, and how many of them were in their state at its end.
pub(super) fn counts(writes: &PendingWrites) -> (usize, usize) {
    let present = || writes.latest.values().filter(|it| !it.is_gone);
    match writes.by_object.len() {
        0 => (present().count(), present().filter(|it| it.is_met && !it.is_stale).count()),
        all => (all, writes.by_object.values().filter(|it| it.done.is_some()).count()),
    }
}
