//! Keeps the claims and volumes of a run apart from those of an existing cluster.
//!
//! A claim binds only a volume of its own class, so the run's claims and volumes get class names
//! that nothing else has. Each such class is a copy of the requested one, and so the cluster's
//! provisioners still serve it. A label selector would not do: provisioners reject a claim with one.

use std::collections::HashMap;

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

use super::{Manifest, adapt::get_pod_spec_pointer};
use crate::{
    client::{
        Api, Call,
        names::{RUN, storage_class_prefix},
        objects::{Dynamic, Header},
    },
    error::{Context, Result},
};

const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";
/// It overrides `spec.storageClassName`.
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";
const DEFAULT_ANNOTATIONS: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];
/// Replaces those on a class of the run, which would otherwise become the whole cluster's default.
const RUN_DEFAULT_ANNOTATION: &str = "kubegale.io/is-default-class";

pub(crate) struct StorageIsolation<'a> {
    api: &'a Api,
    run: &'a str,
    /// The run's name for each requested class. `None` requests the default class.
    class_names: Mutex<HashMap<Option<String>, String>>,
    foreign_volumes: OnceCell<Vec<ForeignVolume>>,
}

struct ForeignVolume {
    name: String,
    /// The claim that its `claimRef` names, as `NAMESPACE/NAME`, unless it is bound already.
    reserved_for: Option<String>,
}

/// The JSON pointers to the claims and claim templates of `object`, or to itself if it is a volume.
fn find_class_users(kind: &str, object: &Value) -> Vec<String> {
    let list_items = |list: String, suffix: &'static str| {
        let item_count = object.pointer(&list).and_then(Value::as_array).map_or(0, Vec::len);
        (0..item_count).map(move |index| format!("{list}/{index}{suffix}"))
    };
    let volumes = format!("{}/volumes", get_pod_spec_pointer(kind));
    let mut pointers = Vec::from_iter(
        list_items("/spec/volumeClaimTemplates".into(), "")
            .chain(list_items(volumes, "/ephemeral/volumeClaimTemplate")),
    );
    pointers
        .extend(["PersistentVolume", "PersistentVolumeClaim"].contains(&kind).then(String::new));
    pointers.retain(|pointer| object.pointer(pointer).is_some_and(|user| user["spec"].is_object()));
    pointers
}

fn get_class_name(user: &Value) -> Option<&str> {
    let annotation = user["metadata"]["annotations"][CLASS_ANNOTATION].as_str();
    annotation.or(user["spec"]["storageClassName"].as_str())
}

/// Returns whether the annotation was `"true"`.
fn remove_annotation(object: &mut Value, key: &str) -> bool {
    let annotations = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    annotations.and_then(|annotations| annotations.remove(key)).is_some_and(|value| value == "true")
}

impl<'a> StorageIsolation<'a> {
    pub(crate) fn new(api: &'a Api, run: &'a str) -> Self {
        Self { api, run, class_names: Mutex::default(), foreign_volumes: OnceCell::new() }
    }

    /// Whether [`rewrite_classes`](Self::rewrite_classes) would leave `object` as it is.
    pub(crate) fn is_isolated(&self, kind: &str, object: &Value) -> bool {
        let pointers = find_class_users(kind, object);
        let mut users = pointers.iter().filter_map(|pointer| object.pointer(pointer));
        kind != "StorageClass" && users.all(|user| self.has_run_class(user))
    }

    fn has_run_class(&self, user: &Value) -> bool {
        get_class_name(user).is_some_and(|name| name.starts_with(&storage_class_prefix(self.run)))
    }

    /// Gives the claims or the volume in `object` the run's classes, which it creates if need be.
    pub(crate) async fn rewrite_classes(&self, kind: &str, object: &mut Value) -> Result<()> {
        if kind == "StorageClass"
            && DEFAULT_ANNOTATIONS.map(|key| remove_annotation(object, key)).contains(&true)
        {
            object["metadata"]["annotations"][RUN_DEFAULT_ANNOTATION] = json!("true");
        }
        for pointer in find_class_users(kind, object) {
            let Some(user) = object.pointer_mut(&pointer) else { continue };
            if self.has_run_class(user) {
                continue;
            }
            // The default class applies only to claims.
            let requested = get_class_name(user).or((kind == "PersistentVolume").then_some(""));
            let name = self.resolve_class(requested.map(str::to_owned)).await?;
            remove_annotation(user, CLASS_ANNOTATION);
            user["spec"]["storageClassName"] = name.into();
        }
        Ok(())
    }

    async fn resolve_class(&self, requested: Option<String>) -> Result<String> {
        let mut class_names = self.class_names.lock().await;
        if let Some(name) = class_names.get(&requested) {
            return Ok(name.clone());
        }
        let name = self.copy_class(requested.as_deref()).await?;
        class_names.insert(requested, name.clone());
        Ok(name)
    }

