//! The samples that there are to serve: of now, or of a while ago, and not of every pod.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    time::{Duration, Instant},
};

use kubegale_model::{
    base::{Fault, digest},
    scenario::{Levels, Load, Series},
};

use super::demand::{Demand, Resident, Sample};
use crate::client::{
    Change,
    objects::{Meta, Node, Pod},
};

/// One workload at one moment.
#[derive(Debug, Clone)]
pub(super) struct Snapshot {
    taken: Instant,
    pub(super) levels: Levels,
    /// By UID.
    pods: HashMap<String, Sample>,
}

/// What there is to serve of one workload.
pub(super) struct Offer<'u> {
    pub(super) age: Duration,
    pub(super) levels: Levels,
    pub(super) pods: Vec<(&'u Pod, Sample)>,
}

#[derive(Default)]
struct Workload {
    /// By name.
    pods: BTreeMap<String, Resident>,
    demand: Demand,
    /// As far back as its lag needs, oldest first.
    past: VecDeque<Snapshot>,
    /// The last sample of each pod that has stopped, for the fault `stale-pod-metrics`.
    stale: BTreeMap<String, (Pod, Sample)>,
}

impl Workload {
    fn snapshot(&self, now: Instant) -> Snapshot {
        let serving = self.pods.values().filter(|pod| pod.serves()).count();
        let running = self.pods.values().filter(|pod| pod.is_running());
        let pods =
            running.map(|it| (it.pod.metadata.uid.clone(), self.demand.sample(it, serving, now)));
        Snapshot { taken: now, levels: self.demand.levels.clone(), pods: pods.collect() }
    }

    fn remember(&mut self, now: Instant) {
        // The first load counts as having always been there: a past of no usage would be made up.
        if self.demand.lag.is_zero() || self.demand.levels.is_empty() {
            return self.past.clear();
        }
        self.past.push_back(self.snapshot(now));
        while self.past.get(1).is_some_and(|next| now.duration_since(next.taken) >= self.demand.lag)
        {
            self.past.pop_front();
        }
    }
}

#[derive(Default)]
pub(super) struct Usage {
    workloads: BTreeMap<String, Workload>,
    /// The workload of each pod, by namespace and name.
    owners: HashMap<(String, String), String>,
    pub(super) nodes: BTreeMap<String, Node>,
    faults: Vec<Fault>,
    seed: u64,
}

impl Usage {
    pub(super) fn new(faults: Vec<Fault>, seed: u64) -> Self {
        Self { faults, seed, ..Self::default() }
    }

    pub(super) fn is_blank(&self) -> bool {
        self.faults.contains(&Fault::EmptyMetrics)
    }

    pub(super) fn follow_nodes(&mut self, change: Change<Node>) {
        let named = |node: Node| (node.metadata.name.clone(), node);
        match change {
            Change::Listed(nodes) => self.nodes = nodes.into_iter().map(named).collect(),
            Change::Applied(node) => self.nodes.extend([named(node)]),
            Change::Deleted(node) => drop(self.nodes.remove(&node.name)),
            Change::Broke(_) | Change::Watching => {}
        }
    }

    pub(super) fn follow_pods(&mut self, change: Change<Pod>, now: Instant) {
        let key = |pod: &Pod| (pod.metadata.namespace.clone(), pod.metadata.name.clone());
        match change {
            Change::Listed(pods) => {
                let listed = BTreeSet::from_iter(pods.iter().map(key));
                let gone =
                    Vec::from_iter(self.owners.keys().filter(|it| !listed.contains(it)).cloned());
                gone.into_iter().for_each(|key| self.replace(key, None, now));
                pods.into_iter().for_each(|pod| self.replace(key(&pod), Some(pod), now));
            }
            Change::Applied(pod) => self.replace(key(&pod), Some(pod), now),
            Change::Deleted(pod) => self.replace((pod.namespace, pod.name), None, now),
            Change::Broke(_) | Change::Watching => {}
        }
    }

