//! One workload under its HPA: what the HPA was told, what it read, and what it did.

mod decisions;
mod formula;
mod limits;
mod pods;

use std::{collections::BTreeSet, ops::Range, time::Duration};

pub(crate) use decisions::{Decision, decisions};

use super::Measurements;
use crate::{
    base::{names::CONTROLLER_MANAGER, units::duration::Exact},
    history::{
        Event, Moment, Record,
        autoscaling::{Autoscaler, Rules, Served},
    },
    scenario::Owner,
};

/// The controller manager's settings: its flags, or else upstream's defaults.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) period: Duration,
    downscale_window: Duration,
    cpu_initialization: Duration,
    readiness_delay: Duration,
    tolerance: f64,
}

impl Settings {
    fn of(measured: &Measurements<'_>) -> Self {
        let flag = |name: &str| {
            measured.flag(CONTROLLER_MANAGER, &format!("horizontal-pod-autoscaler-{name}"))
        };
        let time = |name, seconds| {
            flag(name)
                .and_then(|it| it.parse().ok())
                .map_or(Duration::from_secs(seconds), |Exact(time)| time)
        };
        Self {
            period: time("sync-period", 15),
            downscale_window: time("downscale-stabilization", 300),
            cpu_initialization: time("cpu-initialization-period", 300),
            readiness_delay: time("initial-readiness-delay", 30),
            tolerance: flag("tolerance").and_then(|it| it.parse().ok()).unwrap_or(0.1),
        }
    }

    /// How far the controller's own time for a sync may be from that of its read.
    fn slack(self) -> Duration {
        self.period.min(Duration::from_secs(2))
    }
}

/// A change of `spec.replicas`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rescale {
    pub(crate) at: Moment,
    pub(crate) from: u32,
    pub(crate) to: u32,
    /// Unless a step asked for it or there was no HPA, it is taken for the HPA's.
    pub(crate) is_by_hpa: bool,
}

