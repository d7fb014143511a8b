//! Checks on what an HPA did. Each HPA is judged on its own, and the worst is shown.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    time::Duration,
};

use super::{Check, Count, beside, seconds, uncertainty};
use crate::{
    base::{Verdict, units::duration::rounded},
    history::{Event, Moment, Subject},
    measure::{
        Measurements, NEVER, OpRun, Window,
        hpa::{Course, Decision, decisions},
    },
    plan::Effect,
    scenario::{Expectation, HpaMeasure},
};

pub(super) fn check(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    measure: HpaMeasure,
) -> Check {
    if measured.watched_since(Subject::Autoscalers).is_none() {
        return Check::inconclusive(expectation, "HPAs were not watched");
    }
    let time = measured.in_phases(window);
    let time = time.start..time.end.min(measured.end).max(time.start);
    let mut courses = Course::all(measured);
    courses.retain(|course| {
        expectation.workload.as_deref().is_none_or(|name| name == course.workload)
            && (course.state_at(time.start).or(course.state_at(time.end)).is_some()
                || course.reads.iter().any(|read| time.contains(&read.0)))
    });
    let checks = courses.iter().map(|course| {
        let check = check_one(measured, expectation, measure, course, &time)
            .doubted(measured.missing_pods(&window.time))
            .doubted(blindness(course, &time).as_deref());
        if courses.len() > 1 {
            Check { message: format!("{}: {}", course.workload, check.message), ..check }
        } else {
            check
        }
    });
    let worst = checks.max_by(|a, b| {
        a.verdict.cmp(&b.verdict).then(a.value.unwrap_or(0.0).total_cmp(&b.value.unwrap_or(0.0)))
    });
    worst.unwrap_or_else(|| Check::inconclusive(expectation, "no such HPA was seen"))
}

/// An HPA that does nothing makes no mistake, and that must not pass.
fn blindness(course: &Course<'_>, time: &Range<Moment>) -> Option<String> {
    let silence = course.longest_silence(time.clone());
    if course.rescales.is_empty() {
        Some("its target was not seen, or is neither a Deployment nor a StatefulSet".to_owned())
    } else if !course
        .reads
        .iter()
        .any(|(at, served)| time.contains(at) && !served.samples.is_empty())
    {
        Some("the HPA got no sample".to_owned())
    } else if course.last_state_by(time.end).is_some_and(|hpa| hpa.is_failing) {
        Some("the HPA could not compute one of its metrics".to_owned())
    } else {
        (silence > course.settings.period * 5 + Duration::from_secs(5))
            .then(|| format!("the HPA read nothing for {}", rounded(silence)))
    }
}

fn check_one(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    measure: HpaMeasure,
    course: &Course<'_>,
    time: &Range<Moment>,
) -> Check {
    let rescales = course.rescales_in(time.clone());
    let counts = Vec::from_iter(
        [course.replicas_at(time.start)].into_iter().chain(rescales.iter().map(|it| it.to)),
    );
    let path = || [super::found::path(counts.iter().map(u32::to_string))].into_iter();
    let limit = expectation.that.limit;
    match measure {
        HpaMeasure::SettlingTime => {
            settling(measured, expectation, course, time, expectation.that.time()).quoting(path())
        }
        HpaMeasure::WrongDecisions => wrong_decisions(measured, expectation, course, time, limit),
        HpaMeasure::Reversals => {
            let ups =
                Vec::from_iter(rescales.iter().filter(|it| it.is_by_hpa).map(|it| it.to > it.from));
            let turns = ups.windows(2).filter(|pair| pair[0] != pair[1]).count();
            Count::of(turns, "reversal")
                .among(ups.len(), "change")
                .judge(expectation, limit, None)
                .quoting(path())
        }
        HpaMeasure::Overshoot => {
            // From where a step last set the count, which is not the HPA's doing.
            let own = &counts
                [rescales.iter().rposition(|it| !it.is_by_hpa).map_or(0, |index| index + 1)..];
            let (first, last) = (own[0], own[own.len() - 1]);
            let beyond = own.iter().filter(|&&count| {
                (count > last && first <= last) || (count < last && first >= last)
            });
            let check =
                Count::of(beyond.map(|count| count.abs_diff(last)).max().unwrap_or(0), "replica")
                    .judge(expectation, limit, None);
            // Until it rests, nobody knows what it is beyond.
            match unrest(measured, course, time) {
                Some(reason) => Check::inconclusive(expectation, reason),
                None => check,
            }
            .quoting(path())
        }
        HpaMeasure::TerminatingSamples => {
            let (samples, reads) = terminating_samples(measured, course, time);
            Count::of(samples, "sample").among(reads, "read").judge(expectation, limit, None)
        }
    }
}

/// The later of the start of `time` and the end of the last `load` step on the workload in it.
fn disturbed(measured: &Measurements<'_>, workload: &str, time: &Range<Moment>) -> Moment {
    let is_load = |run: &&OpRun<'_>| matches!(run.effect(), Some(Effect::Loaded { workload: it }) if it == workload);
    let ends = measured.ops.iter().filter(is_load).filter_map(|run| run.end);
    ends.filter(|end| time.contains(end)).max().unwrap_or(time.start)
}

