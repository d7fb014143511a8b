//! What the node reads of a pod.

use std::time::Duration;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{references, references::Reference, status::Status};
use crate::client::{
    Amounts, Pairs,
    objects::{Hooks, Meta, Object, Probe, or_default},
};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Pod {
    #[serde(alias = "1")]
    pub(super) metadata: Meta,
    #[serde(alias = "2")]
    pub(super) spec: Spec,
    #[serde(alias = "3")]
    pub(super) status: Status,
}

impl Object for Pod {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    #[serde(alias = "10")]
    pub(super) node_name: String,
    #[serde(alias = "7")]
    pub(super) node_selector: Pairs,
    #[serde(alias = "11")]
    pub(super) host_network: bool,
    #[serde(alias = "3")]
    pub(super) restart_policy: RestartPolicy,
    #[serde(alias = "28")]
    pub(super) readiness_gates: Vec<Gate>,
    #[serde(alias = "5")]
    pub(super) active_deadline_seconds: Option<u64>,
    #[serde(alias = "4")]
    termination_grace_period_seconds: Option<i64>,
    #[serde(alias = "20")]
    init_containers: Vec<Container>,
    #[serde(alias = "2", deserialize_with = "or_default")]
    containers: Vec<Container>,
    #[serde(alias = "34")]
    ephemeral_containers: Vec<Ephemeral>,
    #[serde(alias = "1", deserialize_with = "references::of_volumes")]
    volumes: Vec<Reference>,
    #[serde(alias = "40")]
    pub(super) resources: Resources,
    #[serde(alias = "32")]
    pub(super) overhead: Amounts,
    #[serde(alias = "39")]
    pub(super) resource_claims: Vec<Claim>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Claim {
    #[serde(alias = "1")]
    pub(super) name: String,
    /// Empty if the claim is made from a template.
    #[serde(alias = "3")]
    pub(super) resource_claim_name: String,
}

#[derive(Debug, Clone, Deserialize)]
struct Ephemeral(Container);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub(super) enum RestartPolicy {
    #[default]
    Always,
    OnFailure,
    Never,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Gate {
    #[serde(alias = "1")]
    pub(super) condition_type: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Init,
    /// An init container that runs on beside the others.
    Sidecar,
    Regular,
    Ephemeral,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    #[serde(alias = "1")]
    pub(super) name: String,
    #[serde(alias = "2")]
    pub(super) image: String,
    #[serde(alias = "8")]
    pub(super) resources: Resources,
    #[serde(alias = "23")]
    pub(super) resize_policy: Vec<ResizePolicy>,
    #[serde(alias = "9")]
    pub(super) volume_mounts: Vec<VolumeMount>,
    #[serde(alias = "22")]
    pub(super) startup_probe: Option<Probe>,
    #[serde(alias = "11")]
    pub(super) readiness_probe: Option<Probe>,
    #[serde(alias = "12")]
    pub(super) lifecycle: Hooks,
    #[serde(alias = "24")]
    restart_policy: Option<RestartPolicy>,
    #[serde(alias = "25")]
    restart_policy_rules: Vec<RestartRule>,
    #[serde(alias = "7", deserialize_with = "references::of_env")]
    env: Vec<Reference>,
    #[serde(alias = "19", deserialize_with = "references::of_env_from")]
    env_from: Vec<Reference>,
}

/// Every action that a rule can have restarts the container.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RestartRule {
    #[serde(alias = "2")]
    exit_codes: ExitCodes,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct ExitCodes {
    #[serde(alias = "1")]
    operator: String,
    #[serde(alias = "2")]
    values: Vec<i32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Resources {
    #[serde(alias = "2", skip_serializing_if = "Amounts::is_empty")]
    pub(super) requests: Amounts,
    #[serde(alias = "1", skip_serializing_if = "Amounts::is_empty")]
    pub(super) limits: Amounts,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ResizePolicy {
    #[serde(alias = "1")]
    pub(super) resource_name: String,
    #[serde(alias = "2")]
    pub(super) restart_policy: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VolumeMount {
    #[serde(alias = "1")]
    pub(super) name: CompactString,
    #[serde(alias = "3")]
    pub(super) mount_path: CompactString,
    #[serde(alias = "2")]
    pub(super) read_only: bool,
}

impl Pod {
    /// In the order in which they start. Only the end of it ever grows.
    pub(super) fn containers(&self) -> impl Iterator<Item = (Role, &Container)> {
        let Spec { init_containers, containers, ephemeral_containers, .. } = &self.spec;
        let inits = init_containers.iter().map(|container| match container.restart_policy {
            Some(RestartPolicy::Always) => (Role::Sidecar, container),
            _ => (Role::Init, container),
        });
        inits
            .chain(containers.iter().map(|container| (Role::Regular, container)))
            .chain(ephemeral_containers.iter().map(|container| (Role::Ephemeral, &container.0)))
    }

    /// The container's own policy comes before the pod's.
    pub(super) fn restart_policy(&self, container: &Container) -> RestartPolicy {
        container.restart_policy.unwrap_or(self.spec.restart_policy)
    }

    /// Whether the container `name` is started again after this exit.
    pub(super) fn restarts(&self, name: &str, exit_code: i32) -> bool {
        let Some((role, container)) = self.containers().find(|(_, it)| it.name == name) else {
            return false;
        };
        let mut rules = container.restart_policy_rules.iter().map(|it| &it.exit_codes);
        match (role, self.restart_policy(container)) {
            (Role::Ephemeral, _) => false,
            (Role::Init, _) if exit_code == 0 => false,
            _ if rules.any(|it| it.values.contains(&exit_code) == (it.operator == "In")) => true,
            (_, RestartPolicy::Always) => true,
            (_, RestartPolicy::OnFailure) => exit_code != 0,
            (_, RestartPolicy::Never) => false,
        }
    }

    /// Those that it cannot start without: of its volumes, and then of each container, with that container's name.
    pub(super) fn references(&self) -> impl Iterator<Item = (Option<&String>, &Reference)> {
        let mounts = || self.containers().flat_map(|(_, it)| &it.volume_mounts);
        let is_mounted =
            move |it: &&Reference| mounts().any(|mount| it.volume.as_deref() == Some(&mount.name));
        let of_containers = self.containers().flat_map(|(_, container)| {
            container.env_from.iter().chain(&container.env).map(|it| (Some(&container.name), it))
        });
        self.spec
            .volumes
            .iter()
            .filter(is_mounted)
            .map(|it| (None, it))
            .chain(of_containers)
            .filter(|it| !it.1.is_optional)
    }

    pub(super) fn grace(&self) -> Duration {
        let asked = self.metadata.deletion_grace_period_seconds;
        let seconds = asked.or(self.spec.termination_grace_period_seconds).unwrap_or(30);
        Duration::from_secs(seconds.try_into().unwrap_or(0))
    }

    pub(super) fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.metadata.namespace, self.metadata.name)
    }
}

impl Role {
    pub(super) fn is_init(self) -> bool {
        matches!(self, Self::Init | Self::Sidecar)
    }

    /// Whether the pod's readiness depends on it.
    pub(super) fn serves(self) -> bool {
        matches!(self, Self::Regular | Self::Sidecar)
    }
}
