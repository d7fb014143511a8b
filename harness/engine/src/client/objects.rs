//! The few fields that we read of each kind. Decoding no more is what keeps the harness light,
//! and lets one build talk to any release.

use std::time::Duration;

use compact_str::CompactString;
use kubegale_model::{
    base::units::Quantity,
    history::{PodPhase, Room},
    scenario::SpecDelays,
};
use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::Value;

use super::{Amounts, Pairs};

pub(crate) trait Object {
    /// Whether each of its fields has a number, as [`protobuf`](super::protobuf) needs.
    const READS_PROTOBUF: bool = true;

    fn meta(&self) -> &Meta;
}

macro_rules! objects {
    ($($kind:ty),*) => {$(
        impl Object for $kind {
            fn meta(&self) -> &Meta {
                &self.metadata
            }
        }
    )*};
}
objects!(Pod, Node, Header);

impl Object for Dynamic {
    const READS_PROTOBUF: bool = false;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

/// An object of any kind, without its spec and status.
#[derive(Deserialize)]
pub(crate) struct Header {
    #[serde(alias = "1")]
    pub(crate) metadata: Meta,
}

/// An object of any kind, whole.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Dynamic {
    pub(crate) metadata: Meta,
    pub(crate) value: Value,
}

impl TryFrom<Value> for Dynamic {
    type Error = serde_json::Error;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        Ok(Self { metadata: or_default(&value["metadata"])?, value })
    }
}