/// Why the HPA may not have finished by the end of `time`.
fn unrest(
    measured: &Measurements<'_>,
    course: &Course<'_>,
    time: &Range<Moment>,
) -> Option<&'static str> {
    let last_change = course.rescales_in(time.clone()).last().map_or(time.start, |it| it.at);
    let since = disturbed(measured, course.workload, time).max(last_change);
    let mut reads = course.reads.iter().filter(|(at, served)| {
        time.contains(at) && !served.samples.is_empty() && at.minus(served.age()) >= since
    });
    // The second sync proves that the first changed nothing.
    let has_rested = reads.next().is_some_and(|first| {
        reads.any(|later| later.0.since(first.0) >= course.settings.period / 2)
    });
    let is_held_back = course.last_state_by(time.end).is_some_and(|hpa| hpa.is_held_back);
    match is_held_back {
        true => Some("a window or a policy still held the HPA back at the end"),
        false => (!has_rested)
            .then_some("the HPA was not seen to come to rest: end with a `settle` step"),
    }
}

fn settling(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    course: &Course<'_>,
    time: &Range<Moment>,
    limit: Duration,
) -> Check {
    let start = disturbed(measured, course.workload, time);
    let last_change = course.rescales_in(start..time.end).last().map_or(start, |it| it.at);
    let (sample, doubt) =
        (measured.gaps.time(start, last_change, true), unrest(measured, course, time));
    let verdict = expectation.that.comparison.judge(
        sample.best,
        if doubt.is_some() { NEVER } else { sample.worst },
        limit,
    );
    let message =
        format!("{}, limit {}", beside(sample.seen, limit), expectation.that.limit_text());
    let lag = (verdict == Verdict::Inconclusive).then(|| uncertainty(sample));
    Check {
        value: seconds(sample.seen),
        limit: seconds(limit),
        ..Check::new(expectation, verdict, message)
    }
    .doubted(doubt.or(lag.as_deref()))
}

fn wrong_decisions(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    course: &Course<'_>,
    time: &Range<Moment>,
    limit: u64,
) -> Check {
    for (is_so, reason) in [
        (!course.is_readable(), "the HPA's spec has something that kubegale cannot read"),
        (
            course.shares_a_metric,
            "another HPA reads the same metric, so their reads cannot be told apart",
        ),
        (measured.missing_pods(&(Moment(0)..time.end)).is_some(), "a watch lost events"),
    ] {
        if is_so {
            return Check::inconclusive(expectation, reason);
        }
    }
    let mut all = decisions(measured, course);
    all.retain(|decision| time.contains(&decision.at));
    let is_blind = all.iter().all(|decision| decision.grounds.is_none());
    let wrong = Vec::from_iter(all.iter().filter(|it| !it.allowed.contains(&it.to)));
    Count::of(wrong.len(), "wrong decision")
        .among(all.len(), "decision")
        .judge(expectation, limit, is_blind.then_some("none of them had a usable sample"))
        .quoting(wrong.into_iter().map(describe))
}

fn describe(Decision { at, from, to, allowed, grounds }: &Decision) -> String {
    let did = if from == to { format!("kept {to}") } else { format!("went from {from} to {to}") };
    let allows = match (allowed.len(), allowed.first().zip(allowed.last())) {
        (_, None) => "no sync came before it".to_owned(),
        (5.., Some((first, last))) => {
            format!("the formula allows counts between {first} and {last}")
        }
        _ => format!(
            "the formula allows {}",
            Vec::from_iter(allowed.iter().map(u32::to_string)).join(" or ")
        ),
    };
    let grounds = grounds.as_ref().map_or(String::new(), |grounds| format!(" ({grounds})"));
    format!("at {}: it {did}, but {allows}{grounds}", rounded(at.since(Moment(0))))
}

/// The samples that showed a terminating pod using something, and the reads in all.
fn terminating_samples(
    measured: &Measurements<'_>,
    course: &Course<'_>,
    time: &Range<Moment>,
) -> (usize, usize) {
    let (mut terminating, mut samples, mut reads) = (BTreeMap::new(), 0, 0);
    for record in &measured.history.records {
        match &record.event {
            Event::PodSeen(pod) if pod.deleting && pod.workload == course.workload => {
                terminating.insert(&pod.uid, &pod.name);
            }
            Event::PodGone { uid } => _ = terminating.remove(uid),
            Event::HpaRead(served)
                if served.workload == course.workload && time.contains(&record.at) =>
            {
                let names: HashSet<_> = terminating.values().copied().collect();
                samples += served
                    .samples
                    .iter()
                    .filter(|(pod, used)| names.contains(pod) && used.values().any(|&it| it > 0))
                    .count();
                reads += 1;
            }
            _ => {}
        }
    }
    (samples, reads)
}
