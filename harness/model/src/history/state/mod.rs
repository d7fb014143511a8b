//! The state of the cluster after the events so far.

mod counts;
mod pending_writes;
mod progress;
mod start_times;
mod stragglers;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

pub use counts::Counts;
pub(crate) use pending_writes::{PendingWrite, PendingWrites};
pub use progress::Progress;
use stragglers::Stragglers;

use super::{
    CloudAnswer, Event, Moment, NodeState, PodState, Trips,
    autoscaling::{Autoscaler, SHORTEST_SYNC},
};
use crate::{
    plan::OpId,
    scenario::{Owner, Scenario},
};

/// Follows the events of a history. The runner waits on one, and the checkers replay another.
#[derive(Debug)]
pub struct ClusterState {
    scenario: Scenario,
    pods: HashMap<String, Arc<PodState>>,
    workloads: BTreeMap<String, Counts>,
    autoscalers: HashMap<String, Autoscaler>,
    nodes: HashMap<String, NodeState>,
    /// The pods that an autoscaler has turned down, with when and why.
    refusals: HashMap<String, (Moment, String)>,
    pods_per_node: HashMap<String, u32>,
    /// The nodes that a step has put out of action. Their pods look Ready for a good while yet.
    failed_nodes: HashSet<String>,
    /// The operations under way that wait for something.
    ops: BTreeMap<OpId, Progress>,
    stragglers: Stragglers,
    /// Only while a run is under way. The checkers follow them once, by themselves.
    trips: Option<Trips>,
}

