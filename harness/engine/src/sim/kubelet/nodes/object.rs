//! What the daemon reads of a Node.

use compact_str::CompactString;
use kubegale_model::scenario::{Behaviour, NodeTraffic};
use serde::Deserialize;

use crate::{
    client::{
        Amounts, Pairs,
        names::{BEHAVIOUR, DEVICES, FAILURE, TRAFFIC},
        objects::{Meta, Object},
    },
    sim::{
        behaviours,
        kubelet::{pods::Demand, time::Time, traffic::Kubelet},
    },
};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Node {
    #[serde(alias = "1")]
    pub(super) metadata: Meta,
    #[serde(alias = "3")]
    pub(super) status: Status,
    /// The daemon adds it to a node that has its own traffic.
    #[serde(skip)]
    pub(super) kubelet: Option<Kubelet>,
}

impl Object for Node {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    #[serde(alias = "1")]
    pub(super) capacity: Amounts,
    #[serde(alias = "2")]
    pub(super) allocatable: Amounts,
    #[serde(alias = "5")]
    pub(super) addresses: Vec<Address>,
    #[serde(alias = "4")]
    pub(super) conditions: Vec<Condition>,
    #[serde(alias = "7")]
    pub(super) node_info: Info,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Info {
    #[serde(alias = "3", rename = "bootID")]
    pub(super) boot_id: CompactString,
    #[serde(alias = "6")]
    pub(super) container_runtime_version: CompactString,
    #[serde(alias = "7")]
    pub(super) kubelet_version: CompactString,
    #[serde(alias = "9")]
    pub(super) operating_system: CompactString,
    #[serde(alias = "10")]
    pub(super) architecture: CompactString,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Address {
    #[serde(alias = "1")]
    r#type: CompactString,
    #[serde(alias = "2")]
    address: CompactString,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    #[serde(alias = "1")]
    pub(super) r#type: CompactString,
    #[serde(alias = "2")]
    pub(super) status: CompactString,
    #[serde(alias = "3")]
    pub(super) last_heartbeat_time: Time,
    #[serde(alias = "4")]
    pub(super) last_transition_time: Time,
}

/// How a node is out of action. Either way, its pods are left as they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Failure {
    Silent,
    NotReady,
}

impl Failure {
    const ALL: [Self; 2] = [Self::Silent, Self::NotReady];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Silent => "silent",
            Self::NotReady => "not-ready",
        }
    }
}

/// What a pod's lifecycle needs to know of its node.
#[derive(Debug, Clone, Default, PartialEq)]
pub(in crate::sim::kubelet) struct Host {
    pub(in crate::sim::kubelet) address: String,
    pub(in crate::sim::kubelet) labels: Pairs,
    pub(in crate::sim::kubelet) allocatable: Demand,
    pub(in crate::sim::kubelet) behaviour: Behaviour,
    pub(in crate::sim::kubelet) is_working: bool,
    pub(in crate::sim::kubelet) kubelet: Option<Kubelet>,
}

impl Node {
    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key)
    }

    pub(super) fn address(&self, r#type: &str) -> Option<&str> {
        self.status.addresses.iter().find(|it| it.r#type == r#type).map(|it| it.address.as_str())
    }

    pub(super) fn condition(&self, r#type: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == r#type)
    }

    /// An annotation that cannot be followed takes the node out of action, so that it is noticed.
    pub(super) fn failure(&self) -> Option<Failure> {
        let named = Failure::ALL.into_iter().find(|it| self.annotation(FAILURE) == Some(it.name()));
        named.or_else(|| self.problem().map(|_| Failure::NotReady))
    }

    pub(super) fn problem(&self) -> Option<String> {
        let names = Failure::ALL.map(Failure::name);
        if let Some(name) = self.annotation(FAILURE).filter(|name| !names.contains(name)) {
            return Some(format!(
                "annotation {FAILURE}: {}",
                kubegale_model::base::unknown_name("failure", name, names)
            ));
        }
        if let Some(Err(problem)) = self.annotation(TRAFFIC).map(str::parse::<NodeTraffic>) {
            return Some(format!("annotation {TRAFFIC}: {problem}"));
        }
        if let Some(Err(problem)) = self.annotation(DEVICES).map(super::devices::read) {
            return Some(format!("annotation {DEVICES}: {problem}"));
        }
        let problem = behaviours::read(self.annotation(BEHAVIOUR)?).err()?;
        Some(format!("annotation {BEHAVIOUR}: {problem}"))
    }

    /// A silent node has lost its connection.
    pub(super) fn has_own_traffic(&self, default: NodeTraffic) -> bool {
        self.annotation(TRAFFIC).and_then(|it| it.parse().ok()).unwrap_or(default)
            == NodeTraffic::Kubelet
            && self.failure() != Some(Failure::Silent)
    }

    /// `None` until its status has been filled in.
    pub(super) fn host(&self, base: &Behaviour) -> Option<Host> {
        let own = self.annotation(BEHAVIOUR).and_then(|text| behaviours::read(text).ok());
        Some(Host {
            address: self.address("InternalIP")?.to_owned(),
            labels: self.metadata.labels.clone(),
            allocatable: Demand::from_amounts(
                Some(&self.status.allocatable).filter(|it| !it.is_empty())?,
            ),
            behaviour: own.unwrap_or_default().over(base),
            is_working: self.failure().is_none(),
            kubelet: self.kubelet.clone(),
        })
    }
}
