//! Groups of fake nodes.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Behaviour, Devices, devices, steps::load::setters};
use crate::base::{
    settings::named,
    units::{Quantity, duration},
};

/// How a fake node talks to the API server.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NodeTraffic {
    /// All such nodes share one identity, and one watch of pods.
    #[default]
    Shared,
    /// It has a kubelet's own identity, connection, rate limit, watches and reads.
    Kubelet,
}

impl NodeTraffic {
    const ALL: &[Self] = &[Self::Shared, Self::Kubelet];

    fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::Kubelet => "kubelet",
        }
    }
}
named!(NodeTraffic, "traffic");

/// Identical fake nodes, named `GROUP-0`, `GROUP-1` and so on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeGroup {
    /// How many nodes, or with `max`, how many at first.
    pub count: u32,
    /// The fewest nodes that an autoscaler may leave; 0 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<u32>,
    /// The most nodes. With this, the group belongs to the fake cloud, and can be resized.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<u32>,
    /// From when the cloud is asked for a node until it registers.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub boot: Option<Duration>,
    /// From when the cloud is asked to remove a node until it is gone.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub shutdown: Option<Duration>,
    /// Cores per node; 32 by default.
    #[serde(default = "default_cpu")]
    pub cpu: Quantity,
    /// Memory per node; 256Gi by default.
    #[serde(default = "default_memory")]
    pub memory: Quantity,
    /// The most pods per node; 110 by default, as for a kubelet.
    #[serde(default = "default_pods")]
    pub pods: u32,
    /// The nodes' `topology.kubernetes.io/zone`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// How many `nvidia.com/gpu` each has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpus: Option<u32>,
    /// The extended resources of each, such as `example.com/widget: 4`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, Quantity>,
    /// The devices of each, by their driver. They are published in ResourceSlices.
    #[serde(
        default,
        deserialize_with = "devices::by_driver",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    #[schemars(with = "BTreeMap<String, devices::Written>")]
    pub devices: BTreeMap<String, Devices>,
    /// How each talks to the API server; `shared` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<NodeTraffic>,
    /// Labels to add.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub labels: BTreeMap<String, String>,
    /// Taints, each written `KEY=VALUE:EFFECT` or `KEY:EFFECT`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<String>,
    /// How these nodes treat their pods, where a pod does not say.
    #[serde(default, alias = "behavior", skip_serializing_if = "Behaviour::is_default")]
    pub behaviour: Behaviour,
}

fn default_cpu() -> Quantity {
    Quantity::millicores(32_000)
}

fn default_memory() -> Quantity {
    Quantity::mebibytes(256 * 1024)
}

fn default_pods() -> u32 {
    110
}

impl NodeGroup {
    /// `count` nodes of the default size.
    pub fn new(count: u32) -> Self {
        Self {
            count,
            cpu: default_cpu(),
            memory: default_memory(),
            pods: default_pods(),
            zone: None,
            min: None,
            max: None,
            boot: None,
            shutdown: None,
            gpus: None,
            resources: BTreeMap::new(),
            devices: BTreeMap::new(),
            traffic: None,
            labels: BTreeMap::new(),
            taints: Vec::new(),
            behaviour: Behaviour::default(),
        }
    }

    /// Sets the cores per node.
    pub fn cpu(self, cpu: Quantity) -> Self {
        Self { cpu, ..self }
    }

    /// Sets the memory per node.
    pub fn memory(self, memory: Quantity) -> Self {
        Self { memory, ..self }
    }

    /// Sets the most pods per node.
    pub fn pods(self, pods: u32) -> Self {
        Self { pods, ..self }
    }

    /// Gives the group to the fake cloud, with these bounds.
    pub fn between(self, min: u32, max: u32) -> Self {
        Self { min: Some(min), max: Some(max), ..self }
    }

    /// Adds an extended resource.
    pub fn resource(mut self, name: impl Into<String>, amount: Quantity) -> Self {
        self.resources.insert(name.into(), amount);
        self
    }

    /// Adds the devices of one driver.
    pub fn devices(mut self, driver: impl Into<String>, devices: Devices) -> Self {
        self.devices.insert(driver.into(), devices);
        self
    }

    #[doc(hidden)]
    pub fn has_kubelet_traffic(&self) -> bool {
        self.traffic == Some(NodeTraffic::Kubelet)
    }

    /// Adds a label.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Adds a taint, written `KEY=VALUE:EFFECT` or `KEY:EFFECT`.
    pub fn taint(mut self, taint: impl Into<String>) -> Self {
        self.taints.push(taint.into());
        self
    }

    /// The key, value and effect of a taint.
    #[doc(hidden)]
    pub fn parts_of(taint: &str) -> [&str; 3] {
        let (pair, effect) = taint.rsplit_once(':').unwrap_or((taint, ""));
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        [key, value, effect]
    }

    /// Puts the nodes in a zone.
    pub fn zone(self, zone: impl Into<String>) -> Self {
        Self { zone: Some(zone.into()), ..self }
    }

    /// Sets how these nodes treat their pods.
    pub fn behaviour(self, behaviour: Behaviour) -> Self {
        Self { behaviour, ..self }
    }
}

setters!(NodeGroup {
    /// Sets how long a new node takes to register.
    boot: Duration,
    /// Sets how long a node takes to go.
    shutdown: Duration,
    /// Sets the GPUs per node.
    gpus: u32,
    /// Sets how each node talks to the API server.
    traffic: NodeTraffic,
});
