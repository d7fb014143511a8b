//! Removes from the objects of a dump each address that the new control plane would connect to.

use serde_json::{Value, json};

use super::super::{
    Manifest,
    webhooks::{UNRESOLVABLE_HOST, build_unserved_config, list_config_pointers},
};
use crate::client::names::FAKE;

/// Whether `manifest` lists endpoint addresses. The API server refuses loopback addresses in it,
/// so they cannot be replaced.
pub(super) fn has_endpoint_addresses(manifest: &Manifest) -> bool {
    let list = match manifest.kind() {
        "Endpoints" => "subsets",
        "EndpointSlice" => "endpoints",
        _ => return false,
    };
    manifest.object[list].as_array().is_some_and(|items| !items.is_empty())
}

/// Returns what it removed, for the list of skipped things.
pub(super) fn remove_outbound_addresses(manifest: &mut Manifest) -> Option<&'static str> {
    let (group, kind) = (manifest.group().to_owned(), manifest.kind().to_owned());
    let object = &mut manifest.object;
    match (group.as_str(), kind.as_str()) {
        ("admissionregistration.k8s.io" | "apiextensions.k8s.io", _) => {
            let mut change = None;
            for pointer in list_config_pointers(object) {
                if let Some(config) = object.pointer_mut(&pointer)
                    && !config["url"].is_null()
                {
                    (*config, change) = (build_unserved_config(), Some("webhook URLs"));
                }
            }
            change
        }
        ("", "Service") => {
            *object.pointer_mut("/spec/externalName")? = json!(UNRESOLVABLE_HOST);
            Some("the host in .spec.externalName")
        }
        // The controller manager itself runs these provisioners, at the address in `parameters`.
        ("storage.k8s.io", "StorageClass") => {
            let plugin = object["provisioner"].as_str()?.strip_prefix("kubernetes.io/")?;
            (plugin != "no-provisioner").then_some(())?;
            object["provisioner"] = json!(FAKE);
            Some("in-tree provisioners")
        }
        // It also deletes the storage behind a released in-tree volume, be it a local directory.
        ("", "PersistentVolume") if object["spec"]["csi"].is_null() => {
            let policy = object.pointer_mut("/spec/persistentVolumeReclaimPolicy")?;
            (std::mem::replace(policy, Value::from("Retain")) != "Retain")
                .then_some("reclaim policies other than Retain")
        }
        _ => None,
    }
}
