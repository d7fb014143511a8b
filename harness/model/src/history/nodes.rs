//! What the history holds of nodes, and of the traffic at the cloud's provider.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::Labels;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeState {
    pub name: String,
    /// Empty if it has no label for one.
    pub group: String,
    pub ready: bool,
    /// Whether it still has the taint that admission gives each new node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_starting: bool,
    /// Whether an autoscaler has tainted it for removal.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_doomed: bool,
    /// Whether its annotation tells the daemon to fail it, whoever set that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_told_to_fail: bool,
    /// A digest of its labels and taints, which decide the DaemonSets that run on it.
    pub placement: u64,
    /// Only those that a check selects by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
    /// Only where requests are watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocatable: Option<Room>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Room {
    pub millicores: u64,
    pub bytes: u64,
}

/// Groups go by their names in the scenario, and instances by their nodes' names.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum CloudAnswer {
    /// The ids that it gave the groups.
    Groups(Vec<String>),
    TargetSize {
        group: String,
        size: u32,
    },
    /// The instances that are not simply running.
    Instances {
        group: String,
        changing: u32,
        failed: Vec<String>,
    },
    Increased {
        group: String,
        instances: Vec<String>,
        refusal: Option<String>,
    },
}
