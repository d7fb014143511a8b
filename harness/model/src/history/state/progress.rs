//! How far each operation under way has come, and whether it has met its condition or never can.

use std::{collections::HashSet, time::Duration};

use super::{ClusterState, PendingWrites};
use crate::{
    history::{CommandOutcome, Event, Moment, OpStart, Owner},
    plan::{Disruption, Effect, OpId, Target, WaitCondition},
};

/// How long the scheduler gets to place a pod for which no node will be added.
const LAST_CHANCE: Duration = Duration::from_secs(5);

/// One operation that waits.
#[derive(Debug, Clone)]
pub struct Progress {
    pub(crate) target: Target,
    pub(crate) writes: PendingWrites,
    /// The pods that it asked to go, or that were told to on a failed node, and are still there.
    pub(super) doomed: HashSet<String>,
    /// The workload's replica count when the operation began.
    replicas_before: u32,
    /// The group that it resizes, if it does.
    resized: Option<String>,
    /// Why the cloud would not resize the group.
    refusal_to_resize: Option<String>,
    pub(crate) is_cut_short: bool,
    pub(crate) command: Option<CommandOutcome>,
    /// How many calls it repeated, and the last refusal.
    pub(crate) retries: Option<(u64, String)>,
}

impl Progress {
    /// Whether it has made all its requests, and there were none.
    pub fn wrote_nothing(&self) -> bool {
        matches!(self.target.condition, WaitCondition::Written | WaitCondition::Answered)
            && self.writes.is_under_way
            && self.writes.by_object.is_empty()
    }

    /// Whether each write so far has had its effect.
    pub fn has_no_open_write(&self) -> bool {
        self.writes.open == 0
    }

    /// Whether a watch of the operation has shown `object`.
    pub fn has_seen(&self, object: &str) -> bool {
        self.writes.latest.contains_key(object)
    }
}

impl ClusterState {
    pub fn progress(&self, op: OpId) -> Option<&Progress> {
        self.ops.get(&op)
    }

    pub(crate) fn take_progress(&mut self, op: OpId) -> Option<Progress> {
        self.ops.remove(&op)
    }

    pub(super) fn begin(&mut self, at: Moment, OpStart { op, target, effect, .. }: &OpStart) {
        if let Some(Effect::Disrupted { nodes, disruption }) = effect
            && (disruption.fails_nodes() || *disruption == Disruption::Restored)
        {
            self.set_failed(nodes, disruption.fails_nodes(), at);
        }
        let Some(target) = target else { return };
        // An earlier rest says nothing about how the HPA takes the latest change.
        if let Some(workload) = target.workload()
            && target.rest.is_some()
        {
            let counts = self.counts_mut(workload);
            (counts.since, counts.hpa_reads) = (at, 0);
        }
        let progress = Progress {
            target: target.clone(),
            writes: PendingWrites::default(),
            doomed: HashSet::new(),
            replicas_before: target.workload().map_or(0, |it| self.counts(it).replicas),
            resized: if let Some(Effect::Resized { group }) = effect {
                Some(group.clone())
            } else {
                None
            },
            refusal_to_resize: None,
            is_cut_short: false,
            command: None,
            retries: None,
        };
        self.ops.insert(*op, progress);
    }

    /// Follows an event of one operation.
    pub(super) fn advance(&mut self, op: OpId, at: Moment, event: &Event) {
        let Some(progress) = self.ops.get_mut(&op) else { return };
        match event {
            Event::PodDeleteRequested { uid, .. } if self.pods.contains_key(uid) => {
                progress.doomed.insert(uid.clone());
            }
            Event::OpCutShort { replicas, .. } => {
                progress.is_cut_short = true;
                if let (WaitCondition::Scaled(_, to), Some(asked)) =
                    (&mut progress.target.condition, replicas)
                {
                    *to = *asked;
                }
            }
            Event::CommandEnded { outcome, .. } => {
                progress.command = Some(CommandOutcome::clone(outcome))
            }
            Event::CallsRetried { count, last_refusal, .. } => {
                progress.retries = Some((*count, last_refusal.clone()))
            }
            Event::OpEnded { .. } => drop(self.ops.remove(&op)),
            _ => progress.writes.apply(at, event),
        }
    }

