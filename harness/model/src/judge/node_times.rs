//! Checks on how long nodes took to come and go, and how long they were kept.

use std::{collections::BTreeMap, time::Duration};

use super::{Check, beside, cloud::chosen, samples, seconds};
use crate::{
    base::{plural, units::duration::rounded},
    history::{Event, Moment},
    measure::{Journey, Life, Measurements, NEVER, Sample, Wait, Waits, Window, lives},
    scenario::{Expectation, NodeLeg, Statistic, legs::Route},
};

/// A pod, with when it was unschedulable, its node was asked for, that was Ready, and the pod was.
type Marked<'m, 'h> = (&'m Journey<'h>, [Option<Moment>; 4]);

/// A sample for each pod that was unschedulable, unless a node that was already there took it, or
/// it was scaled away before `limit`.
fn waiting_pods<'m, 'h>(
    measured: &'m Measurements<'h>,
    expectation: &'m Expectation,
    window: &'m Window,
    leg: NodeLeg,
    limit: Duration,
) -> Vec<(Sample, Marked<'m, 'h>)> {
    let (lives, mut stuck, mut samples) = (lives(measured), BTreeMap::new(), Vec::new());
    for record in &measured.history.records {
        if let Event::PodSeen(pod) = &record.event
            && pod.unschedulable.is_some()
        {
            stuck.entry(&pod.uid).or_insert(record.at);
        }
    }
    for journey in super::pods::selected(measured, expectation, window, Route::Startup) {
        let Some((pod, &since)) = journey.pod.and_then(|pod| Some((pod, stuck.get(&pod.uid)?)))
        else {
            continue;
        };
        let node = lives.iter().rfind(|life| Some(life.name) == pod.node.as_deref());
        let is_excused = journey.withdrawn.is_some_and(|at| at.since(since) < limit)
            || measured.stops_as_declared(journey, Route::Startup.total());
        if is_excused
            || (pod.node.is_some()
                && node.is_none_or(|node| node.ready.is_some_and(|ready| ready < since)))
        {
            continue;
        }
        // A node may have been asked for on behalf of an earlier pod.
        let marks = [
            Some(since),
            node.map(|it| it.asked.max(since)),
            node.and_then(|it| it.ready),
            journey.marks[Route::Startup.total().to],
        ];
        let sample = marks[leg.0].map(|from| match marks[leg.1] {
            Some(to) => measured.gaps.time(from, to, false),
            None => measured.unfinished(from, journey.withdrawn),
        });
        samples.extend(sample.map(|sample| (sample, (journey, marks))));
    }
    samples
}

pub(super) fn scale_up_waits(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    leg: NodeLeg,
) -> Waits {
    let whole = measured.window(None);
    let all = waiting_pods(measured, expectation, &whole, leg, NEVER).into_iter();
    Waits::new(
        "pod",
        all.filter_map(|(sample, (journey, marks))| {
            Some(Wait { asked: journey.asked(), from: marks[leg.0]?, sample })
        }),
    )
}

pub(super) fn scale_up(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    leg: NodeLeg,
    bar: (Statistic, Duration),
) -> Check {
    let samples = waiting_pods(measured, expectation, window, leg, bar.1);
    let counted = plural(samples.len(), "pod");
    samples::judge(expectation, samples, bar, &counted, |(_, (journey, marks))| {
        let legs = NodeLeg::ALL[1..].iter().map(|(name, leg)| {
            Some(format!("{name} {}", rounded(marks[leg.1]?.since(marks[leg.0]?))))
        });
        match (legs.collect::<Option<Vec<_>>>(), journey.pod) {
            (Some(legs), Some(pod)) => format!("{}: {}", pod.key(), legs.join(", ")),
            _ => super::pods::describe(journey),
        }
    })
    .doubted(measured.missing_pods(&window.time))
}

/// A sample for each node that was removed when empty, and for each that could have been.
pub(super) fn scale_down(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    bar: (Statistic, Duration),
) -> Check {
    let (lives, mut samples): (_, Vec<(Sample, &Life<'_>)>) = (lives(measured), Vec::new());
    for (name, group) in chosen(measured, expectation) {
        let mut members = Vec::from_iter(lives.iter().filter(|life| life.group == name));
        members.sort_by_key(|life| life.empty_since);
        let mut spare = members
            .iter()
            .filter(|life| life.gone.is_none())
            .count()
            .saturating_sub(group.min.unwrap_or(0) as usize);
        for life in members {
            let Some(since) = life.empty_since.filter(|&since| {
                since < window.time.end && life.gone.is_none_or(|gone| gone >= window.time.start)
            }) else {
                continue;
            };
            let sample = measured.gaps.time(since, life.gone.unwrap_or(measured.end), false);
            match life.gone {
                Some(_) if !life.is_removed_by_step => samples.push((sample, life)),
                // A step took it, or the run ended, before the autoscaler's time was up.
                Some(_) if sample.seen < bar.1 => {}
                None if spare == 0 => {}
                _ => {
                    spare -= usize::from(life.gone.is_none());
                    samples.push((Sample { seen: NEVER, worst: NEVER, ..sample }, life));
                }
            }
        }
    }
    let counted = plural(samples.len(), "node");
    samples::judge(expectation, samples, bar, &counted, |(sample, life)| match sample.seen {
        NEVER => format!("{} was still there, empty, after {}", life.name, rounded(sample.best)),
        time => format!("{} was empty for {}", life.name, rounded(time)),
    })
    .doubted(measured.missing_pods(&window.time))
}

/// The time that the cloud's nodes ran, from when each was asked for.
pub(super) fn used(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    limit: Duration,
) -> Check {
    let (mut lives, end) = (lives(measured), window.time.end.min(measured.end));
    lives.retain(|life| chosen(measured, expectation).any(|(name, _)| name == life.group));
    let span = |life: &Life<'_>| {
        (life.asked.max(window.time.start), life.gone.unwrap_or(Moment(u64::MAX)).min(end))
    };
    let times = Vec::from_iter(lives.iter().map(span).filter(|(from, to)| from < to));
    // Only the ends of a life can be in doubt: a node runs on while we are stalled.
    let sum = |time: &dyn Fn(Moment, Moment) -> Duration| {
        times.iter().map(|&(from, to)| time(from, to)).sum::<Duration>()
    };
    let (gaps, seen) = (&measured.gaps, sum(&|from, to| to.since(from)));
    let (least, most) = (
        sum(&|from, to| gaps.earliest(to).since(from)),
        sum(&|from, to| to.since(gaps.earliest(from))),
    );
    let message = format!(
        "{}, limit {}, {}",
        beside(seen, limit),
        expectation.that.limit_text(),
        plural(times.len(), "node")
    );
    let check =
        Check::new(expectation, expectation.that.comparison.judge(least, most, limit), message);
    Check {
        value: seconds(seen),
        limit: seconds(limit),
        samples: Some(times.len() as u64),
        ..check
    }
    .doubted(measured.missing_pods(&window.time))
}
