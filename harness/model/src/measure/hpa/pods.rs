//! The states that a workload's pods went through, sorted as the HPA sorts them.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    time::Duration,
};

use super::{
    Settings,
    formula::{Census, Group},
};
use crate::history::{
    Event, Moment, PodPhase, PodState, Record,
    autoscaling::{Metric, Served, Source},
};

/// The HPA goes by timestamps in whole seconds, and we by when we saw them.
const FUZZ: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
struct Pod<'h> {
    state: &'h PodState,
    started: Moment,
    readiness_changed: Moment,
}

/// The pods at one point of the history, which only moves on.
#[derive(Clone)]
pub(super) struct Pods<'h> {
    workload: &'h str,
    present: HashMap<&'h str, Pod<'h>>,
    to_come: &'h [Record],
    /// From here on, pods that come or are told to go do so because of the decision under review.
    decided: Moment,
}

impl<'h> Pods<'h> {
    pub(super) fn new(workload: &'h str, records: &'h [Record]) -> Self {
        Self { workload, present: HashMap::new(), to_come: records, decided: Moment(u64::MAX) }
    }

    /// Takes the next change, unless there is none before `end`.
    fn step(&mut self, end: Moment) -> bool {
        while let Some((&Record { at, ref event }, rest)) =
            self.to_come.split_first().filter(|(next, _)| next.at < end)
        {
            self.to_come = rest;
            let was_deleting = |uid: &str| self.present.get(uid).map(|pod| pod.state.deleting);
            match event {
                Event::PodSeen(state)
                    if at > self.decided && was_deleting(&state.uid) != Some(state.deleting) => {}
                Event::PodGone { uid } if at > self.decided && was_deleting(uid) != Some(true) => {}
                Event::PodSeen(state) if state.workload == self.workload => {
                    let pod = self.present.entry(&state.uid).or_insert(Pod {
                        state,
                        started: at,
                        readiness_changed: at,
                    });
                    if pod.state.node.is_none() {
                        (pod.started, pod.readiness_changed) = (at, at);
                    } else if pod.state.ready != state.ready {
                        pod.readiness_changed = at;
                    }
                    pod.state = state;
                    return true;
                }
                Event::PodGone { uid } if self.present.remove(uid.as_str()).is_some() => {
                    return true;
                }
                _ => {}
            }
        }
        false
    }

    pub(super) fn before_decision(&self, decided: Option<Moment>) -> Self {
        Self { decided: decided.unwrap_or(self.decided), ..self.clone() }
    }

    pub(super) fn advance(&mut self, to: Moment) {
        while self.step(to) {}
    }

    /// What each state during `time` makes of the samples that were served at `at`.
    pub(super) fn censuses(
        &self,
        time: Range<Moment>,
        metric: &Metric,
        read: (Moment, &Served),
        settings: Settings,
    ) -> BTreeSet<Census> {
        let (mut pods, mut all) = (self.clone(), BTreeSet::new());
        pods.advance(time.start);
        loop {
            pods.count(metric, read, settings, &mut all);
            if !pods.step(time.end) {
                return all;
            }
        }
    }

    fn count(
        &self,
        metric: &Metric,
        (at, served): (Moment, &Served),
        settings: Settings,
        all: &mut BTreeSet<Census>,
    ) {
        let sample =
            |pod: &str| served.samples.get(pod).and_then(|it| it.get(&metric.key)).copied();
        let is_cpu =
            metric.source == Source::Resources && metric.key.split('/').next() == Some("cpu");
        let (mut census, mut doubtful) =
            (Census { total: sample(""), ..Census::default() }, Vec::new());
        for pod @ &Pod { state, .. } in self.present.values() {
            let (request, usage) = (state.requests.get(&metric.key).copied(), sample(&state.name));
            let one = Group {
                pods: 1,
                usage: usage.unwrap_or(0).into(),
                requests: request.unwrap_or(0).into(),
            };
            census.lacks_a_request |= request.is_none();
            census.replicas += u32::from(state.is_replica());
            census.in_service += u32::from(state.ready && state.phase == PodPhase::Running);
            match (
                state.phase,
                usage,
                is_cpu.then(|| pod.may_be_counted_and_not(at, served.age(), settings)),
            ) {
                _ if state.deleting => {}
                (PodPhase::Failed, ..) => {}
                (PodPhase::Pending, ..) => census.unready += one,
                (_, None, _) => census.missing += one,
                (.., Some((true, true))) => doubtful.push((pod.readiness_changed, one)),
                (.., Some((false, _))) => census.unready += one,
                _ => census.counted += one,
            }
        }
        // Of those that may go either way, the ones that turned Ready first are counted first.
        doubtful.sort();
        for split in 0..=doubtful.len() {
            let mut census = census;
            doubtful[..split].iter().for_each(|&(_, one)| census.counted += one);
            doubtful[split..].iter().for_each(|&(_, one)| census.unready += one);
            all.insert(census);
        }
    }
}

impl Pod<'_> {
    /// Whether the HPA may count its CPU, and whether it may set it aside as still starting.
    fn may_be_counted_and_not(
        &self,
        now: Moment,
        age: Duration,
        settings: Settings,
    ) -> (bool, bool) {
        let Self { state, started, readiness_changed: changed } = *self;
        let (settled, taken) = (started.plus(settings.cpu_initialization), now.minus(age));
        let is_young = !settings.cpu_initialization.is_zero() && now < settled.plus(FUZZ);
        let is_old = now.plus(FUZZ) >= settled;
        let grace_ends = started.plus(settings.readiness_delay);
        match state.ready {
            // A young pod's sample must have begun, a second before it was taken, after it was Ready.
            true => (
                is_old || taken.plus(FUZZ) > changed,
                is_young && taken < changed.plus(Duration::from_secs(1) + FUZZ),
            ),
            // An old one is set aside only if it has never been Ready.
            false => (
                is_old && changed.plus(FUZZ) >= grace_ends,
                is_young
                    || (!settings.readiness_delay.is_zero() && changed < grace_ends.plus(FUZZ)),
            ),
        }
    }
}
