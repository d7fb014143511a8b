//! Every bound pod, and which of them needs a call. The caller brings the events and the time,
//! and makes the calls.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use jiff::Timestamp;
use kubegale_model::base::digest;
use tracing::error;

use super::{
    Actual,
    addresses::Addresses,
    admission,
    admission::Demand,
    conditions,
    entry::{Entry, Tended, Turn, Work},
    events,
    events::Outbox,
    faults::Faults,
    lifecycle::{Next, Outcome, Write},
    runtime::{Runtime, Scene},
    script::Script,
    spec::Pod,
    supplies::{Missing, Search, Supplies},
};
use crate::{
    client::{
        ApiError, Change,
        names::{BEHAVIOUR, WORKLOAD, workload_of},
    },
    sim::kubelet::{
        Host,
        time::{Backoff, after},
        traffic::Kubelet,
    },
};

/// A write to make. Its outcome must be handed to [`Registry::finish`].
#[derive(Debug)]
pub(super) struct Task {
    pub(super) uid: String,
    pub(super) path: String,
    pub(super) ordinal: u64,
    pub(super) write: Write,
    pub(super) is_deleting: bool,
    /// Present if the node makes its own calls.
    pub(super) kubelet: Option<Kubelet>,
}

#[derive(Debug, Default)]
struct Residents {
    uids: HashSet<String>,
    demand: Demand,
}

#[derive(Debug)]
pub(super) struct Registry {
    entries: HashMap<String, Box<Entry>>,
    hosts: HashMap<String, Host>,
    residents: HashMap<String, Residents>,
    addresses: Addresses,
    queue: VecDeque<String>,
    timers: BTreeSet<(Timestamp, String)>,
    pub(super) events: Outbox,
    /// The result of each must be handed to [`Registry::finish_search`].
    pub(super) searches: VecDeque<Search>,
    /// The workloads whose containers are processes.
    pub(super) replaced: BTreeSet<String>,
    /// By UID, since news of a process can come before that of its pod.
    actuals: HashMap<String, Actual>,
    /// The version of the latest removal. An unknown pod older than that is a stale event.
    removed_up_to: u64,
    /// While the watch is down, what we would write may be out of date.
    is_watching: bool,
    faults: Faults,
    seed: u64,
    taken_on: u64,
    taken_on_by_workload: HashMap<String, u64>,
}

impl Registry {
    pub(super) fn new(addresses: Addresses, faults: Faults, seed: u64) -> Self {
        Self {
            entries: HashMap::new(),
            hosts: HashMap::new(),
            residents: HashMap::new(),
            addresses,
            queue: VecDeque::new(),
            timers: BTreeSet::new(),
            events: Outbox::default(),
            searches: VecDeque::new(),
            replaced: BTreeSet::new(),
            actuals: HashMap::new(),
            removed_up_to: 0,
            is_watching: false,
            faults,
            seed,
            taken_on: 0,
            taken_on_by_workload: HashMap::new(),
        }
    }

    pub(super) fn tended_count(&self) -> usize {
        let ours = self.hosts.keys().filter_map(|name| self.residents.get(name));
        ours.map(|residents| residents.uids.len()).sum()
    }

    pub(super) fn kubelet_of(&self, node: &str) -> Option<Kubelet> {
        self.hosts.get(node)?.kubelet.clone()
    }

    pub(super) fn apply(&mut self, change: Change<Pod>, now: Timestamp) {
        match change {
            Change::Listed(mut pods) => {
                let listed: HashSet<&String> = pods.iter().map(|pod| &pod.metadata.uid).collect();
                let gone = self.entries.keys().filter(|uid| !listed.contains(uid)).cloned();
                Vec::from_iter(gone).iter().for_each(|uid| self.forget(uid));
                // Those that have started come first, so that a newcomer is admitted after them.
                pods.sort_by_key(|pod| pod.status.start_time.is_none());
                pods.into_iter().for_each(|pod| self.see(pod, now));
                self.removed_up_to = 0;
            }
            Change::Applied(pod) => {
                let known = self.entries.get(&pod.metadata.uid).map(|it| it.pod.metadata.version());
                if pod.metadata.version() > known.unwrap_or(self.removed_up_to) {
                    self.see(pod, now);
                }
            }
            Change::Deleted(pod) => {
                self.removed_up_to = self.removed_up_to.max(pod.version());
                self.forget(&pod.uid);
            }
            Change::Broke(_) => self.is_watching = false,
            Change::Watching => self.is_watching = true,
        }
    }

    /// With `None`, the node is no longer ours, and its pods are let go.
    pub(super) fn set_host(&mut self, name: &str, host: Option<Host>, now: Timestamp) {
        match host {
            Some(host) => drop(self.hosts.insert(name.to_owned(), host)),
            None => drop(self.hosts.remove(name)),
        }
        let uids = self.residents.get(name).into_iter().flat_map(|it| it.uids.iter().cloned());
        let mut uids = Vec::from_iter(uids);
        uids.sort_by_key(|uid| self.entries[uid].pod.metadata.version());
        for uid in uids {
            self.entries.get_mut(&uid).map(|entry| entry.resume(now));
            self.review(&uid, true, now);
        }
    }

