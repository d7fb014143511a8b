//! The names that kubegale gives to things in a cluster.

use kubegale_model::scenario::Owner;

use crate::client::objects::Meta;

/// Holds the scenario's workloads.
pub(crate) const NAMESPACE: &str = Owner::NAMESPACE;
/// Holds the fakes' identities.
pub(crate) const SYSTEM_NAMESPACE: &str = "kubegale-system";
/// The ServiceAccount of the rules. No process can have a dot in its name.
pub(crate) const RULES_ACCOUNT: &str = "kubegale.rules";
/// A label on every node that kubegale registers.
pub(crate) const FAKE: &str = "kubegale.io/fake";
pub(crate) const NODE_GROUP: &str = "kubegale.io/node-group";
/// A label on a workload's Deployment and pods.
pub(crate) const WORKLOAD: &str = "kubegale.io/workload";
/// An annotation that tells the fake node how to treat a pod, or the pods of a node.
pub(crate) const BEHAVIOUR: &str = "kubegale.io/behaviour";
/// An annotation that puts a node out of action.
pub(crate) const FAILURE: &str = "kubegale.io/failure";
/// An annotation that says how a node talks to the API server.
pub(crate) const TRAFFIC: &str = "kubegale.io/traffic";
/// An annotation with the devices that the daemon is to publish for a node.
pub(crate) const DEVICES: &str = "kubegale.io/devices";
/// An annotation that says which daemon tends a node.
pub(crate) const DAEMON: &str = "kubegale.io/daemon";
/// kwok's annotation for a node to adopt. It is also our taint, which kwok's workloads tolerate.
pub(crate) const KWOK_NODE: &str = "kwok.x-k8s.io/node";
/// A label on all that a run makes in a cluster that has other things in it.
pub(crate) const RUN: &str = "kubegale.io/run";

/// The field manager of the objects that a scenario applies.
pub(crate) const APPLY_MANAGER: &str = "kubegale-apply";
pub(crate) const GPU: &str = "nvidia.com/gpu";
/// A label on each node that has GPUs.
pub(crate) const GPU_TYPE: &str = "kubegale.io/gpu";
/// The cluster autoscaler's taint on a node that it is about to remove.
pub(crate) const TO_BE_DELETED: &str = "ToBeDeletedByClusterAutoscaler";

pub(crate) const USER_AGENT: &str = concat!("kubegale/", env!("CARGO_PKG_VERSION"));

/// The start of the names of the storage classes that `run` uses on an existing cluster.
pub(crate) fn storage_class_prefix(run: &str) -> String {
    format!("kubegale-{run}")
}

pub(crate) fn provider_id(node: &str) -> String {
    format!("kubegale://{node}")
}

/// The name of the workload that a pod belongs to.
pub(crate) fn workload_of(pod: &Meta) -> String {
    if let Some(name) = pod.labels.get(WORKLOAD).filter(|_| pod.namespace == NAMESPACE) {
        return name.to_owned();
    }
    let owner = pod.owner_references.iter().find(|owner| owner.controller);
    let (kind, name) = owner.map_or(("pod", pod.name.as_str()), |owner| (&owner.kind, &owner.name));
    let hash = pod.labels.get("pod-template-hash").filter(|_| kind == "ReplicaSet");
    let deployment = hash.and_then(|hash| deployment_of(name, hash));
    let (kind, name) = deployment.map_or((kind, name), |name| ("deployment", name));
    Owner { namespace: &pod.namespace, kind, name }.to_string()
}

/// A Deployment names its ReplicaSets for itself and their pods' hash.
pub(crate) fn deployment_of<'a>(replica_set: &'a str, hash: &str) -> Option<&'a str> {
    replica_set.strip_suffix(hash)?.strip_suffix('-')
}

/// Older clients elect their leader through a ConfigMap or an Endpoints object with this annotation.
pub(crate) const LEADER_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";
