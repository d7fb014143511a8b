//! The record of a run: one JSON value per line, a [`Header`] and then [`Record`]s.

pub mod autoscaling;
mod backlog;
pub mod census;
mod declared;
mod events;
pub mod logs;
mod measured;
mod nodes;
mod ops;
mod read;
mod redact;
mod state;
mod traffic;
mod trips;
mod upgrade;
mod usage;
mod workloads;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use autoscaling::Amounts;
pub(crate) use backlog::{Backlog, Owed};
pub use events::Event;
pub use logs::{LogLine, LogReading};
pub use measured::{
    MeasuredObject, ObjectState, Routing, Scrape, ScrapeOutcome, Series, SeriesKind, ServiceChange,
    WorkQueue,
};
pub use nodes::{CloudAnswer, NodeState, Room};
pub use ops::{CommandOutcome, OpStart, Sighting, Verb};
pub use read::{History, Unreadable};
pub use redact::HistoryRedactor;
use serde::{Deserialize, Serialize};
pub use state::{ClusterState, Counts, Progress};
pub(crate) use state::{PendingWrite, PendingWrites};
pub use traffic::Traffic;
pub(crate) use trips::{ENDPOINTS, Trip, Trips};
pub use usage::{CallCount, Failover, HARNESS, MachineSample, ProcessSample};
pub use workloads::{JobSpec, Replacement, Strategy, WorkloadSpec};

use crate::{
    base::{Backend, Fault, Labels, Profile},
    scenario::{AllowedLog, Behaviour, Owner, Scenario, SpecDelays},
};

/// The version of `history.jsonl`. Older ones are upgraded as they are read.
pub const FORMAT_VERSION: u32 = 2;

/// Nanoseconds since the run began, on its one monotonic clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(pub u64);

impl Moment {
    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    pub(crate) fn minus(self, time: Duration) -> Self {
        Self(self.0.saturating_sub(Self(0).plus(time).0))
    }

    pub fn plus(self, time: Duration) -> Self {
        Self(self.0.saturating_add(time.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}

/// What is known before anything boots.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub format_version: u32,
    pub kubegale: String,
    pub started_at: String,
    pub platform: String,
    pub cores: usize,
    pub backend: Backend,
    pub profile: Profile,
    pub seed: u64,
    pub faults: Vec<Fault>,
    pub fault_one_in: Option<u32>,
    pub scenario: Scenario,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub at: Moment,
    pub event: Event,
}

/// The stretches of a run, in order. Logs and API metrics are read at the end of each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Period {
    /// Until the nodes can take pods. Outside the scenario's window.
    Boot,
    /// Until the workloads' first replicas are Ready.
    Setup,
    Phase(usize),
}

/// What is watched only where a scenario needs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Subject {
    Nodes,
    Warnings,
    Autoscalers,
    Refusals,
    /// What nodes offer, and what pods take of it.
    Requests,
    Endpoints,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterFacts {
    pub components: Vec<ComponentFacts>,
    /// What else bears on the figures, such as the node image or where etcd keeps its data.
    pub details: BTreeMap<String, String>,
    /// Lines that the back end's own set-up causes.
    pub allowed_logs: Vec<AllowedLog>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ComponentFacts {
    pub name: String,
    pub version: String,
    /// Every flag that differs from upstream's default, other than addresses and credentials.
    pub flags: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodState {
    pub uid: String,
    pub name: String,
    pub workload: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub phase: PodPhase,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ready: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deleting: bool,
    /// Whether one of its containers has failed or been restarted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_crashed: bool,
    /// The scheduler's reason, while it finds no node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unschedulable: Option<String>,
    /// What its annotation declares, if it is not of one of the scenario's own workloads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub behaviour: Option<Arc<Behaviour>>,
    /// Only where HPAs are watched. The whole pod has a request only if all its containers do.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: Amounts,
    /// The hash by which its controller names its template.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
    #[serde(default, skip_serializing_if = "SpecDelays::are_none")]
    pub delays: SpecDelays,
    /// Only those that a check selects by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
    /// What the scheduler sets aside for it, where that is watched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reserved: Option<Box<Room>>,
    /// Whether the scheduler has chosen it to make room for another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_preempted: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub cpu_millis: u64,
    /// How much more it may have used, in children that nobody waited for.
    #[serde(default)]
    pub unseen_cpu_millis: u64,
    pub peak_bytes: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AuditedCall {
    /// When the API server received it.
    pub at: Moment,
    pub client: String,
    pub verb: String,
    /// Empty for the core group.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// Such as `pods/status`. Empty for a path that is no resource.
    pub resource: String,
    /// The path, if it is no resource and no part of discovery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Empty for a call on the whole cluster.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// `[NAMESPACE/]NAME`, if it was on one object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    pub code: u16,
    pub micros: u64,
}

impl PodState {
    pub(crate) fn namespace(&self) -> &str {
        Owner::of(&self.workload).namespace
    }

    /// `NAMESPACE/NAME`, as messages name a pod.
    pub(crate) fn key(&self) -> String {
        format!("{}/{}", self.namespace(), self.name)
    }

    pub(crate) fn is_drainable(&self) -> bool {
        Owner::parse(&self.workload).is_none_or(|owner| owner.kind != "daemonset")
    }

    /// Whether its ReplicaSet counts it as a replica.
    pub fn is_replica(&self) -> bool {
        !self.deleting && !self.phase.is_terminal()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

impl PodPhase {
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum GapCause {
    /// One of the harness's threads did not run.
    Stall,
    /// A watch broke and was resumed: its events came late, but all came.
    WatchResumed,
    /// A watch could not be resumed: events are missing.
    WatchLost,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ApiCall {
    pub verb: String,
    pub group: String,
    pub resource: String,
    pub subresource: String,
    pub scope: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApiSeries {
    pub call: ApiCall,
    pub count: u64,
    /// Each edge in milliseconds, rising, with the number of calls that took no longer.
    pub buckets: Vec<(u64, u64)>,
    /// The time that they took together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}
