//! Derives a pod's conditions from its containers.

use jiff::Timestamp;
use kubegale_model::history::PodPhase;

use super::{
    container::Container,
    spec::{Pod, Role},
    status::Condition,
};
use crate::sim::kubelet::time::Time;

pub(super) const SANDBOX: &str = "PodReadyToStartContainers";
pub(super) const SCHEDULED: &str = "PodScheduled";
pub(super) const RESIZE_PENDING: &str = "PodResizePending";
pub(super) const RESIZE: [&str; 2] = [RESIZE_PENDING, "PodResizeInProgress"];
const STANDING: [&str; 5] = [SANDBOX, "Initialized", "Ready", "ContainersReady", SCHEDULED];

pub(super) fn is_ours(r#type: &str) -> bool {
    STANDING.contains(&r#type) || RESIZE.contains(&r#type)
}

/// A change of resources that is not yet in force, with the generation that asked for it.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Resize {
    Infeasible(u64, String),
    InProgress(u64),
}

/// What the conditions follow from.
pub(super) struct Grounds<'a> {
    pub(super) pod: &'a Pod,
    pub(super) containers: &'a [Container],
    pub(super) has_sandbox: bool,
    /// The phase that the pod is bound for, which shows here before it shows as the phase.
    pub(super) outcome: Option<PodPhase>,
    pub(super) resize: Option<&'a Resize>,
}

/// Whether a condition holds, with its reason and message.
type Finding = (bool, Option<&'static str>, Option<String>);
const HOLDS: Finding = (true, None, None);

impl Grounds<'_> {
    /// In a kubelet's order. One whose status is as in `earlier` keeps its transition time.
    pub(super) fn conditions(&self, earlier: &[Condition], now: Timestamp) -> Vec<Condition> {
        let generation = self.pod.metadata.generation;
        let resize = self.resize.map(|resize| match resize {
            Resize::Infeasible(asked, why) => {
                (RESIZE[0], (true, Some("Infeasible"), Some(why.clone())), *asked)
            }
            Resize::InProgress(asked) => (RESIZE[1], HOLDS, *asked),
        });
        let findings = [
            (self.has_sandbox, None, None),
            self.initialized(),
            self.ready(),
            self.containers_ready(),
            HOLDS,
        ];
        let standing =
            STANDING.into_iter().zip(findings).map(|(kind, finding)| (kind, finding, generation));
        let condition = |(kind, (holds, reason, message), generation): (&str, Finding, u64)| {
            let status = if holds { "True" } else { "False" };
            let unchanged = earlier.iter().find(|it| it.r#type == kind && it.status == status);
            Condition {
                r#type: kind.into(),
                status: status.into(),
                reason: reason.map(str::to_owned),
                message,
                observed_generation: generation,
                last_transition_time: unchanged.map_or(Time(now), |it| it.last_transition_time),
            }
        };
        resize.into_iter().chain(standing).map(condition).collect()
    }

    fn names(&self, lacking: impl Fn(&Container) -> bool) -> Option<String> {
        let lacking = self.containers.iter().filter(|container| lacking(container));
        let names: Vec<&str> = lacking.map(|container| container.status.name.as_str()).collect();
        (!names.is_empty()).then(|| names.join(" "))
    }

    fn initialized(&self) -> Finding {
        let is_past_it = self.containers.iter().any(|it| it.role == Role::Regular && it.has_run());
        match self.names(|it| it.role.is_init() && !it.has_initialized()) {
            _ if self.outcome == Some(PodPhase::Succeeded) => (true, Some("PodCompleted"), None),
            Some(names) if !is_past_it => {
                let message = format!("containers with incomplete status: [{names}]");
                (false, Some("ContainersNotInitialized"), Some(message))
            }
            _ => HOLDS,
        }
    }

    fn containers_ready(&self) -> Finding {
        match (self.outcome, self.names(|it| it.role.serves() && !it.status.ready)) {
            (Some(PodPhase::Succeeded), _) => (false, Some("PodCompleted"), None),
            (Some(_), _) => (false, Some("PodFailed"), None),
            (None, Some(names)) => {
                let message = format!("containers with unready status: [{names}]");
                (false, Some("ContainersNotReady"), Some(message))
            }
            (None, None) => HOLDS,
        }
    }

    fn ready(&self) -> Finding {
        let gates = self.pod.spec.readiness_gates.iter().map(|gate| &gate.condition_type);
        let closed = gates.filter_map(|gate| match self.pod.status.condition(gate) {
            None => Some(format!(
                "corresponding condition of pod readiness gate {gate:?} does not exist."
            )),
            Some(Condition { status, .. }) if status == "True" => None,
            Some(Condition { status, .. }) => Some(format!(
                "the status of pod readiness gate {gate:?} is not \"True\", but {status}"
            )),
        });
        match (self.containers_ready(), Vec::from_iter(closed)) {
            ((true, ..), closed) if !closed.is_empty() => {
                (false, Some("ReadinessGatesNotReady"), Some(closed.join(", ")))
            }
            (containers, _) => containers,
        }
    }
}