pub(crate) struct Course<'h> {
    pub(crate) workload: &'h str,
    pub(crate) settings: Settings,
    /// `None` from when it is deleted.
    states: Vec<(Moment, Option<&'h Autoscaler>)>,
    pub(crate) rescales: Vec<Rescale>,
    pub(crate) reads: Vec<(Moment, &'h Served)>,
    /// Whether another HPA reads one of its metrics, so that their reads cannot be told apart.
    pub(crate) shares_a_metric: bool,
}

impl<'h> Course<'h> {
    /// One for each workload that had an HPA.
    pub(crate) fn all(measured: &Measurements<'h>) -> Vec<Self> {
        let workloads = BTreeSet::from_iter(autoscalers(measured).map(|hpa| hpa.workload.as_str()));
        workloads.into_iter().map(|workload| Self::of(measured, workload)).collect()
    }

    fn of(measured: &Measurements<'h>, workload: &'h str) -> Self {
        let totals = |is_ours: bool| {
            let chosen =
                autoscalers(measured).filter(move |hpa| (hpa.workload == workload) == is_ours);
            let metrics =
                chosen.filter_map(|hpa| hpa.rules.as_ref()).flat_map(|rules| &rules.metrics);
            metrics.map(|metric| &metric.source).filter(|source| !source.is_per_pod())
        };
        let ours = Vec::from_iter(totals(true));
        let mut course = Self {
            workload,
            settings: Settings::of(measured),
            states: Vec::new(),
            rescales: Vec::new(),
            reads: Vec::new(),
            shares_a_metric: totals(false).any(|source| ours.contains(&source)),
        };
        let key = Owner::of(workload).to_string();
        // What steps have asked for and the watch has yet to show. A patch names no count.
        let mut asked: Vec<(Moment, Option<u32>)> = Vec::new();
        for &Record { at, ref event } in &measured.history.records {
            match event {
                Event::HpaSeen(hpa) if hpa.workload == workload => {
                    course.states.push((at, Some(hpa)))
                }
                Event::HpaGone { workload: gone } if gone == workload => {
                    course.states.push((at, None))
                }
                Event::HpaRead(served) => {
                    let is_ours = if served.source.is_per_pod() {
                        served.workload == workload
                    } else {
                        ours.contains(&&served.source)
                    };
                    course.reads.extend(is_ours.then_some((at, &**served)));
                }
                Event::ScaleRequested { workload: it, to, .. } if it == workload => {
                    asked.push((at, Some(*to)))
                }
                Event::ObjectRequested { object, .. } if *object == key => asked.push((at, None)),
                Event::SpecSeen { workload: it, replicas, .. } if it == workload => {
                    let recently = measured.gaps.earliest(at).minus(course.settings.slack() * 2);
                    let request = asked.iter().position(|&(time, to)| {
                        time >= recently && to.is_none_or(|to| to == *replicas)
                    });
                    asked.drain(..request.map_or(0, |index| index + 1));
                    let (from, to) = (course.replicas_at(at), *replicas);
                    // A workload that is deleted shows as 0.
                    let is_by_hpa =
                        request.is_none() && from > 0 && to > 0 && course.state_at(at).is_some();
                    course.rescales.push(Rescale { at, from, to, is_by_hpa });
                }
                _ => {}
            }
        }
        course
    }

    pub(crate) fn replicas_at(&self, time: Moment) -> u32 {
        self.rescales[..self.rescales.partition_point(|it| it.at <= time)]
            .last()
            .map_or(0, |it| it.to)
    }

    pub(crate) fn rescales_in(&self, time: Range<Moment>) -> &[Rescale] {
        let later = &self.rescales[self.rescales.partition_point(|it| it.at < time.start)..];
        &later[..later.partition_point(|it| it.at < time.end)]
    }

    pub(crate) fn state_at(&self, time: Moment) -> Option<&'h Autoscaler> {
        self.states[..self.states.partition_point(|it| it.0 <= time)].last()?.1
    }

    /// The same, or else how it was when it was deleted.
    pub(crate) fn last_state_by(&self, time: Moment) -> Option<&'h Autoscaler> {
        self.states.iter().rev().filter(|it| it.0 <= time).find_map(|it| it.1)
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.states.iter().filter_map(|it| it.1).all(|hpa| hpa.rules.is_some())
    }

    /// Each spec that it had at some moment of `time`, the latest last.
    fn rules_in(&self, time: Range<Moment>) -> Vec<&'h Rules> {
        let later = self.states.iter().filter(|it| time.contains(&it.0)).map(|it| it.1);
        let states = [self.state_at(time.start)].into_iter().chain(later).flatten();
        let mut rules = Vec::from_iter(states.filter_map(|hpa| hpa.rules.as_ref()));
        rules.dedup();
        rules
    }

    /// Since when its spec has been what it is at `time`.
    fn unchanged_since(&self, time: Moment) -> Moment {
        let rules = |state: Option<&'h Autoscaler>| state.map(|hpa| &hpa.rules);
        let earlier = self.states.iter().rev().skip_while(|it| it.0 > time);
        earlier
            .take_while(|it| rules(it.1) == rules(self.state_at(time)))
            .last()
            .map_or(time, |it| it.0)
    }

    /// The longest stretch of `time` in which it had pods to scale, and read nothing.
    pub(crate) fn longest_silence(&self, time: Range<Moment>) -> Duration {
        let starts = self.rescales.iter().filter(|it| it.from == 0 || it.to == 0).map(|it| it.at);
        let marks =
            self.reads.iter().map(|it| it.0).chain(self.states.iter().map(|it| it.0)).chain(starts);
        let marks = BTreeSet::from_iter(
            marks.filter(|mark| time.contains(mark)).chain([time.start, time.end]),
        );
        let stretches = marks.iter().zip(marks.iter().skip(1));
        let active = stretches
            .filter(|(from, _)| self.state_at(**from).is_some() && self.replicas_at(**from) > 0);
        active.map(|(from, to)| to.since(*from)).max().unwrap_or_default()
    }
}

fn autoscalers<'h>(measured: &Measurements<'h>) -> impl Iterator<Item = &'h Autoscaler> + use<'h> {
    measured.events().filter_map(|event| match event {
        Event::HpaSeen(hpa) => Some(&**hpa),
        _ => None,
    })
}
