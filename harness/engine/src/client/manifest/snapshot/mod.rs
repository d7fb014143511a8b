//! Turns the dump of another cluster into manifests, and keeps a list of what that took.

mod left_out;
mod outbound;

use std::collections::{BTreeMap, HashSet};

use left_out::Neighbours;
use serde_json::{Value, json};

use super::{
    Bundle, Manifest,
    assigned::{remove_ties, remove_what_was_assigned},
};
use crate::{
    client::names::DAEMON,
    error::{Error, Result},
};

/// Nearly every object has these, so to list them would say nothing.
const UNREMARKABLE: [&str; 4] =
    [".status", ".metadata.creationTimestamp", ".metadata.generation", ".metadata.selfLink"];

/// The names of the objects, by what was done to them and by their kind.
#[derive(Default)]
pub(crate) struct Changes(BTreeMap<Change, BTreeMap<String, Vec<String>>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    LeftOut(&'static str),
    Removed(String),
    MadeFake,
}

impl Changes {
    fn add(&mut self, change: Change, manifest: &Manifest) {
        let name = format!("{}/{}", manifest.text("/metadata/namespace"), manifest.name());
        self.0
            .entry(change)
            .or_default()
            .entry(manifest.kind().to_owned())
            .or_default()
            .push(name.trim_start_matches('/').to_owned());
    }

    /// Each goes on from the word "skipped". A kind with more than `most` objects is only counted.
    pub(crate) fn lines(&self, most: usize) -> impl Iterator<Item = String> {
        self.0.iter().map(move |(change, kinds)| {
            let what = match change {
                Change::LeftOut(reason) => format!("what {reason}"),
                Change::Removed(fields) => fields.clone(),
                Change::MadeFake => {
                    "all but labels, annotations, cordons, taints and sizes".to_owned()
                }
            };
            let objects = kinds.iter().map(|(kind, names)| match names.len() {
                count if count > most => format!("{count} × {kind}"),
                _ => format!("{kind} {}", names.join(", ")),
            });
            format!("in the snapshot, {what}: {}", Vec::from_iter(objects).join("; "))
        })
    }
}

impl Bundle {
    pub(super) fn adapt_snapshot(&mut self) -> Result<()> {
        let (neighbours, mut seen) = (Neighbours::of(&self.manifests), HashSet::new());
        // `kubectl get all,pods` writes each pod twice.
        self.manifests.retain(|it| seen.insert((it.group().to_owned(), it.workload())));
        self.manifests.retain_mut(|manifest| {
            if let Some(reason) = neighbours.objection(manifest) {
                self.changes.add(Change::LeftOut(reason), manifest);
                return false;
            }
            if (manifest.group(), manifest.kind()) == ("", "Node") {
                manifest.object = fake_node(&manifest.object);
                self.changes.add(Change::MadeFake, manifest);
                return true;
            }
            let mut removed = remove_what_was_assigned(manifest, |volume| {
                neighbours.static_volumes.contains(volume)
            });
            removed.extend(remove_ties(manifest));
            removed.retain(|it| !UNREMARKABLE.contains(&it.as_str()));
            if !removed.is_empty() {
                self.changes.add(Change::Removed(removed.join(", ")), manifest);
            }
            if let Some(addresses) = outbound::remove_outbound_addresses(manifest) {
                self.changes.add(Change::Removed(addresses.to_owned()), manifest);
            }
            true
        });
        if self.manifests.is_empty() {
            return Err(Error::bad_input(format!(
                "{}: the snapshot holds only what a cluster makes for itself",
                self.step
            )));
        }
        // The objects of a dump have been through its webhooks already.
        self.manifests.sort_by_key(|it| it.kind().ends_with("WebhookConfiguration"));
        Ok(())
    }
}

/// The daemon fills in the rest, as for any Node that is applied.
fn fake_node(node: &Value) -> Value {
    // These follow from the old machine's conditions.
    let is_own = |taint: &&Value| {
        let key = taint["key"].as_str().unwrap_or_default();
        !["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"]
            .iter()
            .any(|it| key.starts_with(it))
    };
    let taints =
        Vec::from_iter(node["spec"]["taints"].as_array().into_iter().flatten().filter(is_own));
    let (metadata, status) = (&node["metadata"], &node["status"]);
    let mut annotations = metadata["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove(DAEMON);
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": metadata["name"], "labels": metadata["labels"], "annotations": annotations},
        "spec": {"taints": taints, "unschedulable": node["spec"]["unschedulable"]},
        "status": {
            "capacity": status["capacity"],
            "allocatable": status["allocatable"],
            "nodeInfo": {"architecture": status["nodeInfo"]["architecture"], "operatingSystem": status["nodeInfo"]["operatingSystem"]},
        },
    })
}

#[cfg(test)]
mod tests {
    use kubegale_model::scenario::{Apply, Scenario};

