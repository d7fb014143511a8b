//! The pods that the runner waits for outside a step: before the first phase, and at the end.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use super::{ClusterState, start_times::StartTimes};
use crate::{
    history::{Backlog, Event, Moment, Owed, PodState, Verb, WorkloadSpec},
    scenario::Owner,
};

/// The garbage collector looks for new kinds only this often.
const DISCOVERY_PERIOD: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(super) struct Stragglers {
    backlogs: HashMap<String, Backlog>,
    /// Whether each namespace is terminating.
    namespaces: HashMap<String, bool>,
    /// The workloads that a step has written, and that no watch has shown with their counts.
    unseen: HashSet<String>,
    /// The pods that have not been Ready yet, with when each was first seen.
    starting: HashMap<String, Moment>,
    start_times: StartTimes,
    /// The pods, and the workloads that owe some, that have not moved since they were given up.
    given_up: HashSet<String>,
    awaited: HashSet<String>,
    /// What was outstanding when the wait began, and still is.
    owed: HashMap<String, Owed>,
    /// The workloads that may have been refused pods which nothing waits for: those that shrank
    /// or were deleted while they owed some, and CronJobs.
    unexplained: BTreeSet<String>,
    last_move: Moment,
}

impl Stragglers {
    fn backlog(&mut self, workload: &str) -> &mut Backlog {
        self.backlogs.entry(workload.to_owned()).or_default()
    }

    /// Whether its owner or its namespace has been deleted.
    fn is_due_to_go(&self, workload: &str) -> bool {
        self.backlogs.get(workload).is_some_and(|it| it.is_deleted)
            || self.namespaces.get(Owner::of(workload).namespace) == Some(&true)
    }

    fn follow_pod(&mut self, before: Option<&PodState>, now: Option<&PodState>, at: Moment) {
        let Some(pod @ PodState { uid, workload, .. }) = now.or(before) else { return };
        let moved = before.filter(|it| it.workload != *workload);
        if let Some(earlier) = moved {
            self.backlog(&earlier.workload).follow(before, None, at);
            self.write_off(&earlier.workload, at);
        }
        self.backlog(workload).follow(before.filter(|_| moved.is_none()), now, at);
        self.given_up.remove(uid);

        if before.is_none() {
            self.starting.insert(uid.clone(), at);
            self.given_up.remove(workload);
            self.unseen.remove(workload);
        }
        if now.is_none_or(|it| it.ready || !it.is_replica())
            && let Some(seen) = self.starting.remove(uid)
            && pod.ready
        {
            self.start_times.add(at.since(seen));
        }
        let is_marked =
            before.is_some_and(PodState::is_replica) && now.is_none_or(|it| it.deleting);
        if let Some(owed) = self.owed.get_mut(workload) {
            let debt = if before.is_none() { &mut owed.starts } else { &mut owed.deletions };
            if *debt > 0 && (before.is_none() || is_marked) {
                *debt -= 1;
                self.awaited.insert(uid.clone());
            }
        }
        if self.awaited.contains(uid) {
            self.last_move = at;
        }
        let is_done =
            !self.starting.contains_key(uid) && !pod.deleting && !self.is_due_to_go(workload);
        if now.is_none() || is_done {
            self.awaited.remove(uid);
        }
        self.write_off(workload, at);
    }

    fn note_debt(&mut self, workload: &str, at: Moment) {
        if self.backlogs.get(workload).is_some_and(|it| it.owed(at).starts > 0) {
            self.unexplained.insert(workload.to_owned());
        }
    }

    /// Stops waiting for what `workload` no longer owes.
    fn write_off(&mut self, workload: &str, at: Moment) {
        let Some((owed, backlog)) = self.owed.get_mut(workload).zip(self.backlogs.get(workload))
        else {
            return;
        };
        let now = backlog.outstanding(at);
        owed.starts = owed.starts.min(now.starts);
        owed.deletions = owed.deletions.min(now.deletions);
        if *owed == Owed::default() {
            self.owed.remove(workload);
        }
    }

    /// Returns whether that is news.
    fn follow_spec(
        &mut self,
        workload: &str,
        wanted: u32,
        spec: &WorkloadSpec,
        at: Moment,
    ) -> bool {
        if self.backlog(workload).wanted > Some(wanted) {
            self.note_debt(workload, at);
        }
        let backlog = self.backlog(workload);
        let is_same = backlog.wanted == Some(wanted)
            && backlog.spec == WorkloadSpec { version: backlog.spec.version, ..spec.clone() };
        if is_same {
            return false;
        }
        backlog.wanted = Some(wanted);
        backlog.set_spec(spec);
        match spec.is_uncounted {
            true => self.unseen.insert(workload.to_owned()),
            false => self.unseen.remove(workload),
        };
        self.given_up.remove(workload);
        self.write_off(workload, at);
        true
    }
}

