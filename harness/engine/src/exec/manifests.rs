//! The Kubernetes objects that a scenario's words stand for.

use kubegale_model::{
    base::units::Quantity,
    scenario::{Behaviour, Hpa, Owner, Share, Workload},
};
use serde_json::{Value, json};

use crate::client::{
    Discovery,
    names::{BEHAVIOUR, KWOK_NODE, NAMESPACE, WORKLOAD},
};

pub(super) async fn workload(name: &str, workload: &Workload, kinds: &Discovery) -> Vec<Value> {
    let version = kinds.first_of(["policy/v1", "policy/v1beta1"], "PodDisruptionBudget").await;
    let budget = workload.disruption_budget.map(|pods| {
        json!({
            "apiVersion": version,
            "kind": "PodDisruptionBudget",
            "metadata": {"name": name, "namespace": NAMESPACE},
            "spec": {"maxUnavailable": pods, "selector": {"matchLabels": {WORKLOAD: name}}},
        })
    });
    [deployment(name, workload)].into_iter().chain(budget).collect()
}

fn tolerations(workload: &Workload) -> Vec<Value> {
    let mut tolerations = vec![json!({"key": KWOK_NODE, "operator": "Exists"})];
    if let Some(time) = workload.evict_after {
        tolerations.extend(["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].map(|key| {
            json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": time.as_secs()})
        }));
    }
    tolerations
}

fn deployment(name: &str, workload: &Workload) -> Value {
    let labels = json!({WORKLOAD: name});
    let requests = [("cpu", &workload.cpu), ("memory", &workload.memory)];
    let requests: Value = requests
        .into_iter()
        .filter_map(|(key, amount)| Some((key, amount.as_ref()?.to_string())))
        .collect();
    let behaviour =
        Some(&workload.behaviour).filter(|behaviour| **behaviour != Behaviour::default());
    let annotations: Value =
        behaviour.map(|behaviour| (BEHAVIOUR, json!(behaviour).to_string())).into_iter().collect();
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels},
        "spec": {
            "replicas": workload.replicas,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels, "annotations": annotations},
                "spec": {
                    // The token's volume is half the pod, and makes each write cost more.
                    "automountServiceAccountToken": false,
                    "tolerations": tolerations(workload),
                    "containers": [{"name": Workload::CONTAINER, "image": "kubegale.invalid/never-pulled", "resources": {"requests": requests}}],
                },
            },
        },
    })
}

pub(super) async fn autoscaler(hpa: &Hpa, kinds: &Discovery) -> Value {
    let owner = Owner::of(&hpa.workload);
    let kind = if owner.kind == "statefulset" { "StatefulSet" } else { "Deployment" };
    let each =
        |amount: &Quantity| json!({"type": "AverageValue", "averageValue": amount.to_string()});
    let resources = [("cpu", &hpa.cpu), ("memory", &hpa.memory)].into_iter().filter_map(|(name, share)| {
        let target = match share.as_ref()? {
            Share::Utilization(percent) => json!({"type": "Utilization", "averageUtilization": percent.0}),
            Share::AverageValue(amount) => each(amount),
            _ => return None,
        };
        Some(match &hpa.container {
            None => json!({"type": "Resource", "resource": {"name": name, "target": target}}),
            Some(container) => json!({"type": "ContainerResource", "containerResource": {"name": name, "container": container, "target": target}}),
        })
    });
    let named = [("Pods", &hpa.custom), ("External", &hpa.external)].into_iter().flat_map(|(kind, metrics)| {
        metrics.iter().map(move |(name, amount)| json!({"type": kind, kind.to_lowercase(): {"metric": {"name": name}, "target": each(amount)}}))
    });
    let mut spec = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": owner.name},
        "minReplicas": hpa.min,
        "maxReplicas": hpa.max,
        "metrics": Value::from_iter(resources.chain(named)),
    });
    hpa.behavior.iter().for_each(|behavior| spec["behavior"] = behavior.clone());
    json!({
        "apiVersion": kinds.hpa_version().await,
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": owner.name, "namespace": owner.namespace},
        "spec": spec,
    })
}
