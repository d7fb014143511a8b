//! Replays a history to find when each operation met its condition. The runner's own word for it
//! is not taken.

use std::collections::BTreeMap;

use super::{ClusterState, Event, Moment, Scenario};
use crate::{
    history::{
        Counts, OpStart, PendingWrites, PodState, Progress, Record, autoscaling::Autoscaler,
    },
    plan::{Effect, Target, WaitCondition},
};

/// An operation as it ran.
#[derive(Debug)]
pub(crate) struct OpRun<'h> {
    pub(crate) op: &'h OpStart,
    pub(crate) start: Moment,
    /// `None` if the run ended first.
    pub(crate) end: Option<Moment>,
    /// How things stood at its end, if it is one that waits.
    pub(crate) progress: Option<Progress>,
    /// When its condition was first met.
    pub(crate) reached: Option<Moment>,
    /// When that first ceased again, with what the object that did it showed.
    pub(crate) left: Option<(Moment, Option<String>)>,
    pub(crate) is_there_at_end: bool,
    /// Its workload at its end.
    pub(crate) counts: Counts,
    /// That workload's HPA at the same time.
    pub(crate) hpa: Option<Autoscaler>,
    /// The nodes of its group at its end, and how many of them were Ready.
    pub(crate) nodes: (usize, usize),
    /// Why it could not have ended well, if an autoscaler said so.
    pub(crate) hopeless: Option<String>,
    /// How many pods a drain began with.
    pub(crate) to_evict: usize,
    /// The pods that a drain left on its nodes.
    pub(crate) not_evicted: Vec<PodState>,
}

impl OpRun<'_> {
    pub(crate) fn effect(&self) -> Option<&Effect> {
        self.op.effect.as_ref()
    }

    pub(crate) fn writes(&self) -> Option<&PendingWrites> {
        self.progress.as_ref().map(|it| &it.writes)
    }

    fn look(&mut self, state: &ClusterState, at: Moment, event: &Event) {
        self.is_there_at_end = state.has_reached(self.op.op);
        if self.is_there_at_end {
            self.reached.get_or_insert(at);
        } else if self.reached.is_some() && self.left.is_none() {
            let cause = if let Event::ObjectSeen(it) = event {
                Some(format!("{}: {}", it.object, it.shown))
            } else {
                None
            };
            self.left = Some((at, cause));
        }
    }

    fn finish(&mut self, state: &mut ClusterState, end: Option<Moment>) {
        self.end = end;
        let Some(target) = &self.op.target else { return };
        if let Some(workload) = target.workload() {
            (self.counts, self.hpa) = (state.counts(workload), state.autoscaler(workload).cloned());
        }
        match &target.condition {
            WaitCondition::Nodes(group, _) => {
                let members = || state.nodes().filter(|node| node.group == *group);
                self.nodes = (members().count(), members().filter(|node| node.ready).count());
            }
            WaitCondition::Empty(nodes) if !self.is_there_at_end => {
                self.not_evicted = state.pods_on(nodes).cloned().collect();
                self.not_evicted.sort_by(|a, b| a.name.cmp(&b.name));
            }
            _ => {}
        }
        self.hopeless = end.and_then(|at| state.obstacle(self.op.op, at));
        self.progress = state.take_progress(self.op.op);
    }
}

/// Returns the operations in the order of their starts, and the state at the run's end.
pub(super) fn replay<'h>(
    scenario: &Scenario,
    records: &'h [Record],
) -> (Vec<OpRun<'h>>, ClusterState) {
    let (mut state, mut runs) = (ClusterState::new(scenario), Vec::<OpRun<'h>>::new());
    // By their ids, the operations under way, and those of them that any event can affect.
    let (mut open, mut watching) = (BTreeMap::new(), BTreeMap::new());
    for &Record { at, ref event } in records {
        if let Event::OpEnded { op, .. } = event {
            watching.remove(op);
            if let Some(index) = open.remove(op) {
                OpRun::finish(&mut runs[index], &mut state, Some(at));
            }
            continue;
        }
        state.apply(at, event);
        if let Event::OpStarted(op) = event {
            open.insert(op.op, runs.len());
            if op.target.as_ref().is_some_and(|it| !it.is_on_own_events()) {
                watching.insert(op.op, runs.len());
            }
            let to_evict = match &op.target {
                Some(Target { condition: WaitCondition::Empty(nodes), .. }) => {
                    state.pods_on(nodes).count()
                }
                _ => 0,
            };
            runs.push(OpRun {
                op,
                start: at,
                end: None,
                progress: None,
                reached: None,
                left: None,
                is_there_at_end: false,
                counts: Counts::default(),
                hpa: None,
                nodes: (0, 0),
                hopeless: None,
                to_evict,
                not_evicted: Vec::new(),
            });
        }
        for &index in event.op().and_then(|op| open.get(&op)).into_iter().chain(watching.values()) {
            runs[index].look(&state, at, event);
        }
    }
    open.into_values().for_each(|index| runs[index].finish(&mut state, None));
    (runs, state)
}