    pub(super) fn note_resize(&mut self, group: &str, refusal: &Option<String>) {
        for progress in self.ops.values_mut().filter(|it| it.resized.as_deref() == Some(group)) {
            progress.refusal_to_resize.clone_from(refusal);
        }
    }

    /// A pod of `workload` that is still unschedulable a while after the autoscaler
    /// found that no group can take it, with the reason. A pod that is going could yet make room.
    pub fn hopeless(&self, workload: &str, now: Moment) -> Option<String> {
        let refused = self.refusals.iter().filter(|(_, (at, _))| now.since(*at) >= LAST_CHANCE);
        let pods = refused
            .filter_map(|(uid, (_, reason))| Some((&**self.pods.get(uid)?, reason.as_str())));
        let stuck = pods.filter(|(pod, _)| pod.node.is_none() && pod.workload == workload);
        let first =
            stuck.min_by_key(|(pod, _)| &pod.name).filter(|_| self.pods().all(|pod| !pod.deleting));
        first.map(|(pod, reason)| format!("no group can take {}: {reason}", pod.key()))
    }

    /// What keeps an operation from ever ending: such a pod, or the cloud's refusal.
    pub fn obstacle(&self, op: OpId, now: Moment) -> Option<String> {
        let Progress { target, refusal_to_resize, .. } = self.ops.get(&op)?;
        if refusal_to_resize.is_some() || self.refusals.is_empty() {
            return refusal_to_resize.clone();
        }
        let has_all = |workload: &&str| matches!(target.condition, WaitCondition::Scaled(_, to) | WaitCondition::Ready(_, to) if self.counts(workload).ready >= to);
        let mut workloads = target
            .workload()
            .filter(|it| !has_all(it))
            .into_iter()
            .chain(self.unfinished_objects(op));
        workloads.find_map(|it| self.hopeless(it, now))
    }

    /// The objects of an operation that have not reached their state.
    pub fn unfinished_objects(&self, op: OpId) -> impl Iterator<Item = &str> {
        let writes = self.ops.get(&op).into_iter().flat_map(|it| &it.writes.by_object);
        writes
            .filter(|(_, write)| write.done.is_none())
            .map(|(object, _)| self.scenario.workload_named(object))
    }

    pub fn has_reached(&self, op: OpId) -> bool {
        let Some(Progress { target, writes, doomed, replicas_before, command, .. }) =
            self.ops.get(&op)
        else {
            return false;
        };
        match &target.condition {
            WaitCondition::Scaled(workload, replicas) => {
                (self.counts(workload).is_at(*replicas) || self.is_held_up_as_declared(workload))
                    && doomed.is_empty()
            }
            WaitCondition::Ready(workload, replicas) => {
                let counts = self.counts(workload);
                let counts = if Owner::has_replicas(workload) {
                    counts
                } else {
                    counts.or_wanting(*replicas)
                };
                counts.is_at(*replicas) && counts.ready == *replicas
            }
            WaitCondition::Rested(workload) => {
                self.counts(workload).is_whole()
                    && self.autoscalers.get(workload).is_some_and(|hpa| !hpa.is_held_back)
            }
            WaitCondition::Renewed(workload) => {
                writes.is_under_way
                    && doomed.is_empty()
                    && self.counts(workload).or_wanting(*replicas_before).is_whole()
            }
            WaitCondition::Nodes(group, count) => {
                let members = || self.nodes().filter(|node| node.group == *group);
                members().count() == *count as usize
                    && members()
                        .all(|node| node.ready && !node.is_starting && !self.has_failed(&node.name))
            }
            WaitCondition::Empty(nodes) => {
                nodes.iter().all(|node| self.pods_per_node.get(node).is_none_or(|&pods| pods == 0))
            }
            WaitCondition::Written | WaitCondition::Answered => writes.are_done(),
            WaitCondition::Watched(fewest) => writes.all_met(*fewest),
            WaitCondition::Exited => command.as_ref().is_some_and(|it| it.status.is_some()),
        }
    }
}