    pub(super) fn set_actual(&mut self, uid: &str, actual: Actual, now: Timestamp) {
        self.actuals.insert(uid.to_owned(), actual);
        self.entries.get_mut(uid).map(|entry| entry.resume(now));
        self.review(uid, true, now);
    }

    fn see(&mut self, pod: Pod, now: Timestamp) {
        let uid = pod.metadata.uid.clone();
        let entry = self.entries.entry(uid.clone()).or_insert_with(|| {
            self.residents.entry(pod.spec.node_name.clone()).or_default().uids.insert(uid.clone());
            Entry::unseen()
        });
        // From the pod as it was, so that what someone else has changed is mended.
        let has_new_script = entry.resume(now)
            || entry.pod.metadata.annotations.get(BEHAVIOUR)
                != pod.metadata.annotations.get(BEHAVIOUR);
        if let Some(address) = pod.status.address().filter(|_| !pod.spec.host_network) {
            entry.address.replace(address).into_iter().for_each(|old| self.addresses.release(old));
            self.addresses.hold(address);
        }
        if pod.metadata.is_deleting() {
            entry.deleted_at.get_or_insert(now);
        }
        entry.pod = pod;
        self.review(&uid, has_new_script, now);
    }

    /// Brings a pod's lifecycle and share of its node in line with the pod and the node.
    fn review(&mut self, uid: &str, has_new_script: bool, now: Timestamp) {
        let Some(entry) = self.entries.get_mut(uid) else { return };
        let pod = &entry.pod;
        let used = &mut self.residents.entry(pod.spec.node_name.clone()).or_default().demand;
        *used -= std::mem::take(&mut entry.demand);
        let Some(host) = self.hosts.get(&pod.spec.node_name) else {
            entry.tended = None;
            return;
        };
        let is_new = entry.tended.is_none();
        let tended = entry.tended.get_or_insert_with(|| {
            let is_unchecked = pod.status.start_time.is_none()
                && !pod.status.holds(conditions::SCHEDULED)
                && !pod.status.phase.is_terminal();
            let runtime = match is_unchecked.then(|| admission::refuse(pod, host, *used)).flatten()
            {
                Some(rejection) => Runtime::rejected(pod, rejection, now),
                None => Runtime::new(pod, now),
            };
            // A Deployment's pods get other names in each run, so their order keys their draws.
            let key = match pod.metadata.labels.get(WORKLOAD) {
                Some(workload) => {
                    let count = self.taken_on_by_workload.entry(workload.to_owned()).or_default();
                    *count += 1;
                    format!("{workload} {count}")
                }
                None => pod.path(),
            };
            self.taken_on += 1;
            Tended {
                at_work: Some(Work::new(pod, runtime)),
                ordinal: self.taken_on - 1,
                seed: digest(self.seed, &key),
                backoff: Backoff::default(),
                not_before: now,
            }
        });
        let Some(work) = &mut tended.at_work else { return };
        if is_new || has_new_script {
            let mut script = Script::new(
                pod,
                &host.behaviour,
                tended.seed,
                self.faults.lateness(tended.ordinal),
            );
            if let Some(problem) =
                script.problem.as_ref().filter(|_| script.problem != work.script.problem)
            {
                error!("pod {}/{}: {problem}", pod.metadata.namespace, pod.metadata.name);
            }
            if host.kubelet.is_some() {
                script.record_events_by_default();
                // A pod that came while its node was silent has not asked for its tokens either.
                if is_new || pod.status.start_time.is_none() {
                    work.supplies = Supplies::unknown(pod);
                }
            }
            if !self.replaced.is_empty() && self.replaced.contains(&workload_of(&pod.metadata)) {
                let actual =
                    script.actual.insert(self.actuals.get(uid).cloned().unwrap_or_default());
                if actual.starts > 0 {
                    work.supplies = Supplies::none();
                }
            }
            work.script = script;
        }
        work.life.see(pod, now);
        if !work.life.is_terminal() {
            entry.demand = Demand::of(pod);
            *used += entry.demand;
        }
        self.enqueue(uid);
    }

    fn forget(&mut self, uid: &str) {
        self.actuals.remove(uid);
        let Some(entry) = self.entries.remove(uid) else { return };
        let Entry { pod, address, demand, turn, .. } = *entry;
        address.into_iter().for_each(|address| self.addresses.release(address));
        if let Turn::At(time) = turn {
            self.timers.remove(&(time, uid.to_owned()));
        }
        if let Some(residents) = self.residents.get_mut(&pod.spec.node_name) {
            residents.uids.remove(uid);
            residents.demand -= demand;
            if residents.uids.is_empty() {
                self.residents.remove(&pod.spec.node_name);
            }
        }
    }

