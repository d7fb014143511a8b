use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Behaviour;
use crate::base::units::{Quantity, duration};

/// A Deployment with one container.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Workload {
    /// Pods that are Ready before the first phase; 1 by default, as for a Deployment.
    #[serde(default = "default_replicas")]
    pub replicas: u32,
    /// Each pod's CPU request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Quantity>,
    /// Each pod's memory request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Quantity>,
    /// How the fake node treats its pods.
    #[serde(default, alias = "behavior", skip_serializing_if = "Behaviour::is_default")]
    pub behaviour: Behaviour,
    /// How long its pods stay on a node that is unreachable or not ready; 5 minutes by default.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub evict_after: Option<Duration>,
    /// How many of its pods a drain may have unavailable at once. It makes a PodDisruptionBudget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disruption_budget: Option<u32>,
}

pub(super) fn default_replicas() -> u32 {
    1
}

impl Workload {
    /// The name of its container.
    #[doc(hidden)]
    pub const CONTAINER: &str = "main";

    /// A workload that begins with `replicas` pods and requests nothing.
    pub fn new(replicas: u32) -> Self {
        Self {
            replicas,
            cpu: None,
            memory: None,
            behaviour: Behaviour::default(),
            evict_after: None,
            disruption_budget: None,
        }
    }

    /// Sets each pod's CPU request.
    pub fn cpu(self, cpu: Quantity) -> Self {
        Self { cpu: Some(cpu), ..self }
    }

    /// Sets each pod's memory request.
    pub fn memory(self, memory: Quantity) -> Self {
        Self { memory: Some(memory), ..self }
    }

    /// Sets how the fake node treats its pods.
    pub fn behaviour(self, behaviour: Behaviour) -> Self {
        Self { behaviour, ..self }
    }

    /// Sets how long its pods stay on a failed node.
    pub fn evict_after(self, time: Duration) -> Self {
        Self { evict_after: Some(time), ..self }
    }

    /// Sets how many of its pods a drain may have unavailable at once.
    pub fn disruption_budget(self, pods: u32) -> Self {
        Self { disruption_budget: Some(pods), ..self }
    }
}
