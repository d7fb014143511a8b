//! What the history holds of a workload's spec, beyond its number of replicas.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::Labels;

/// What decides when a controller has to create or delete a pod.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadSpec {
    /// The resource version, which ties a change to the step that wrote it.
    pub version: u64,
    /// A digest of the pod template.
    pub template: u64,
    pub strategy: Strategy,
    pub min_ready_seconds: u32,
    pub replaces_when: Replacement,
    pub job: Option<JobSpec>,
    pub is_paused: bool,
    /// Whether it was created paused, and so has no ReplicaSet to make pods.
    pub has_no_replica_set: bool,
    /// A DaemonSet leaves its pod on a node that would not get a new one.
    pub keeps_surplus: bool,
    /// Whether a DaemonSet's controller has yet to count the nodes for this generation.
    pub is_uncounted: bool,
    pub is_deleted: bool,
    /// Those of its pod template that a check selects by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
}

/// How pods of an earlier template are replaced.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Strategy {
    #[default]
    OnDelete,
    Recreate,
    RollingUpdate {
        surge: u32,
        unavailable: u32,
        partition: u32,
    },
}

/// How far gone a pod must be before its controller makes another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Replacement {
    #[default]
    Terminating,
    Terminated,
    Gone,
}

/// A Job's replicas are its parallelism, or 0 while it is suspended and once it has finished.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobSpec {
    /// Without the indexes that have failed for good.
    pub completions: Option<u32>,
    /// Whether it has failed for outliving `activeDeadlineSeconds`.
    #[serde(default)]
    pub is_past_deadline: bool,
}
