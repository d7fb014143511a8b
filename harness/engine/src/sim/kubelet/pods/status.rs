//! A pod's status, as far as a kubelet writes it.

use std::net::IpAddr;

use compact_str::CompactString;
use kubegale_model::history::PodPhase;
use serde::{Deserialize, Serialize};

use super::spec::Resources;
use crate::{
    client::{Amounts, objects::unless_empty},
    sim::kubelet::time::Time,
};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    #[serde(alias = "1")]
    pub(super) phase: PodPhase,
    #[serde(alias = "4", deserialize_with = "unless_empty")]
    pub(super) reason: Option<String>,
    #[serde(alias = "3", deserialize_with = "unless_empty")]
    pub(super) message: Option<String>,
    #[serde(alias = "17")]
    pub(super) observed_generation: u64,
    #[serde(alias = "2")]
    pub(super) conditions: Vec<Condition>,
    #[serde(alias = "7")]
    pub(super) start_time: Option<Time>,
    #[serde(alias = "5", rename = "hostIP", deserialize_with = "unless_empty")]
    pub(super) host_ip: Option<String>,
    #[serde(alias = "6", rename = "podIP", deserialize_with = "unless_empty")]
    pub(super) pod_ip: Option<String>,
    #[serde(alias = "10")]
    pub(super) init_container_statuses: Vec<ContainerStatus>,
    #[serde(alias = "8")]
    pub(super) container_statuses: Vec<ContainerStatus>,
    #[serde(alias = "13")]
    pub(super) ephemeral_container_statuses: Vec<ContainerStatus>,
}

/// An absent reason or message is written as `null`, which is how a patch removes one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    #[serde(alias = "1")]
    pub(super) r#type: CompactString,
    #[serde(alias = "2")]
    pub(super) status: CompactString,
    #[serde(alias = "5", deserialize_with = "unless_empty")]
    pub(super) reason: Option<String>,
    #[serde(alias = "6", deserialize_with = "unless_empty")]
    pub(super) message: Option<String>,
    #[serde(alias = "7")]
    pub(super) observed_generation: u64,
    #[serde(alias = "4")]
    pub(super) last_transition_time: Time,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ContainerStatus {
    #[serde(alias = "1")]
    pub(super) name: String,
    #[serde(alias = "6")]
    pub(super) image: String,
    #[serde(alias = "7", rename = "imageID")]
    pub(super) image_id: String,
    #[serde(
        alias = "8",
        rename = "containerID",
        skip_serializing_if = "Option::is_none",
        deserialize_with = "unless_empty"
    )]
    pub(super) container_id: Option<String>,
    #[serde(alias = "2")]
    pub(super) state: State,
    #[serde(alias = "3")]
    pub(super) last_state: State,
    #[serde(alias = "4")]
    pub(super) ready: bool,
    #[serde(alias = "9", skip_serializing_if = "Option::is_none")]
    pub(super) started: Option<bool>,
    #[serde(alias = "5")]
    pub(super) restart_count: u32,
    #[serde(alias = "11", skip_serializing_if = "Option::is_none")]
    pub(super) resources: Option<Resources>,
    #[serde(alias = "10", skip_serializing_if = "Amounts::is_empty")]
    pub(super) allocated_resources: Amounts,
    #[serde(alias = "12", skip_serializing_if = "Vec::is_empty")]
    pub(super) volume_mounts: Vec<VolumeMount>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "States", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum State {
    Waiting {
        reason: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
    Running {
        started_at: Time,
    },
    Terminated(Box<Exit>),
    #[serde(untagged)]
    None {},
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Exit {
    #[serde(alias = "1")]
    pub(super) exit_code: i32,
    #[serde(alias = "3")]
    pub(super) reason: String,
    #[serde(
        alias = "4",
        skip_serializing_if = "Option::is_none",
        deserialize_with = "unless_empty"
    )]
    pub(super) message: Option<String>,
    #[serde(alias = "5", deserialize_with = "unless_empty")]
    pub(super) started_at: Option<Time>,
    #[serde(alias = "6", deserialize_with = "unless_empty")]
    pub(super) finished_at: Option<Time>,
    #[serde(
        alias = "7",
        rename = "containerID",
        skip_serializing_if = "Option::is_none",
        deserialize_with = "unless_empty"
    )]
    pub(super) container_id: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VolumeMount {
    #[serde(alias = "1")]
    pub(super) name: CompactString,
    #[serde(alias = "2")]
    pub(super) mount_path: CompactString,
    #[serde(alias = "3")]
    pub(super) read_only: bool,
    #[serde(alias = "4", skip_serializing_if = "Option::is_none")]
    pub(super) recursive_read_only: Option<CompactString>,
}

