//! Tells the objects of a dump that a new cluster must not be given.

use std::collections::HashSet;

use serde_json::Value;

use super::{super::Manifest, outbound::has_endpoint_addresses};
use crate::client::{
    is_built_in,
    names::{FAKE, SYSTEM_NAMESPACE},
};

/// Each tells of a moment, or of the machinery, of the old cluster.
const RECORDS: [&str; 9] = [
    "CSINode",
    "CSIStorageCapacity",
    "CertificateSigningRequest",
    "ComponentStatus",
    "Event",
    "IPAddress",
    "Lease",
    "ServiceCIDR",
    "VolumeAttachment",
];
/// What Kubernetes' own controllers make for an owner.
const DERIVED: [&str; 7] = [
    "ControllerRevision",
    "EndpointSlice",
    "Job",
    "PersistentVolumeClaim",
    "Pod",
    "ReplicaSet",
    "ResourceClaim",
];
const OWN_CONFIG_MAPS: [&str; 3] = [
    "kube-root-ca.crt",
    "extension-apiserver-authentication",
    "kube-apiserver-legacy-service-account-token-tracking",
];

/// What the other objects of the dump say of one.
pub(super) struct Neighbours {
    /// Those whose controllers will make their dependents again, as workloads are named.
    present: HashSet<String>,
    /// The namespace and name of each Service whose endpoints a controller keeps.
    selecting: HashSet<(String, String)>,
    /// The volumes that somebody made by hand.
    pub(super) static_volumes: HashSet<String>,
}

fn place(manifest: &Manifest) -> (String, String) {
    (manifest.text("/metadata/namespace").to_owned(), manifest.name().to_owned())
}

impl Neighbours {
    pub(super) fn of(all: &[Manifest]) -> Self {
        let selecting = all
            .iter()
            .filter(|it| it.kind() == "Service" && it.object["spec"]["selector"].is_object());
        let is_idle = |it: &Manifest| {
            it.kind() == "CronJob"
                || (it.kind() == "Deployment" && it.object["spec"]["paused"] == true)
        };
        let volumes =
            all.iter().filter(|it| it.kind() == "PersistentVolume" && !was_provisioned(&it.object));
        Self {
            present: all.iter().filter(|it| !is_idle(it)).map(Manifest::workload).collect(),
            selecting: selecting.map(place).collect(),
            static_volumes: volumes.map(|it| it.name().to_owned()).collect(),
        }
    }

    /// Why it is left out, if it is, in words that go on from "what".
    pub(super) fn objection(&self, manifest: &Manifest) -> Option<&'static str> {
        let (kind, object) = (manifest.kind(), &manifest.object);
        if !object["metadata"]["deletionTimestamp"].is_null() {
            Some("the old cluster was deleting")
        } else if manifest.group().ends_with("metrics.k8s.io")
            || (is_built_in(manifest.group()) && RECORDS.contains(&kind))
        {
            Some("only the old cluster has a use for")
        } else if !is_built_in(manifest.group()) {
            None
        } else if is_made_by_every_cluster(manifest) {
            Some("each cluster makes for itself")
        } else if kind == "Pod"
            && !object["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_null()
        {
            Some("ran as static pods")
        } else if (DERIVED.contains(&kind) && self.has_its_controller(manifest))
            || (kind == "Endpoints" && self.selecting.contains(&place(manifest)))
            || (kind == "PersistentVolume" && was_provisioned(object))
        {
            Some("a controller makes again")
        } else if has_endpoint_addresses(manifest) {
            Some("has addresses outside the copy")
        } else if has_ended(manifest) {
            Some("had ended")
        } else {
            None
        }
    }

    /// An operator does not run here, so what it owns has to be copied.
    fn has_its_controller(&self, manifest: &Manifest) -> bool {
        let metadata = &manifest.object["metadata"];
        let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
        let Some(owner) = owners.find(|it| it["controller"] == true) else { return false };
        let [version, kind, name] =
            ["apiVersion", "kind", "name"].map(|it| owner[it].as_str().unwrap_or_default());
        let has = |kind, name| {
            let namespace = manifest.text("/metadata/namespace");
            self.present
                .contains(&kubegale_model::scenario::Owner { namespace, kind, name }.to_string())
        };
        // A dump can have Deployments and pods, and not the ReplicaSets between them.
        let deployment = metadata["labels"]["pod-template-hash"]
            .as_str()
            .and_then(|hash| crate::client::names::deployment_of(name, hash));
        is_built_in(crate::client::group_of(version))
            && (has(kind, name) || deployment.is_some_and(|it| has("Deployment", it)))
    }
}

fn is_made_by_every_cluster(manifest: &Manifest) -> bool {
    let (metadata, name, namespace) =
        (&manifest.object["metadata"], manifest.name(), manifest.text("/metadata/namespace"));
    let is_marked = ["kubernetes.io/bootstrapping", "kube-aggregator.kubernetes.io/automanaged"]
        .iter()
        .any(|it| !metadata["labels"][it].is_null())
        || metadata["annotations"]["apf.kubernetes.io/autoupdate-spec"] == "true";
    let is_ours = [namespace, manifest.text("/spec/service/namespace")].contains(&SYSTEM_NAMESPACE);
    is_marked
        || is_ours
        || match manifest.kind() {
            "Namespace" => name == SYSTEM_NAMESPACE,
            "ClusterRole" | "ClusterRoleBinding" => name.starts_with("kubegale:"),
            "FlowSchema" | "PriorityLevelConfiguration" => name.starts_with("kubegale-"),
            "PriorityClass" => name.starts_with("system-"),
            "ConfigMap" => OWN_CONFIG_MAPS.contains(&name),
            "Service" | "Endpoints" | "EndpointSlice" => {
                (namespace, name) == ("default", "kubernetes")
            }
            "Secret" => manifest.text("/type") == "bootstrap.kubernetes.io/token",
            _ => false,
        }
}

fn was_provisioned(volume: &Value) -> bool {
    let metadata = &volume["metadata"];
    !metadata["annotations"]["pv.kubernetes.io/provisioned-by"].is_null()
        || !metadata["labels"][FAKE].is_null()
}

/// It would run again.
fn has_ended(manifest: &Manifest) -> bool {
    let mut conditions = manifest.object["status"]["conditions"].as_array().into_iter().flatten();
    match manifest.kind() {
        "Pod" => ["Succeeded", "Failed"].contains(&manifest.text("/status/phase")),
        "Job" => conditions.any(|it| {
            (it["type"] == "Complete" || it["type"] == "Failed") && it["status"] == "True"
        }),
        _ => false,
    }
}