    use super::*;
    use crate::client::manifest::Setting;

    fn object(version: &str, kind: &str, name: &str, owner: Option<[&str; 3]>) -> Value {
        let owners = owner.map(|[version, kind, name]| json!([{"apiVersion": version, "kind": kind, "name": name, "controller": true}]));
        let mut metadata =
            json!({"name": name, "namespace": "shop", "labels": {"pod-template-hash": "abc"}});
        owners.into_iter().for_each(|it| metadata["ownerReferences"] = it);
        json!({"apiVersion": version, "kind": kind, "metadata": metadata})
    }

    fn read(objects: Vec<Value>) -> Result<Bundle> {
        let mut apply = Apply::default().snapshot();
        apply.objects = objects;
        Bundle::read(&apply, Setting::outside_a_phase(&Scenario::new("t")))
    }

    #[test]
    fn an_object_is_left_to_its_controller_only_if_that_will_make_it_again() {
        let mut paused = object("apps/v1", "Deployment", "paused", None);
        paused["spec"] = json!({"paused": true});
        let bundle = read(vec![
            paused,
            object(
                "apps/v1",
                "ReplicaSet",
                "paused-abc",
                Some(["apps/v1", "Deployment", "paused"]),
            ),
            object("apps/v1", "Deployment", "web", None),
            object("apps/v1", "Deployment", "web", None),
            object("v1", "Pod", "web-abc-1", Some(["apps/v1", "ReplicaSet", "web-abc"])),
            object("v1", "Pod", "orphan-abc-1", Some(["apps/v1", "ReplicaSet", "orphan-abc"])),
            object("example.com/v1", "Database", "db", None),
            object("v1", "Pod", "db-0", Some(["example.com/v1", "Database", "db"])),
            object("example.com/v1", "Lease", "car", None),
        ])
        .unwrap();
        let kept = Vec::from_iter(bundle.manifests.iter().map(Manifest::name));
        assert_eq!(kept, ["paused", "paused-abc", "web", "orphan-abc-1", "db", "db-0", "car"]);
        assert_eq!(
            Vec::from_iter(bundle.changes.lines(1)),
            [
                "in the snapshot, what a controller makes again: Pod shop/web-abc-1",
                "in the snapshot, .metadata.ownerReferences: 2 × Pod; ReplicaSet shop/paused-abc",
            ]
        );
    }

    #[test]
    fn no_address_of_the_old_cluster_is_kept() {
        const HOST: &str = "old.example.com";
        let build_object = |version, kind, fields: Value| {
            let mut built = object(version, kind, "a", None);
            built.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
            built
        };
        let config = json!({"url": format!("https://{HOST}")});
        let (admission, extensions) =
            ("admissionregistration.k8s.io/v1", "apiextensions.k8s.io/v1beta1");
        let objects = [
            (
                admission,
                "ValidatingWebhookConfiguration",
                json!({"webhooks": [{"clientConfig": config}]}),
            ),
            (
                extensions,
                "CustomResourceDefinition",
                json!({"spec": {"conversion": {"webhookClientConfig": config}}}),
            ),
            ("v1", "Service", json!({"spec": {"externalName": HOST}})),
            ("v1", "Endpoints", json!({"subsets": [{"addresses": [{"ip": HOST}]}]})),
            ("discovery.k8s.io/v1", "EndpointSlice", json!({"endpoints": [{"addresses": [HOST]}]})),
            ("v1", "Node", json!({"status": {"addresses": [{"address": HOST}]}})),
            ("v1", "Pod", json!({"status": {"podIP": HOST}})),
            (
                "storage.k8s.io/v1",
                "StorageClass",
                json!({"provisioner": "kubernetes.io/glusterfs"}),
            ),
            (
                "v1",
                "PersistentVolume",
                json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}}),
            ),
        ];
        let objects = objects.map(|(version, kind, fields)| build_object(version, kind, fields));
        let mut bundle = read(objects.into()).unwrap();
        for Manifest { object, .. } in &bundle.manifests {
            let text = object.to_string();
            assert!(
                [HOST, "glusterfs", "Delete"].iter().all(|part| !text.contains(part)),
                "{text}"
            );
        }
        let changes = Vec::from_iter(bundle.changes.lines(1));
        let endpoints =
            "what has addresses outside the copy: EndpointSlice shop/a; Endpoints shop/a";
        assert!(changes.len() == 6 && changes[0].ends_with(endpoints), "{changes:#?}");
        assert_eq!(bundle.leave_out_webhooks(&Scenario::new("t"), |_| None).len(), 2);
    }

    #[test]
    fn a_snapshot_that_would_apply_nothing_is_refused() {
        let error = read(vec![object("v1", "Event", "e", None)]).err().unwrap();
        assert!(error.to_string().contains("holds only what a cluster makes"), "{error}");
    }
}
