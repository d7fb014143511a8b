//! The Node objects that the daemon registers, and the writes that keep any node in order.

use std::{net::Ipv4Addr, time::Duration};

use jiff::Timestamp;
use kubegale_model::{
    base::{Version, digest},
    scenario::{Behaviour, NodeGroup},
};
use serde_json::{Map, Value, json};

use super::object::{Failure, Node};
use crate::{
    client::names::{
        BEHAVIOUR, DAEMON, DEVICES, FAKE, GPU, GPU_TYPE, KWOK_NODE, NODE_GROUP, TRAFFIC,
        provider_id,
    },
    sim::kubelet::time::{Time, after},
};

const HEALTHY: [[&str; 4]; 4] = [
    [
        "MemoryPressure",
        "False",
        "KubeletHasSufficientMemory",
        "kubelet has sufficient memory available",
    ],
    ["DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"],
    ["PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"],
    ["Ready", "True", "KubeletReady", "kubelet is posting ready status"],
];

#[derive(Debug, Clone)]
pub(crate) struct Blueprint {
    /// Whether the cluster has real pods, which must be kept off our nodes.
    tainted: bool,
    kubelet_version: String,
    pub(super) claim: String,
    /// What marks its nodes beyond the usual: a key of their metadata, a name and a value.
    marks: Vec<[String; 3]>,
    /// The port of loopback that answers for every kubelet, if one does.
    pub(crate) kubelet_port: Option<u16>,
}

impl Blueprint {
    pub(crate) fn new(tainted: bool, kubernetes: &str) -> Self {
        let claim = format!("{:.6} pid {}", Timestamp::now(), std::process::id());
        Self {
            tainted,
            kubelet_version: format!("v{}", kubernetes.trim_start_matches('v')),
            claim,
            marks: Vec::new(),
            kubelet_port: None,
        }
    }

    /// Whether the cluster's release is 1.`minor` or later.
    pub(crate) fn is_at_least(&self, minor: u64) -> bool {
        let release = Version::reported(self.kubelet_version.trim_start_matches('v'));
        release.major_and_minor() >= Version::new(1, minor, 0).major_and_minor()
    }

    /// `under` is `labels` or `annotations`.
    pub(crate) fn mark(&mut self, under: &str, name: &str, value: &str) {
        self.marks.push([under, name, value].map(str::to_owned));
    }

    pub(crate) fn node(&self, name: &str, group_name: &str, group: &NodeGroup) -> Value {
        let mut blank = Node::default();
        name.clone_into(&mut blank.metadata.name);
        let mut metadata = self.missing_metadata(&blank);
        metadata["name"] = json!(name);
        // kwok's examples select their nodes by `type`.
        for (key, value) in [(FAKE, "true"), (NODE_GROUP, group_name), ("type", "kwok")] {
            metadata["labels"][key] = json!(value);
        }
        for [under, name, value] in &self.marks {
            metadata[under][name] = json!(value);
        }
        for (key, value) in &group.labels {
            metadata["labels"][key] = json!(value);
        }
        if let Some(zone) = &group.zone {
            metadata["labels"]["topology.kubernetes.io/zone"] = json!(zone);
        }
        if group.behaviour != Behaviour::default() {
            metadata["annotations"][BEHAVIOUR] = json!(json!(group.behaviour).to_string());
        }
        if let Some(traffic) = group.traffic {
            metadata["annotations"][TRAFFIC] = json!(traffic);
        }
        if !group.devices.is_empty() {
            metadata["annotations"][DEVICES] = json!(json!(group.devices).to_string());
        }
        let mut status = self.status(&blank, Timestamp::now());
        status["capacity"] = json!({"cpu": group.cpu, "memory": group.memory, "pods": group.pods.to_string(), "ephemeral-storage": "1Ti"});
        if let Some(gpus @ 1..) = group.gpus {
            (status["capacity"][GPU], metadata["labels"][GPU_TYPE]) =
                (json!(gpus.to_string()), json!("fake"));
        }
        for (name, amount) in &group.resources {
            status["capacity"][name] = json!(amount.to_string());
        }
        status["allocatable"] = status["capacity"].clone();
        let own = group
            .taints
            .iter()
            .map(|it| NodeGroup::parts_of(it))
            .map(|[key, value, effect]| json!({"key": key, "value": value, "effect": effect}));
        let taint = self
            .tainted
            .then(|| json!({"key": KWOK_NODE, "value": "fake", "effect": "NoSchedule"}));
        let spec = json!({"taints": Vec::from_iter(own.chain(taint)), "providerID": group.max.map(|_| provider_id(name))});
        json!({"metadata": metadata, "spec": spec, "status": status})
    }

    /// The patch of its status that `node` needs, if any. A kubelet's may set labels too.
    /// `earlier` is the node as it was when it last needed none.
    pub(super) fn repair(
        &self,
        node: &Node,
        earlier: &Node,
        now: Timestamp,
        report_due: Timestamp,
    ) -> Option<Value> {
        let mut metadata = self.missing_metadata(node);
        let is_as_wanted = |[kind, status, ..]: &[String; 4]| {
            node.condition(kind).is_some_and(|it| it.status == *status)
        };
        let resized = new_allocatable(node, earlier);
        let is_in_order = metadata == json!({})
            && resized.is_empty()
            && node.host(&Behaviour::default()).is_some()
            && wanted_conditions(node).iter().all(is_as_wanted)
            && now < report_due;
        metadata["uid"] = json!(node.metadata.uid);
        if is_in_order {
            return None;
        }
        let mut status = self.status(node, now);
        if !resized.is_empty() {
            status["allocatable"] = resized.into();
        }
        Some(json!({"metadata": metadata, "status": status}))
    }