impl ClusterState {
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            scenario: scenario.declarations(),
            pods: HashMap::new(),
            workloads: BTreeMap::new(),
            autoscalers: HashMap::new(),
            nodes: HashMap::new(),
            refusals: HashMap::new(),
            pods_per_node: HashMap::new(),
            failed_nodes: HashSet::new(),
            ops: BTreeMap::new(),
            stragglers: Stragglers::default(),
            trips: None,
        }
    }

    /// For a run that is under way.
    pub fn live(scenario: &Scenario) -> Self {
        Self { trips: Some(Trips::new(scenario, false)), ..Self::new(scenario) }
    }

    /// Whether the run should go on for an object of a measure that has yet to arrive.
    pub fn awaits_objects(&self, scenario: &Scenario, now: Moment) -> bool {
        self.trips.as_ref().is_some_and(|it| it.are_worth_waiting_for(scenario, now))
    }

    pub fn counts(&self, workload: &str) -> Counts {
        self.workloads.get(workload).copied().unwrap_or_default()
    }

    pub(crate) fn autoscaler(&self, workload: &str) -> Option<&Autoscaler> {
        self.autoscalers.get(workload)
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.nodes.contains_key(name)
    }

    pub(crate) fn has_failed(&self, node: &str) -> bool {
        self.failed_nodes.contains(node)
    }

    pub fn workloads(&self) -> impl Iterator<Item = (&String, &Counts)> {
        self.workloads.iter()
    }

    pub fn pods(&self) -> impl Iterator<Item = &PodState> {
        self.pods.values().map(Arc::as_ref)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &NodeState> {
        self.nodes.values()
    }

    /// The pods that a drain of `nodes` would evict.
    pub fn pods_on<'a>(
        &'a self,
        nodes: &'a BTreeSet<String>,
    ) -> impl Iterator<Item = &'a PodState> {
        self.pods().filter(|pod| {
            pod.is_drainable() && pod.node.as_ref().is_some_and(|node| nodes.contains(node))
        })
    }

    pub(crate) fn is_stranded(&self, pod: &PodState) -> bool {
        pod.node.as_ref().is_some_and(|node| self.failed_nodes.contains(node))
    }

    /// Returns false for an event that repeats what is known, and so is not worth recording.
    pub fn apply(&mut self, at: Moment, event: &Event) -> bool {
        if let Some(op) = event.op() {
            self.advance(op, at, event);
        }
        self.trips.iter_mut().for_each(|it| it.apply(at, event));
        let is_new_spec = self.follow_stragglers(at, event);
        match event {
            Event::SpecSeen { workload, replicas, .. } => {
                // For other kinds, the steps go by the pods that there are.
                let wanted = Owner::has_replicas(workload).then_some(*replicas);
                self.change(workload, at, |state| state.counts_mut(workload).wanted = wanted);
                return is_new_spec;
            }
            Event::NamespaceSeen { .. } => return is_new_spec,
            Event::PodSeen(pod) if self.pods.get(&pod.uid) == Some(pod) => return false,
            Event::PodSeen(pod) => {
                if pod.deleting
                    && self.is_stranded(pod)
                    && self.pods.get(&pod.uid).is_none_or(|it| !it.deleting)
                {
                    for progress in self
                        .ops
                        .values_mut()
                        .filter(|it| it.target.workload() == Some(&pod.workload))
                    {
                        progress.doomed.insert(pod.uid.clone());
                    }
                }
                self.change(&pod.workload, at, |state| {
                    if let Some(before) = state.pods.insert(pod.uid.clone(), Arc::clone(pod)) {
                        state.count(&before, -1);
                    }
                    state.count(pod, 1);
                });
            }
            Event::PodGone { uid } => {
                self.ops.values_mut().for_each(|it| _ = it.doomed.remove(uid));
                let Some(pod) = self.pods.remove(uid) else { return false };
                self.change(&pod.workload, at, |state| state.count(&pod, -1));
            }
            Event::HpaRead(served)
                if !served.samples.is_empty()
                    && self.autoscaler(&served.workload).is_none_or(|it| !it.is_failing) =>
            {
                let counts = self.counts_mut(&served.workload);
                if at.since(counts.since) >= served.age()
                    && (counts.hpa_reads == 0 || at.since(counts.last_hpa_read) >= SHORTEST_SYNC)
                {
                    (counts.hpa_reads, counts.last_hpa_read) = (counts.hpa_reads + 1, at);
                }
            }
            Event::HpaSeen(hpa) => {
                if hpa.is_failing {
                    self.counts_mut(&hpa.workload).hpa_reads = 0;
                }
                return self
                    .autoscalers
                    .insert(hpa.workload.clone(), Autoscaler::clone(hpa))
                    .as_ref()
                    != Some(hpa);
            }
            Event::HpaGone { workload } => drop(self.autoscalers.remove(workload)),
            Event::CloudAnswered(CloudAnswer::Increased { group, refusal, .. }) => {
                self.note_resize(group, refusal)
            }
            Event::NoGroupFits { uid, reason } => {
                _ = self.refusals.entry(uid.clone()).or_insert((at, reason.clone()))
            }
            Event::NodeSeen(node) => {
                // It was gone, and has been made again.
                if !self.nodes.contains_key(&node.name) && self.has_failed(&node.name) {
                    self.set_failed(&[node.name.clone()].into(), false, at);
                }
                return self.nodes.insert(node.name.clone(), NodeState::clone(node)).as_ref()
                    != Some(&**node);
            }
            Event::NodeGone { name } => {
                self.nodes.remove(name);
                self.set_failed(&[name.clone()].into(), true, at);
            }
            Event::OpStarted(start) => self.begin(at, start),
            _ => {}
        }
        true
    }

    fn set_failed(&mut self, nodes: &BTreeSet<String>, failed: bool, at: Moment) {
        let is_on_them =
            |pod: &&PodState| pod.node.as_ref().is_some_and(|node| nodes.contains(node));
        let pods: Vec<PodState> = self.pods().filter(is_on_them).cloned().collect();
        pods.iter().for_each(|pod| self.count(pod, -1));
        match failed {
            true => self.failed_nodes.extend(nodes.iter().cloned()),
            false => self.failed_nodes.retain(|node| !nodes.contains(node)),
        }
        for pod in &pods {
            self.change(&pod.workload, at, |state| state.count(pod, 1));
        }
    }

    fn count(&mut self, pod: &PodState, sign: i32) {
        let add = |count: &mut u32, applies: bool| {
            *count = count.saturating_add_signed(sign * i32::from(applies))
        };
        let works = pod.is_replica() && !self.is_stranded(pod);
        let terminates = pod.deleting && !self.is_stranded(pod);
        let never_ready = works && !pod.ready && self.scenario.is_as_far_as_declared(pod);
        let counts = self.counts_mut(&pod.workload);
        add(&mut counts.replicas, pod.is_replica());
        add(&mut counts.ready, works && pod.ready);
        add(&mut counts.never_ready, never_ready);
        add(&mut counts.terminating, terminates);
        if let Some(node) = pod.node.as_ref().filter(|_| pod.is_drainable()) {
            add(self.pods_per_node.entry(node.clone()).or_default(), true);
        }
    }

    fn counts_mut(&mut self, workload: &str) -> &mut Counts {
        self.workloads.entry(workload.to_owned()).or_default()
    }

    /// Makes an edit, and restarts the workload's rest if that changed its numbers.
    fn change(&mut self, workload: &str, at: Moment, edit: impl FnOnce(&mut Self)) -> bool {
        let before = self.counts(workload).numbers();
        edit(self);
        let counts = self.counts_mut(workload);
        let changed = counts.numbers() != before;
        if changed {
            (counts.since, counts.hpa_reads) = (at, 0);
        }
        changed
    }
}
