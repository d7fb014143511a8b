//! What a scenario declares of a pod: how long it takes, and how far it gets.

use super::{PodPhase, PodState, Scenario};
use crate::scenario::{Delays, Workload, legs::Furthest};

impl Scenario {
    /// The most that the scenario and the pod's manifest hold `pod` up.
    pub(crate) fn delays_of(&self, pod: &PodState) -> Delays {
        let workload = self.workloads.get(&pod.workload).map(|it| &it.behaviour);
        let own = workload.or(pod.behaviour.as_deref()).cloned().unwrap_or_default();
        let on_nodes = self.nodes.values().map(|group| own.over(&group.behaviour));
        let all = on_nodes.chain([own.clone()]).map(|it| Delays::of(&it, pod.delays));
        all.fold(Delays::default(), |a, b| Delays {
            start: a.start.max(b.start),
            stop: a.stop.max(b.stop),
        })
    }

    /// Whether `pod` has come as far as the scenario declares that it gets.
    pub(crate) fn is_as_far_as_declared(&self, pod: &PodState) -> bool {
        self.furthest(pod)
            .is_some_and(|it| it != Furthest::Running || pod.phase == PodPhase::Running)
    }

    /// `None` for a pod that is meant to turn Ready and stay so.
    pub(crate) fn furthest(&self, pod: &PodState) -> Option<Furthest> {
        if pod.node.is_none() && pod.unschedulable.is_some() {
            return self.lets_stay_pending(&pod.workload).then_some(Furthest::Unschedulable);
        }
        let group =
            pod.node.as_ref()?.rsplit_once('-').and_then(|(group, _)| self.nodes.get(group));
        let workload = self.workloads.get(&pod.workload);
        let own = pod.behaviour.as_deref().or(workload.map(|workload| &workload.behaviour));
        let behaviour = own
            .cloned()
            .unwrap_or_default()
            .over(&group.map(|it| it.behaviour.clone()).unwrap_or_default());
        let exits = behaviour.run.is_some() || behaviour.crash_loop == Some(true);
        let is_other_container =
            behaviour.container.is_some_and(|name| name != Workload::CONTAINER);
        if workload.is_some() && is_other_container {
            None
        } else if behaviour.image_pull_failure == Some(true) || (exits && pod.has_crashed) {
            // Until it has exited, a container may yet turn ready, and is timed like any other.
            Some(Furthest::Bound)
        } else {
            (behaviour.never_ready == Some(true)).then_some(Furthest::Running)
        }
    }
}