impl ClusterState {
    /// Returns whether a spec or a namespace has changed.
    pub(super) fn follow_stragglers(&mut self, at: Moment, event: &Event) -> bool {
        let this = &mut self.stragglers;
        match event {
            Event::SpecSeen { workload, replicas, spec } => {
                let spec = spec.as_deref().cloned().unwrap_or_default();
                return this.follow_spec(workload, *replicas, &spec, at);
            }
            Event::NamespaceSeen { name, is_terminating } => {
                return this.namespaces.insert(name.clone(), *is_terminating).unwrap_or(false)
                    != *is_terminating;
            }
            Event::PodSeen(pod) => match self.pods.get(&pod.uid).map(Arc::as_ref) {
                Some(before) if *before == **pod => {}
                before => this.follow_pod(before, Some(pod), at),
            },
            Event::PodGone { uid } => {
                this.follow_pod(self.pods.get(uid).map(Arc::as_ref), None, at)
            }
            Event::ObjectRequested { object, verb: Some(verb), .. } => {
                let workload = self.scenario.workload_named(object);
                if Owner::of(workload).kind == "cronjob" {
                    this.unexplained.insert(workload.to_owned());
                } else if *verb == Verb::Delete {
                    this.note_debt(workload, at);
                }
                let backlog = this.backlogs.get_mut(workload);
                let is_new = backlog.as_ref().is_none_or(|it| it.is_deleted);
                if *verb == Verb::Apply && is_new && Owner::of(workload).is_watched() {
                    this.unseen.insert(workload.to_owned());
                }
                if let Some(backlog) = backlog.filter(|_| *verb != Verb::Patch) {
                    backlog.is_deleted = *verb == Verb::Delete;
                }
            }
            Event::GaveUp(workloads) => {
                this.given_up.extend(workloads.iter().cloned());
                let names = HashSet::<&String>::from_iter(workloads);
                let pods = self.pods.values().filter(|pod| names.contains(&pod.workload));
                this.given_up.extend(pods.map(|pod| pod.uid.clone()));
            }
            Event::AwaitingPods { .. } => {
                let is_under_way = |pod: &&PodState| {
                    let is_going = pod.deleting || this.is_due_to_go(&pod.workload);
                    (is_going || this.starting.contains_key(&pod.uid))
                        && !this.given_up.contains(&pod.uid)
                };
                let pods = self
                    .pods
                    .values()
                    .map(Arc::as_ref)
                    .filter(is_under_way)
                    .map(|pod| pod.uid.clone());
                this.awaited = pods.collect();
                let owed =
                    this.backlogs.iter().map(|(name, it)| (name.clone(), it.outstanding(at)));
                let is_open = |(name, owed): &(String, Owed)| {
                    *owed != Owed::default() && !this.given_up.contains(name)
                };
                this.owed = owed.filter(is_open).collect();
                this.last_move = at;
            }
            _ => {}
        }
        false
    }

    /// The 99th percentile so far of the time from a pod's first sight to Ready.
    pub fn start_p99(&self) -> Option<Duration> {
        self.stragglers.start_times.p99()
    }

    /// The workloads whose Warning Events are worth a look, though nothing waits for their pods.
    pub fn unexplained(&self) -> &BTreeSet<String> {
        &self.stragglers.unexplained
    }

    /// Whether the watches have yet to show a workload that a step wrote.
    pub fn has_unseen_workloads(&self) -> bool {
        !self.stragglers.unseen.is_empty()
    }

    pub(crate) fn uncounted_daemon_set(&self) -> Option<&String> {
        let backlogs = self.stragglers.backlogs.iter();
        backlogs.filter(|(_, it)| it.spec.is_uncounted && !it.is_deleted).map(|it| it.0).min()
    }

    fn awaited_pods(&self) -> impl Iterator<Item = &PodState> {
        let pods = self.stragglers.awaited.iter().filter_map(|uid| self.pods.get(uid));
        pods.map(Arc::as_ref).filter(|pod| {
            let is_going = pod.deleting || self.stragglers.is_due_to_go(&pod.workload);
            !self.is_stranded(pod) && (is_going || !self.scenario.is_as_far_as_declared(pod))
        })
    }

    /// The workloads that are still waited for, some of them more than once.
    pub fn awaited(&self) -> impl Iterator<Item = &String> {
        let owing = self.stragglers.owed.keys().filter(|it| !self.is_held_up_as_declared(it));
        owing.chain(self.awaited_pods().map(|pod| &pod.workload))
    }

    /// A StatefulSet makes no further pod while one that may stay pending does so.
    pub(crate) fn is_held_up_as_declared(&self, workload: &str) -> bool {
        let counts = self.counts(workload);
        Owner::of(workload).kind == "statefulset"
            && self.scenario.lets_stay_pending(workload)
            && counts.never_ready > 0
    }

    /// For how long none of them has moved.
    pub fn standstill(&self, now: Moment) -> Duration {
        now.since(self.stragglers.last_move)
    }

    /// The longest that the scenario and its manifests make one of them stand still.
    pub fn longest_pause(&self) -> Duration {
        let of_pods = self.awaited_pods().map(|pod| {
            let own = self.scenario.delays_of(pod);
            match self.stragglers.is_due_to_go(&pod.workload) && !pod.deleting {
                true => DISCOVERY_PERIOD,
                false if pod.deleting => own.stop,
                false => own.start,
            }
        });
        let backlogs =
            self.stragglers.owed.keys().filter_map(|it| self.stragglers.backlogs.get(it));
        of_pods.chain(backlogs.map(Backlog::min_ready)).max().unwrap_or_default()
    }
}