    fn enqueue(&mut self, uid: &str) {
        let Some(entry) = self.entries.get_mut(uid) else { return };
        match entry.turn {
            Turn::Queued | Turn::Writing => return,
            Turn::At(time) => drop(self.timers.remove(&(time, uid.to_owned()))),
            Turn::Idle => {}
        }
        entry.turn = Turn::Queued;
        self.queue.push_back(uid.to_owned());
    }

    pub(super) fn next_wake(&self) -> Option<Timestamp> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// Queues the pods whose time has come.
    pub(super) fn wake(&mut self, now: Timestamp) {
        while self.next_wake().is_some_and(|time| time <= now)
            && let Some((_, uid)) = self.timers.pop_first()
        {
            self.enqueue(&uid);
        }
    }

    /// The write is chosen as late as this, since the pod may have changed while it queued.
    pub(super) fn next_task(&mut self, now: Timestamp) -> Option<Task> {
        while self.is_watching
            && let Some(uid) = self.queue.pop_front()
        {
            let Some(entry) = self.entries.get_mut(&uid).filter(|it| it.turn == Turn::Queued)
            else {
                continue;
            };
            entry.turn = Turn::Idle;
            let pod = &entry.pod;
            let host = self.hosts.get(&pod.spec.node_name).filter(|host| host.is_working);
            let (Some(host), Some(tended)) = (host, &mut entry.tended) else { continue };
            let Some(work) = &mut tended.at_work else { continue };
            if entry.address.is_none() && !pod.spec.host_network && !work.life.is_terminal() {
                entry.address = self.addresses.take();
            }
            let (is_instant, is_deleting) = (work.script.is_instant(), pod.metadata.is_deleting());
            if (is_instant && pod.spec.resource_claims.is_empty())
                || is_deleting
                || work.life.is_terminal()
            {
                work.supplies = Supplies::none();
            }
            if work.supplies.due.take_if(|due| *due <= now).is_some() {
                self.searches.push_back(Search::of(pod, is_instant, host.kubelet.clone()));
            }
            let scene = Scene {
                pod,
                host,
                script: &work.script,
                supplies: &work.supplies,
                address: entry.address,
                deleted_at: entry.deleted_at,
                now,
            };
            let mut notices = Vec::new();
            let next = match tended.not_before {
                later if later > now => Next::Wait(Some(later)),
                _ => work.life.next(scene, &mut notices),
            };
            self.events.add(notices, pod, now);
            let next = match next {
                Next::Wait(until) => Next::Wait(until.into_iter().chain(work.supplies.due).min()),
                write => write,
            };
            match next {
                Next::Write(write) => {
                    entry.turn = Turn::Writing;
                    let (ordinal, kubelet) = (tended.ordinal, host.kubelet.clone());
                    return Some(Task {
                        path: pod.path(),
                        ordinal,
                        write,
                        uid,
                        is_deleting,
                        kubelet,
                    });
                }
                Next::Wait(Some(time)) => {
                    entry.turn = Turn::At(time);
                    self.timers.insert((time, uid));
                }
                Next::Wait(None) if work.script.problem.is_none() && work.life.is_told_by(pod) => {
                    tended.at_work = None
                }
                Next::Wait(None) => {}
            }
        }
        None
    }

    pub(super) fn finish(&mut self, uid: &str, outcome: Outcome, now: Timestamp) {
        let Some(entry) = self.entries.get_mut(uid) else { return };
        if let Some(tended) = &mut entry.tended
            && let Some(work) = &mut tended.at_work
        {
            let notices = work.life.finish(outcome, &entry.pod, &work.script);
            self.events.add(notices, &entry.pod, now);
            match outcome {
                Outcome::Failed => tended.not_before = after(now, tended.backoff.next()),
                _ => tended.backoff = Backoff::default(),
            }
        }
        // A pod under way is seen through before another is begun, so a burst's first are quick.
        entry.turn = Turn::Queued;
        self.queue.push_front(uid.to_owned());
    }

    pub(super) fn finish_search(
        &mut self,
        uid: &str,
        found: Result<Option<Missing>, ApiError>,
        now: Timestamp,
    ) {
        let Some(Entry { pod, tended: Some(Tended { at_work: Some(work), .. }), .. }) =
            self.entries.get_mut(uid).map(Box::as_mut)
        else {
            return;
        };
        if let Ok(Some(missing @ Missing { container: None, .. })) = &found
            && work.supplies.missing.as_ref() != Some(missing)
        {
            self.events.add(vec![events::held_up(missing.reason, &missing.message)], pod, now);
        }
        work.supplies.learn(found, now);
        self.enqueue(uid);
    }

    #[cfg(test)]
    pub(super) fn is_at_work(&self, uid: &str) -> bool {
        self.entries[uid].tended.as_ref().is_some_and(|it| it.at_work.is_some())
    }

    /// Whether no trace of any pod is left.
    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
            && self.residents.is_empty()
            && self.timers.is_empty()
            && self.queue.is_empty()
            && self.addresses.is_empty()
    }
}