/// A [`State`] as it is sent, with at most one member.
#[derive(Deserialize)]
struct States {
    #[serde(alias = "1")]
    waiting: Option<Waiting>,
    #[serde(alias = "2")]
    running: Option<Running>,
    #[serde(alias = "3")]
    terminated: Option<Box<Exit>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Waiting {
    #[serde(alias = "1")]
    reason: String,
    #[serde(alias = "2", deserialize_with = "unless_empty")]
    message: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    #[serde(alias = "1", default)]
    started_at: Time,
}

impl From<States> for State {
    fn from(States { waiting, running, terminated }: States) -> Self {
        let waiting = waiting.map(|Waiting { reason, message }| Self::Waiting { reason, message });
        let running = running.map(|Running { started_at }| Self::Running { started_at });
        terminated.map(Self::Terminated).or(running).or(waiting).unwrap_or_default()
    }
}

impl Default for State {
    fn default() -> Self {
        Self::None {}
    }
}

impl State {
    pub(super) fn waiting(reason: &str, message: Option<String>) -> Self {
        Self::Waiting { reason: reason.to_owned(), message }
    }

    pub(super) fn waiting_reason(&self) -> Option<&str> {
        match self {
            Self::Waiting { reason, .. } => Some(reason),
            _ => None,
        }
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self, Self::Running { .. })
    }

    pub(super) fn exit(&self) -> Option<&Exit> {
        match self {
            Self::Terminated(exit) => Some(exit),
            _ => None,
        }
    }
}

impl Status {
    /// Without the conditions that others write.
    pub(super) fn our_part(&self) -> Self {
        let mut status = self.clone();
        status.conditions.retain(|condition| super::conditions::is_ours(&condition.r#type));
        status
    }

    pub(super) fn condition(&self, r#type: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == r#type)
    }

    pub(super) fn holds(&self, r#type: &str) -> bool {
        self.condition(r#type).is_some_and(|condition| condition.status == "True")
    }

    pub(super) fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        let inits = self.init_container_statuses.iter();
        inits.chain(&self.container_statuses).chain(&self.ephemeral_container_statuses)
    }

    pub(super) fn container(&self, name: &str) -> Option<&ContainerStatus> {
        self.containers().find(|container| container.name == name)
    }

    pub(super) fn address(&self) -> Option<IpAddr> {
        self.pod_ip.as_ref()?.parse().ok()
    }

    /// Whether it shows all of `ours` that matters. The rest is not compared, since an older API
    /// server drops the fields that it does not know.
    pub(super) fn shows(&self, ours: &Self) -> bool {
        let has_condition = |ours: &Condition| {
            self.condition(&ours.r#type).is_some_and(|it| it.status == ours.status)
        };
        let gist =
            |it: &ContainerStatus| (it.ready, it.restart_count, std::mem::discriminant(&it.state));
        let has_container =
            |ours: &ContainerStatus| self.container(&ours.name).map(gist) == Some(gist(ours));
        (self.phase, &self.pod_ip) == (ours.phase, &ours.pod_ip)
            && ours.conditions.iter().all(has_condition)
            && ours.containers().all(has_container)
    }
}

/// How far along a phase is. It never falls.
pub(super) fn progress(phase: PodPhase) -> u8 {
    match phase {
        PodPhase::Pending | PodPhase::Unknown => 0,
        PodPhase::Running => 1,
        PodPhase::Succeeded | PodPhase::Failed => 2,
    }
}
