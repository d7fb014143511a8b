//! Gives pods that no step waits for, such as the first ones, their chance to finish.

use std::{collections::BTreeSet, time::Duration};

use kubegale_model::history::{ClusterState, Event, Moment};
use tokio::time::{sleep, timeout};

use super::{
    obstacles,
    runner::{GLANCE, Runner, STANDSTILL},
};
use crate::sim::kubelet::SLOWNESS;

/// Pods that a controller keeps replacing never stand still.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

impl Runner<'_> {
    /// Waits for the pods that are under way or owed now. `is_end` says that the steps are over.
    pub(super) async fn wait_for_stragglers(&self, is_end: bool) {
        let mut state = self.recorder.state();
        let _ = timeout(STANDSTILL / 4, state.wait_for(|it| !it.has_unseen_workloads()))
            .await
            .map(drop);
        let began = self.recorder.record(Event::AwaitingPods { is_end });
        let awaited = || BTreeSet::from_iter(state.borrow().awaited().cloned());
        match Vec::from_iter(awaited())[..] {
            [] => {}
            [ref name] => self.environment.options.stage(format!("waiting for the pods of {name}")),
            ref names => self
                .environment
                .options
                .stage(format!("waiting for the pods of {} workloads", names.len())),
        }
        while self.is_worth_waiting(&state.borrow(), began, is_end) {
            sleep(GLANCE).await;
        }
        self.give_up(awaited()).await;
        if is_end {
            let unexplained = state.borrow().unexplained() - &awaited();
            self.explain(&unexplained).await;
        }
    }

    /// Waits for the objects that were on their way to the state of a measure when the steps ended.
    pub(super) async fn wait_for_objects(&self) {
        let (state, began) = (self.recorder.state(), self.recorder.now());
        let is_worth_it = |now: Moment| {
            now.since(began) <= LONGEST_WAIT && state.borrow().awaits_objects(&self.scenario, now)
        };
        if is_worth_it(began) {
            self.environment.options.stage("waiting for the objects of the measures");
        }
        while is_worth_it(self.recorder.now()) {
            sleep(GLANCE * 5).await;
        }
    }

    /// All workloads share one queue in the cluster, so none has stood still while another moves.
    fn is_worth_waiting(&self, state: &ClusterState, began: Moment, is_end: bool) -> bool {
        let now = self.recorder.now();
        let mut hopeful = state.awaited().filter(|it| state.hopeless(it, now).is_none());
        let (waited, standstill) = (now.since(began), state.standstill(now));
        if standstill <= STANDSTILL && waited <= LONGEST_WAIT {
            return hopeful.next().is_some();
        }
        let patience = STANDSTILL + SLOWNESS + state.longest_pause();
        let may_move = standstill <= patience && waited <= patience + LONGEST_WAIT;
        hopeful.any(|it| may_move || (is_end && waited <= self.scenario.loosest_pod_limit(it)))
    }

    /// Records that these workloads are no longer waited for, and what holds them up.
    pub(super) async fn give_up(&self, workloads: BTreeSet<String>) {
        if workloads.is_empty() {
            return;
        }
        self.recorder.record(Event::GaveUp(workloads.iter().cloned().collect()));
        self.explain(&workloads).await;
    }

    async fn explain(&self, workloads: &BTreeSet<String>) {
        if self.environment.control_plane.serves_the_api() {
            obstacles::record(workloads, self.environment.api(), self.recorder).await;
        }
    }
}