    /// Returns the run's name for the class `requested`, and creates the copy if that class exists.
    pub(super) async fn copy_class(&self, requested: Option<&str>) -> Result<String> {
        let classes = self.api.list(CLASSES, Some::<Dynamic>).await;
        let classes = classes.could_not("list the storage classes")?;
        let is_ours = |class: &Dynamic| class.metadata.labels.get(RUN) == Some(self.run);
        let is_requested = |class: &&Dynamic| match requested {
            Some(name) => class.metadata.name == name,
            None => DEFAULT_ANNOTATIONS
                .into_iter()
                .chain(is_ours(class).then_some(RUN_DEFAULT_ANNOTATION))
                .any(|key| class.metadata.annotations.get(key) == Some("true")),
        };
        // Of several defaults, the API server takes the newest.
        let original = classes.iter().filter(is_requested).max_by_key(|class| {
            (is_ours(class), class.value["metadata"]["creationTimestamp"].as_str())
        });
        let prefix = storage_class_prefix(self.run);
        let name = match original.map(|class| &*class.metadata.name).or(requested) {
            None | Some("") => prefix,
            Some(name) => format!("{prefix}-{name}"),
        };
        let Some(original) = original else { return Ok(name) };
        let mut copy = original.value.clone();
        let annotations = &original.value["metadata"]["annotations"];
        (copy["apiVersion"], copy["kind"]) = (json!("storage.k8s.io/v1"), json!("StorageClass"));
        copy["metadata"] =
            json!({"name": name, "labels": {RUN: self.run}, "annotations": annotations});
        for key in DEFAULT_ANNOTATIONS.into_iter().chain([RUN_DEFAULT_ANNOTATION]) {
            remove_annotation(&mut copy, key);
        }
        if !is_ours(original) {
            // A provisioned volume has no label by which the cleanup could find it.
            copy["reclaimPolicy"] = json!("Delete");
        }
        let request = Call::apply_at(&format!("{CLASSES}/{name}?fieldManager=kubegale"), &copy);
        self.api.must::<IgnoredAny>(request).await.map(|_| name)
    }

    /// Refuses a claim or a volume that a name ties to an object which the run did not create.
    /// A `claimRef` binds whatever the class.
    pub(super) async fn check_references(&self, manifest: &Manifest) -> Result<()> {
        let refuse = |action: &str, name: &str| {
            Err(manifest.refuse(format!("it would {action} {name}, and this run did not make it")))
        };
        let [claim_namespace, claim_name] =
            ["namespace", "name"].map(|key| manifest.text(&format!("/spec/claimRef/{key}")));
        if manifest.kind() == "PersistentVolume" && !claim_name.is_empty() {
            let path =
                format!("/api/v1/namespaces/{claim_namespace}/persistentvolumeclaims/{claim_name}");
            return match self.api.fetch::<Header>(&Call::get(path)).await {
                Ok(claim) if claim.metadata.labels.get(RUN) != Some(self.run) => {
                    refuse("be bound to the claim", claim_name)
                }
                Err(error) if error.code() != Some(404) => {
                    Err(error).could_not(format!("read the claim {claim_name}"))
                }
                _ => Ok(()),
            };
        }
        let (is_claim, prefixes) =
            (manifest.kind() == "PersistentVolumeClaim", manifest.claim_prefixes());
        if !is_claim && prefixes.is_empty() {
            return Ok(());
        }
        let namespace = manifest.text("/metadata/namespace");
        let is_own_claim = |claim: &str| {
            claim.strip_prefix(&format!("{namespace}/")).is_some_and(|name| {
                let mut ordinals = prefixes.iter().filter_map(|prefix| name.strip_prefix(prefix));
                (is_claim && name == manifest.name())
                    || ordinals.any(|ordinal| ordinal.parse::<u32>().is_ok())
            })
        };
        let volumes = self.foreign_volumes.get_or_try_init(|| self.list_foreign_volumes()).await?;
        let taken = volumes.iter().find(|volume| {
            volume.name == manifest.text("/spec/volumeName")
                || volume.reserved_for.as_deref().is_some_and(is_own_claim)
        });
        taken.map_or(Ok(()), |volume| refuse("bind the volume", &volume.name))
    }

    async fn list_foreign_volumes(&self) -> Result<Vec<ForeignVolume>> {
        let keep_foreign = |Dynamic { metadata, value }| {
            let claim = &value["spec"]["claimRef"];
            let reserved_for = (claim["namespace"].as_str().zip(claim["name"].as_str()))
                .filter(|_| claim["uid"].is_null())
                .map(|(namespace, name)| format!("{namespace}/{name}"));
            (metadata.labels.get(RUN) != Some(self.run) && !self.has_run_class(&value))
                .then_some(ForeignVolume { name: metadata.name, reserved_for })
        };
        self.api.list("/api/v1/persistentvolumes", keep_foreign).await.could_not("list the volumes")
    }
}