    fn replace(&mut self, key: (String, String), pod: Option<Pod>, now: Instant) {
        let old = self.owners.remove(&key).and_then(|workload| self.workloads.get_mut(&workload));
        let new =
            pod.map(|pod| Resident::new(pod, old.as_ref().and_then(|it| it.pods.get(&key.1)), now));
        if let Some(old) = old {
            let has_stopped = self.faults.contains(&Fault::StalePodMetrics)
                && new.as_ref().is_none_or(|it| !it.is_running());
            let last = has_stopped
                .then(|| old.snapshot(now).pods.remove(&old.pods.get(&key.1)?.pod.metadata.uid))
                .flatten();
            let before = old.pods.remove(&key.1).map(|it| it.pod);
            old.stale.extend(before.zip(last).map(|stale| (key.1.clone(), stale)));
        }
        if let Some(new) = new {
            self.owners.insert(key.clone(), new.workload.clone());
            self.workloads.entry(new.workload.clone()).or_default().pods.insert(key.1, new);
        }
    }

    /// Takes all of `load` but its amounts, and returns the amounts so far.
    pub(super) fn begin(&mut self, load: &Load, now: Instant) -> Levels {
        let workload = self.workloads.entry(load.workload.clone()).or_default();
        workload.demand.adopt(load);
        workload.remember(now);
        let first = workload
            .pods
            .values()
            .max_by_key(|it| (!it.pod.metadata.is_deleting(), it.pod.metadata.version()))
            .and_then(|it| it.pod.containers().next())
            .map(|it| it.name.clone());
        // The first container has two spellings. Its amounts move to the one that this load uses.
        if first.is_some() && (load.container.is_none() || load.container == first) {
            let other = if load.container.is_some() { None } else { first };
            for series in [Series::Cpu, Series::Memory] {
                let level = workload.demand.levels.remove(&series(other.clone()));
                workload
                    .demand
                    .levels
                    .extend(level.map(|level| (series(load.container.clone()), level)));
            }
        }
        workload.demand.levels.clone()
    }

    pub(super) fn set_levels(&mut self, workload: &str, levels: Levels) {
        self.workloads.entry(workload.to_owned()).or_default().demand.levels.extend(levels);
    }

    pub(super) fn remember(&mut self, now: Instant) {
        self.workloads.values_mut().for_each(|workload| workload.remember(now));
    }

    /// The names of the containers of all the workload's pods, which differ during a rollout.
    pub(super) fn containers(&self, workload: &str) -> Option<BTreeSet<String>> {
        let pods = self.workloads.get(workload)?.pods.values();
        let names = pods.flat_map(|it| it.pod.containers()).map(|it| it.name.clone());
        Some(BTreeSet::from_iter(names)).filter(|it| !it.is_empty())
    }