/// Go writes an empty list as `null` where it is a required field, as in a bookmark.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// Protobuf has an empty text or time where JSON has none.
pub(crate) fn unless_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default + PartialEq>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(Option::deserialize(from)?.filter(|it| *it != T::default()))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListMeta {
    #[serde(alias = "2", default)]
    pub(crate) resource_version: String,
    /// Where the next page begins. Empty on the last.
    #[serde(alias = "3", default)]
    pub(crate) r#continue: String,
}

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub(crate) struct List<T> {
    #[serde(alias = "1")]
    pub(crate) metadata: ListMeta,
    #[serde(alias = "2", deserialize_with = "or_default", default = "Vec::new")]
    pub(crate) items: Vec<T>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Meta {
    #[serde(alias = "1")]
    pub(crate) name: String,
    #[serde(alias = "3")]
    pub(crate) namespace: String,
    #[serde(alias = "5")]
    pub(crate) uid: String,
    #[serde(alias = "6")]
    pub(crate) resource_version: String,
    #[serde(alias = "11")]
    pub(crate) labels: Pairs,
    #[serde(alias = "12")]
    pub(crate) annotations: Pairs,
    #[serde(alias = "7")]
    pub(crate) generation: u64,
    #[serde(alias = "14")]
    pub(crate) finalizers: Vec<String>,
    #[serde(alias = "13")]
    pub(crate) owner_references: Vec<Owner>,
    #[serde(alias = "17")]
    pub(crate) managed_fields: Vec<Writer>,
    #[serde(alias = "10")]
    pub(crate) deletion_grace_period_seconds: Option<i64>,
    #[serde(alias = "9")]
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Owner {
    #[serde(alias = "1")]
    pub(crate) kind: CompactString,
    #[serde(alias = "3")]
    pub(crate) name: CompactString,
    #[serde(alias = "6")]
    pub(crate) controller: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Writer {
    #[serde(alias = "1")]
    pub(crate) manager: CompactString,
}

impl Meta {
    /// The resource version as a number, which rises with each write to a built-in kind.
    pub(crate) fn version(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    pub(crate) fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Pod {
    #[serde(alias = "1")]
    pub(crate) metadata: Meta,
    #[serde(alias = "2")]
    pub(crate) spec: PodSpec,
    #[serde(alias = "3")]
    pub(crate) status: PodStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    #[serde(alias = "10", deserialize_with = "unless_empty")]
    pub(crate) node_name: Option<String>,
    #[serde(alias = "2", deserialize_with = "or_default")]
    containers: Vec<Container>,
    #[serde(alias = "20")]
    init_containers: Vec<Container>,
    #[serde(alias = "40")]
    pub(crate) resources: Resources,
    #[serde(alias = "4")]
    termination_grace_period_seconds: Option<i64>,
    #[serde(alias = "28")]
    readiness_gates: Vec<ReadinessGate>,
    #[serde(alias = "32")]
    overhead: Amounts,
}

#[derive(Debug, Clone, Default, Deserialize)]
struct ReadinessGate {}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    #[serde(alias = "1")]
    pub(crate) name: String,
    #[serde(alias = "8")]
    pub(crate) resources: Resources,
    #[serde(alias = "24")]
    restart_policy: Option<String>,
    #[serde(alias = "22")]
    startup_probe: Probe,
    #[serde(alias = "11")]
    readiness_probe: Probe,
    #[serde(alias = "12")]
    lifecycle: Hooks,
}

impl Container {
    fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Probe {
    #[serde(alias = "2")]
    pub(crate) initial_delay_seconds: u32,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Hooks {
    #[serde(alias = "1")]
    pub(crate) post_start: Hook,
    #[serde(alias = "2")]
    pub(crate) pre_stop: Hook,
}

/// Of a hook's actions, only a sleep says how long it takes.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Hook {
    #[serde(alias = "4")]
    sleep: Sleep,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Sleep {
    #[serde(alias = "1")]
    seconds: u64,
}

impl Hook {
    pub(crate) fn time(self) -> Duration {
        Duration::from_secs(self.sleep.seconds)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Resources {
    #[serde(alias = "2")]
    pub(crate) requests: Amounts,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    #[serde(alias = "1")]
    name: CompactString,
    #[serde(alias = "5")]
    restart_count: u32,
    #[serde(alias = "2")]
    state: ContainerState,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    #[serde(alias = "1")]
    waiting: Option<IgnoredAny>,
    #[serde(alias = "3")]
    terminated: Option<Exit>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Exit {
    #[serde(alias = "1")]
    exit_code: i32,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodStatus {
    #[serde(alias = "10")]
    init_container_statuses: Vec<ContainerStatus>,
    #[serde(alias = "8")]
    container_statuses: Vec<ContainerStatus>,
    #[serde(alias = "1")]
    pub(crate) phase: PodPhase,
    #[serde(alias = "2")]
    pub(crate) conditions: Vec<Condition>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Condition {
    #[serde(alias = "1")]
    pub(crate) r#type: CompactString,
    #[serde(alias = "2")]
    pub(crate) status: CompactString,
    #[serde(alias = "5")]
    reason: CompactString,
    #[serde(alias = "6")]
    pub(crate) message: CompactString,
}

impl Pod {
    fn condition(&self, r#type: &str, status: &str) -> Option<&Condition> {
        self.status
            .conditions
            .iter()
            .find(|condition| condition.r#type == r#type && condition.status == status)
    }

    /// The regular containers, and then the sidecars.
    pub(crate) fn containers(&self) -> impl Iterator<Item = &Container> {
        let sidecars = self.spec.init_containers.iter().filter(|it| it.is_sidecar());
        self.spec.containers.iter().chain(sidecars)
    }

    /// Init containers start one after the other, and the regular ones side by side.
    pub(crate) fn delays(&self) -> SpecDelays {
        const DEFAULT_GRACE: i64 = 30;
        let PodSpec { init_containers, containers, .. } = &self.spec;
        let seconds = |hook: Hook| u32::try_from(hook.time().as_secs()).unwrap_or(u32::MAX);
        let start = |it: &Container| {
            let probes = it
                .startup_probe
                .initial_delay_seconds
                .max(it.readiness_probe.initial_delay_seconds);
            probes.saturating_add(seconds(it.lifecycle.post_start))
        };
        let last = containers.iter().map(start).max().unwrap_or(0);
        let grace = self.spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE);
        SpecDelays {
            start: init_containers.iter().map(start).fold(last, u32::saturating_add),
            pre_stop: self.containers().map(|it| seconds(it.lifecycle.pre_stop)).max().unwrap_or(0),
            extra_grace: grace.saturating_sub(DEFAULT_GRACE).try_into().unwrap_or(0),
            init_containers: init_containers.iter().filter(|it| !it.is_sidecar()).count() as u32,
            has_readiness_gates: !self.spec.readiness_gates.is_empty(),
        }
    }

    /// What the scheduler sets aside for it. An init container runs beside the sidecars before it.
    pub(crate) fn reserved(&self) -> Room {
        room(|resource| {
            let (mut sidecars, mut starting) = (0, 0);
            for container in &self.spec.init_containers {
                let own = nanos(&container.resources.requests, resource);
                starting = starting.max(sidecars + own);
                sidecars += if container.is_sidecar() { own } else { 0 };
            }
            let running: u128 =
                self.containers().map(|it| nanos(&it.resources.requests, resource)).sum();
            let whole = Some(nanos(&self.spec.resources.requests, resource)).filter(|it| *it > 0);
            whole.unwrap_or(running.max(starting)) + nanos(&self.spec.overhead, resource)
        })
    }

    pub(crate) fn is_preempted(&self) -> bool {
        self.condition("DisruptionTarget", "True")
            .is_some_and(|it| it.reason.starts_with("PreemptionBy"))
    }

    /// Whether its status shows the container `name` as waiting or terminated.
    pub(crate) fn is_down(&self, name: &str) -> bool {
        let mut containers =
            self.status.init_container_statuses.iter().chain(&self.status.container_statuses);
        containers.any(|it| {
            it.name == name && (it.state.waiting.is_some() || it.state.terminated.is_some())
        })
    }
    pub(crate) fn has_crashed(&self) -> bool {
        let mut containers =
            self.status.init_container_statuses.iter().chain(&self.status.container_statuses);
        containers.any(|it| {
            it.restart_count > 0
                || it.state.terminated.as_ref().is_some_and(|exit| exit.exit_code != 0)
        })
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.condition("Ready", "True").is_some()
    }

    /// The scheduler's reason, while it finds no node.
    pub(crate) fn unschedulable(&self) -> Option<&str> {
        Some(&self.condition("PodScheduled", "False")?.message)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Node {
    #[serde(alias = "1")]
    pub(crate) metadata: Meta,
    #[serde(alias = "2")]
    pub(crate) spec: NodeSpec,
    #[serde(alias = "3")]
    status: NodeStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    #[serde(alias = "2")]
    allocatable: Amounts,
    #[serde(alias = "4")]
    conditions: Vec<Condition>,
}

impl Node {
    pub(crate) fn allocatable(&self) -> Room {
        room(|resource| nanos(&self.status.allocatable, resource))
    }

    /// Admission taints every new node as not ready, until the node lifecycle controller gets to it.
    pub(crate) fn is_starting(&self) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == "node.kubernetes.io/not-ready")
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.status.conditions.iter().any(|it| it.r#type == "Ready" && it.status == "True")
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeSpec {
    #[serde(alias = "5")]
    pub(crate) taints: Vec<Taint>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Taint {
    #[serde(alias = "1")]
    pub(crate) key: String,
}

fn nanos(amounts: &Amounts, resource: &str) -> u128 {
    amounts.get(resource).and_then(|it| it.parse::<Quantity>().ok()).map_or(0, |it| it.nanos())
}

fn room(nanos_of: impl Fn(&str) -> u128) -> Room {
    let whole = |resource, unit| nanos_of(resource).div_ceil(unit).try_into().unwrap_or(u64::MAX);
    Room { millicores: whole("cpu", 1_000_000), bytes: whole("memory", 1_000_000_000) }
}
