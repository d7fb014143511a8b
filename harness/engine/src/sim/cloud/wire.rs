//! The messages of the cluster autoscaler's externalgrpc service, as far as we use their fields.
//! Messages of one shape share a type.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Group {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(int32, tag = "2")]
    pub(crate) min_size: i32,
    #[prost(int32, tag = "3")]
    pub(crate) max_size: i32,
}

/// Also the answer about one node, whose group is none if its id is empty.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Groups {
    #[prost(message, repeated, tag = "1")]
    pub(crate) groups: Vec<Group>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct NodeName {
    #[prost(string, tag = "1")]
    pub(crate) provider_id: String,
    #[prost(string, tag = "2")]
    pub(crate) name: String,
}

/// The nodes to delete from a group, or with no `id`, the one node to find the group of.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Nodes {
    #[prost(message, repeated, tag = "1")]
    pub(crate) nodes: Vec<NodeName>,
    #[prost(string, tag = "2")]
    pub(crate) id: String,
}

/// A group's id, or a label.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Text {
    #[prost(string, tag = "1")]
    pub(crate) text: String,
}

/// A change of a group's size, or with no `id`, its target size.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Size {
    #[prost(int32, tag = "1")]
    pub(crate) nodes: i32,
    #[prost(string, tag = "2")]
    pub(crate) id: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct GpuTypes {
    #[prost(btree_map = "string, message", tag = "1")]
    pub(crate) types: BTreeMap<String, ()>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Instances {
    #[prost(message, repeated, tag = "1")]
    pub(crate) instances: Vec<Instance>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Instance {
    #[prost(string, tag = "1")]
    pub(crate) provider_id: String,
    #[prost(message, required, tag = "2")]
    pub(crate) status: InstanceStatus,
}

pub(crate) const RUNNING: i32 = 1;
pub(crate) const CREATING: i32 = 2;
pub(crate) const DELETING: i32 = 3;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct InstanceStatus {
    #[prost(int32, tag = "1")]
    pub(crate) state: i32,
    #[prost(message, optional, tag = "2")]
    pub(crate) error: Option<InstanceError>,
}

pub(crate) const OUT_OF_RESOURCES: i32 = 1;
pub(crate) const OTHER_ERROR: i32 = 99;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct InstanceError {
    #[prost(string, tag = "1")]
    pub(crate) code: String,
    #[prost(string, tag = "2")]
    pub(crate) message: String,
    #[prost(int32, tag = "3")]
    pub(crate) class: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct OptionsRequest {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    /// Left as bytes, since its fields moved between releases.
    #[prost(bytes, tag = "2")]
    pub(crate) defaults: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Options {
    #[prost(bytes, optional, tag = "1")]
    pub(crate) options: Option<Vec<u8>>,
}

/// Up to 1.34.1 an autoscaler reads the first field, and from 1.35 the second. A message and its
/// bytes are the same on the wire.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Template {
    #[prost(message, required, tag = "1")]
    pub(crate) node_info: Node,
    #[prost(message, required, tag = "2")]
    pub(crate) node_bytes: Node,
}

/// This and the rest are Kubernetes' own `v1.Node`.
#[derive(Clone, PartialEq, Message, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Node {
    #[prost(message, required, tag = "1")]
    pub(crate) metadata: Metadata,
    #[prost(message, required, tag = "2")]
    pub(crate) spec: NodeSpec,
    #[prost(message, required, tag = "3")]
    pub(crate) status: NodeStatus,
}

#[derive(Clone, PartialEq, Message, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(btree_map = "string, string", tag = "11")]
    pub(crate) labels: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Message, serde::Deserialize)]
#[serde(default)]
pub(crate) struct NodeSpec {
    #[prost(string, optional, tag = "3")]
    #[serde(rename = "providerID")]
    pub(crate) provider_id: Option<String>,
    #[prost(bool, tag = "4")]
    pub(crate) unschedulable: bool,
    #[prost(message, repeated, tag = "5")]
    pub(crate) taints: Vec<Taint>,
}

#[derive(Clone, PartialEq, Message, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Taint {
    #[prost(string, tag = "1")]
    pub(crate) key: String,
    #[prost(string, tag = "2")]
    pub(crate) value: String,
    #[prost(string, tag = "3")]
    pub(crate) effect: String,
}

#[derive(Clone, PartialEq, Message, serde::Deserialize)]
#[serde(default)]
pub(crate) struct NodeStatus {
    #[prost(btree_map = "string, message", tag = "1")]
    pub(crate) capacity: BTreeMap<String, Quantity>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub(crate) allocatable: BTreeMap<String, Quantity>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) conditions: Vec<Condition>,
}

#[derive(Clone, PartialEq, Message, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Quantity {
    #[prost(string, tag = "1")]
    pub(crate) text: String,
}

#[derive(Clone, PartialEq, Message, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Condition {
    #[prost(string, tag = "1")]
    pub(crate) r#type: String,
    #[prost(string, tag = "2")]
    pub(crate) status: String,
}