    /// The workloads with a pod that `is_wanted`, whether it runs or not.
    pub(super) fn with_pods<'u>(
        &'u self,
        is_wanted: impl Fn(&Meta) -> bool + 'u,
    ) -> impl Iterator<Item = &'u String> {
        let pods = |it: &'u Workload| {
            it.pods.values().map(|it| &it.pod).chain(it.stale.values().map(|it| &it.0))
        };
        self.workloads
            .iter()
            .filter(move |(_, it)| pods(it).any(|pod| is_wanted(&pod.metadata)))
            .map(|(name, _)| name)
    }

    pub(super) fn with_series<'u>(
        &'u self,
        series: &'u Series,
    ) -> impl Iterator<Item = &'u String> {
        self.workloads
            .iter()
            .filter(|(_, it)| it.demand.levels.contains_key(series))
            .map(|(name, _)| name)
    }

    pub(super) fn offer(&self, workload: &str, now: Instant) -> Offer<'_> {
        let Some(workload) = self.workloads.get(workload).filter(|_| !self.is_blank()) else {
            return Offer { age: Duration::ZERO, levels: Levels::new(), pods: Vec::new() };
        };
        let snapshot =
            workload.past.front().map_or_else(|| Cow::Owned(workload.snapshot(now)), Cow::Borrowed);
        let running = workload.pods.values().filter(|it| it.is_running());
        let mut pods =
            Vec::from_iter(running.filter_map(|it| {
                Some((&it.pod, snapshot.pods.get(&it.pod.metadata.uid)?.clone()))
            }));
        if let share @ 1.. = workload.demand.missing {
            pods.sort_by_cached_key(|(pod, _)| {
                fastrand::Rng::with_seed(digest(self.seed, &pod.metadata.name)).u64(..)
            });
            // Short of 100%, one is always left.
            pods.truncate((pods.len() * (100 - share) / 100).max((share < 100).into()));
        }
        let stale = workload
            .stale
            .iter()
            .filter(|(name, _)| workload.pods.get(*name).is_none_or(|it| !it.is_running()));
        pods.extend(stale.map(|(_, (pod, sample))| (pod, sample.clone())));
        Offer { age: now.duration_since(snapshot.taken), levels: snapshot.levels.clone(), pods }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        client::names::{NAMESPACE, WORKLOAD},
        scenario::Spike,
        units::{Percent, Quantity},
    };

    fn pod(name: &str, state: &str) -> Pod {
        let mut metadata =
            json!({"name": name, "uid": name, "namespace": NAMESPACE, "labels": {WORKLOAD: "web"}});
        metadata["deletionTimestamp"] = json!((state == "terminating").then_some("soon"));
        let ready = if ["starting", "crashed"].contains(&state) { "False" } else { "True" };
        let mut status = json!({"phase": if state == "pending" { "Pending" } else { "Running" }, "conditions": [{"type": "Ready", "status": ready}]});
        if state == "crashed" {
            status["containerStatuses"] =
                json!([{"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
        }
        serde_json::from_value(json!({"metadata": metadata, "spec": {"containers": [{"name": "main"}]}, "status": status})).unwrap()
    }

    fn loaded(load: Load, states: &[&str], start: Instant) -> Usage {
        let mut usage = Usage::default();
        let pods = states.iter().enumerate().map(|(index, state)| pod(&index.to_string(), state));
        usage.follow_pods(Change::Listed(pods.collect()), start);
        let load = load.cpu(Quantity::millicores(900));
        usage.begin(&load, start);
        usage.set_levels("web", load.levels());
        usage
    }

    fn millicores(usage: &Usage, at: Instant) -> Vec<u128> {
        usage
            .offer("web", at)
            .pods
            .iter()
            .map(|(_, sample)| sample.containers[0].1.cpu / 1_000_000)
            .collect()
    }

    #[test]
    fn ready_pods_share_the_load_and_others_have_only_their_spikes() {
        let (start, spike) =
            (Instant::now(), |cpu| Spike::default().cpu(Quantity::millicores(cpu)));
        let load =
            Load::new("web").startup(spike(7)).shutdown(spike(9).lasting(Duration::from_secs(5)));
        let usage = loaded(load, &["ready", "ready", "starting", "terminating", "pending"], start);
        assert_eq!(millicores(&usage, start), [450, 450, 7, 9]);
        assert_eq!(millicores(&usage, start + Duration::from_secs(5)), [450, 450, 7, 0]);
    }

    #[test]
    fn a_late_sample_knows_neither_the_new_load_nor_the_new_pod() {
        let start = Instant::now();
        let mut usage = loaded(Load::new("web").lag(Duration::from_secs(2)), &["ready"], start);
        usage.remember(start);
        usage.set_levels("web", Load::new("web").cpu(Quantity::millicores(600)).levels());
        let served = [1, 2, 3, 4].map(|second| {
            let now = start + Duration::from_secs(second);
            usage.remember(now);
            usage.follow_pods(Change::Applied(pod("new", "ready")), now);
            millicores(&usage, now)
        });
        assert_eq!(served, [vec![900], vec![900], vec![600], vec![300, 300]]);
    }

    #[test]
    fn a_container_that_is_not_running_has_no_sample() {
        let start = Instant::now();
        let mut usage = loaded(Load::new("web"), &["ready", "ready"], start);
        usage.follow_pods(Change::Applied(pod("1", "crashed")), start);
        assert_eq!(millicores(&usage, start), [900]);
    }

    #[test]
    fn only_a_full_share_leaves_no_sample() {
        let start = Instant::now();
        let served = |share| {
            millicores(
                &loaded(Load::new("web").missing(Percent(share)), &["ready"; 4], start),
                start,
            )
            .len()
        };
        assert_eq!([0, 1, 50, 99, 100].map(served), [4, 3, 2, 1, 0]);
    }
}
