//! Turns a live object back into a manifest that makes its like again.

use serde_json::{Value, json};

use super::{Manifest, Source, read::remove_what_an_export_adds};
use crate::client::Kind;

/// The labels by which the Job controller ties pods to one Job's UID.
const JOB_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

/// Leaves out what the cluster assigned, since the new object gets its own.
pub(crate) fn for_recreation(kind: &Kind, mut object: Value) -> Manifest {
    (object["apiVersion"], object["kind"]) = (json!(kind.api_version()), json!(kind.kind));
    let mut manifest = Manifest::new(object, Source::Named("the churn".into()));
    remove_what_was_assigned(&mut manifest, |_| false);
    remove_what_an_export_adds(&mut manifest);
    manifest
}

/// Makes the result of a dry-run create valid for the real create, which assigns another UID.
pub(crate) fn remove_dry_run_identity(object: &mut Value) {
    let mut fields = vec![("/metadata", "uid"), ("/metadata", "managedFields")];
    if object["kind"] == "Job" && object["spec"]["manualSelector"] != true {
        fields.push(("/spec", "selector"));
        for labels in ["/metadata/labels", "/spec/template/metadata/labels"] {
            fields.extend(JOB_LABELS.map(|key| (labels, key)));
        }
    }
    for (parent, key) in fields {
        object.pointer_mut(parent).and_then(Value::as_object_mut).map(|map| map.remove(key));
    }
}

/// Returns the fields that it removed. A claim stays tied to a volume that `is_static`.
pub(super) fn remove_what_was_assigned(
    manifest: &mut Manifest,
    is_static: impl Fn(&str) -> bool,
) -> Vec<String> {
    let keeps_its_volume = is_static(manifest.text("/spec/volumeName"));
    let (group, kind) = (manifest.group().to_owned(), manifest.kind().to_owned());
    let (object, mut removed) = (&mut manifest.object, Vec::new());
    let is_headless = object["spec"]["clusterIP"] == "None";
    let has_own_selector = object["spec"]["manualSelector"] == true;
    let mut remove = |pointer: &str, is_assigned: &dyn Fn(&str) -> bool| {
        let fields = object.pointer_mut(pointer).and_then(Value::as_object_mut);
        let Some(fields) = fields else { return };
        for key in Vec::from_iter(fields.keys().filter(|it| is_assigned(it)).cloned()) {
            fields.remove(&key);
            removed.push(format!("{}.{key}", pointer.replace('/', ".")));
        }
    };
    remove("", &|key| key == "status");
    remove("/metadata", &|key| {
        ["creationTimestamp", "generation", "selfLink", "finalizers"].contains(&key)
    });
    match (group.as_str(), kind.as_str()) {
        ("", "Service") if !is_headless => remove("/spec", &|key| key.starts_with("clusterIP")),
        ("", "ServiceAccount") => remove("", &|key| key == "secrets"),
        ("", "Pod") => remove("/spec", &|key| ["nodeName", "ephemeralContainers"].contains(&key)),
        ("", "PersistentVolumeClaim") => {
            remove("/spec", &|key| key == "volumeName" && !keeps_its_volume);
            remove("/metadata/annotations", &|key| {
                key.starts_with("pv.kubernetes.io/") || key.starts_with("volume.")
            });
        }
        ("batch", "Job") if !has_own_selector => {
            remove("/spec", &|key| key == "selector");
            remove("/metadata/labels", &|key| JOB_LABELS.contains(&key));
            remove("/spec/template/metadata/labels", &|key| JOB_LABELS.contains(&key));
        }
        _ => {}
    }
    removed
}

/// Removes what holds only in the cluster that the object came from, and returns those fields.
pub(super) fn remove_ties(manifest: &mut Manifest) -> Vec<String> {
    let mut fields = vec!["/metadata/ownerReferences".to_owned()];
    let own: &[&str] = match (manifest.group(), manifest.kind()) {
        ("", "Service") => &["ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"],
        ("", "Pod") => &["priority", "preemptionPolicy"],
        ("", "PersistentVolume") => &["claimRef/uid", "claimRef/resourceVersion"],
        _ => &[],
    };
    fields.extend(own.iter().map(|it| format!("/spec/{it}")));
    if manifest.kind() == "Service" {
        let ports = manifest.object["spec"]["ports"].as_array().map_or(0, Vec::len);
        fields.extend((0..ports).map(|it| format!("/spec/ports/{it}/nodePort")));
    }
    // The new cluster writes a token of its own into such a Secret.
    if manifest.kind() == "Secret"
        && manifest.text("/type") == "kubernetes.io/service-account-token"
    {
        fields.extend(
            ["/data", "/metadata/annotations/kubernetes.io~1service-account.uid"]
                .map(str::to_owned),
        );
    }
    let removed = fields.iter().filter_map(|field| {
        let (parent, key) = field.rsplit_once('/')?;
        manifest.object.pointer_mut(parent)?.as_object_mut()?.remove(&key.replace("~1", "/"))?;
        Some(field.replace('/', ".").replace("~1", "/"))
    });
    removed.collect()
}
