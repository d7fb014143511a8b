//! Fits a manifest to a cluster in which no container runs.

use serde_json::{Value, json};

use super::Manifest;
use crate::client::{
    Tenancy,
    names::{KWOK_NODE, RUN},
};

impl Manifest {
    /// Labels its pods as the run's, and steers them to the run's nodes.
    pub(crate) fn steer(&mut self, tenancy: &Tenancy) {
        let Some(run) = tenancy.run() else { return };
        let template = get_pod_template_pointer(self.kind());
        if let Some(pod) =
            self.object.pointer_mut(template).filter(|it| it["spec"]["containers"].is_array())
        {
            set_run_label(pod, run);
            pin_to_run_nodes(&mut pod["spec"], run);
        }
        // A controller adopts the orphans that its selector matches, and they would go with it.
        let selector: &[&str] = match self.kind() {
            "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" => {
                &["spec", "selector", "matchLabels", RUN]
            }
            "ReplicationController" => &["spec", "selector", RUN],
            _ => return,
        };
        if !tenancy.is_owner() && self.object["spec"]["selector"].is_object() {
            set(&mut self.object, selector, run);
        }
    }

    pub(crate) fn label(&mut self, tenancy: &Tenancy) {
        let Some(run) = tenancy.run() else { return };
        set_run_label(&mut self.object, run);
        let claims =
            self.object.pointer_mut("/spec/volumeClaimTemplates").and_then(Value::as_array_mut);
        claims.into_iter().flatten().for_each(|claim| set_run_label(claim, run));
    }

    /// What the names of a StatefulSet's claims begin with. An ordinal follows.
    pub(super) fn claim_prefixes(&self) -> Vec<String> {
        let templates = self.object.pointer("/spec/volumeClaimTemplates").and_then(Value::as_array);
        let names =
            templates.into_iter().flatten().filter_map(|it| it["metadata"]["name"].as_str());
        names.map(|template| format!("{template}-{}-", self.name())).collect()
    }

    /// The storage classes that its claims ask for.
    pub(super) fn storage_classes(&self) -> Vec<&str> {
        let templates = self.object.pointer("/spec/volumeClaimTemplates").and_then(Value::as_array);
        let claims = templates
            .into_iter()
            .flatten()
            .chain((self.kind() == "PersistentVolumeClaim").then_some(&self.object));
        claims
            .filter_map(|claim| claim["spec"]["storageClassName"].as_str())
            .filter(|name| !name.is_empty())
            .collect()
    }
}

fn get_pod_template_pointer(kind: &str) -> &'static str {
    match kind {
        "Pod" => "",
        "CronJob" => "/spec/jobTemplate/spec/template",
        _ => "/spec/template",
    }
}

pub(super) fn get_pod_spec_pointer(kind: &str) -> String {
    format!("{}/spec", get_pod_template_pointer(kind))
}

/// The spec of a pod, or of the pod template of a workload.
pub(crate) fn find_pod_spec<'o>(kind: &str, object: &'o mut Value) -> Option<&'o mut Value> {
    object.pointer_mut(&get_pod_spec_pointer(kind)).filter(|spec| spec.is_object())
}

/// Adds the node selector and the toleration for the nodes of `run`. `pod_spec` is a mapping.
pub(crate) fn pin_to_run_nodes(pod_spec: &mut Value, run: &str) {
    set(pod_spec, &["nodeSelector", RUN], run);
    let mut tolerations = pod_spec["tolerations"].as_array().cloned().unwrap_or_default();
    let ours = json!({"key": KWOK_NODE, "operator": "Exists"});
    tolerations.extend((!tolerations.contains(&ours)).then_some(ours));
    pod_spec["tolerations"] = tolerations.into();
}

pub(crate) fn set_run_label(object: &mut Value, run: &str) {
    set(object, &["metadata", "labels", RUN], run);
}

/// Where something other than a mapping is in the way, it is left for the API server to refuse.
fn set(mut value: &mut Value, keys: &[&str], text: &str) {
    for key in keys {
        if !value.is_object() && !value.is_null() {
            return;
        }
        value = &mut value[key];
    }
    *value = json!(text);
}