    fn missing_metadata(&self, node: &Node) -> Value {
        let mut metadata = json!({});
        let name = node.metadata.name.as_str();
        let info = &node.status.node_info;
        let [os, arch] = [(&info.operating_system, "linux"), (&info.architecture, "amd64")]
            .map(|(given, default)| if given.is_empty() { default } else { given });
        let labels = [
            ("kubernetes.io/hostname", name),
            ("kubernetes.io/os", os),
            ("kubernetes.io/arch", arch),
        ];
        for (key, value) in labels {
            let value = node.metadata.labels.get(key).unwrap_or(value);
            let older = (!key.ends_with("hostname")).then(|| format!("beta.{key}"));
            for key in [key.to_owned()].into_iter().chain(older) {
                // A name may be longer than a label's value can be.
                if !node.metadata.labels.contains_key(&key) && value.len() <= 63 {
                    metadata["labels"][key] = json!(value);
                }
            }
        }
        if node.annotation(DAEMON) != Some(&self.claim) {
            metadata["annotations"][DAEMON] = json!(self.claim);
        }
        metadata
    }

    /// The conditions, and whatever else the node lacks. What its maker gave it stays.
    fn status(&self, node: &Node, now: Timestamp) -> Value {
        let conditions = wanted_conditions(node).map(|[kind, status, reason, message]| {
            let unchanged = node.condition(&kind).filter(|it| it.status == status);
            let since = unchanged.map_or(Time(now), |it| it.last_transition_time);
            json!({"type": kind, "status": status, "reason": reason, "message": message, "lastHeartbeatTime": Time(now), "lastTransitionTime": since})
        });
        let given = &node.status.node_info;
        let info = [
            ("kubeletVersion", &given.kubelet_version, self.kubelet_version.as_str()),
            (
                "containerRuntimeVersion",
                &given.container_runtime_version,
                concat!("kubegale://", env!("CARGO_PKG_VERSION")),
            ),
            ("operatingSystem", &given.operating_system, "linux"),
            ("architecture", &given.architecture, "amd64"),
        ];
        let info = info.into_iter().filter(|(_, given, _)| given.is_empty());
        let info: Map<_, _> = info.map(|(key, _, value)| (key.to_owned(), json!(value))).collect();
        let mut status = json!({"conditions": conditions, "nodeInfo": info});
        if node.status.allocatable.is_empty() {
            if node.status.capacity.is_empty() {
                status["capacity"] =
                    json!({"cpu": "1k", "memory": "1Ti", "pods": "1M", "ephemeral-storage": "1Pi"});
            }
            status["allocatable"] =
                status.get("capacity").cloned().unwrap_or(json!(node.status.capacity));
        }
        if node.address("InternalIP").is_none() {
            // On loopback, and with our port or one that nothing listens on, so that `kubectl logs`
            // cannot reach a real kubelet by mistake. There is no Hostname, which would be dialled first.
            let address = Ipv4Addr::from_bits(
                0x7f01_0000 + (digest(0, &node.metadata.name) % 0xfe_ffff) as u32,
            );
            let mut addresses = vec![json!({"type": "InternalIP", "address": address})];
            if self.kubelet_port.is_some() {
                // The API server prefers this type.
                addresses.push(json!({"type": "InternalDNS", "address": Ipv4Addr::LOCALHOST}));
            }
            status["addresses"] = addresses.into();
            status["daemonEndpoints"] =
                json!({"kubeletEndpoint": {"Port": self.kubelet_port.unwrap_or(1)}});
        }
        status
    }
}

/// What a change of capacity makes allocatable, as a merge patch. A node that came with less
/// allocatable than capacity keeps the difference for as long as that capacity stays.
fn new_allocatable(node: &Node, earlier: &Node) -> Map<String, Value> {
    let (now, before) = (&node.status, &earlier.status);
    let names = now.capacity.iter().chain(before.capacity.iter()).map(|(name, _)| name);
    let changes = names.filter_map(|name| {
        let (capacity, allocatable) = (now.capacity.get(name), now.allocatable.get(name));
        let is_patched = !before.capacity.is_empty()
            && capacity != before.capacity.get(name)
            && allocatable == before.allocatable.get(name);
        (capacity != allocatable && (allocatable.is_none() || is_patched))
            .then(|| (name.to_owned(), json!(capacity)))
    });
    changes.collect()
}

/// The type, status, reason and message of each.
fn wanted_conditions(node: &Node) -> [[String; 4]; 4] {
    let mut conditions = HEALTHY.map(|condition| condition.map(str::to_owned));
    if node.failure() == Some(Failure::NotReady) {
        let message = node.problem().unwrap_or_else(|| "marked not ready through kubegale".into());
        conditions[3] = ["Ready".into(), "False".into(), "KubeletNotReady".into(), message];
    }
    conditions
}

/// Spread over half a minute, so that nodes that began together do not post together.
pub(super) fn next_report(node: &Node, period: Duration) -> Timestamp {
    let last = node.condition("Ready").map(|ready| ready.last_heartbeat_time).unwrap_or_default();
    after(last.0, period + Duration::from_millis(digest(0, &node.metadata.name) % 30_000))
}
