//! Whether a pod fits a node, as far as the stand-in understands.

use std::collections::BTreeMap;

use kubegale_model::base::units::Quantity;
use serde_json::Value;

use crate::{
    client::{names::TO_BE_DELETED, objects::Dynamic},
    sim::cloud::wire::{Node, Taint},
};

fn nanos(text: &str) -> u128 {
    text.parse::<Quantity>().map_or(0, |it| it.nanos())
}

fn items<'v>(value: &'v Value, pointer: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
    value.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

fn amounts<'v>(value: &'v Value, pointer: &str) -> impl Iterator<Item = (&'v str, u128)> + use<'v> {
    let all = value.pointer(pointer).and_then(Value::as_object).into_iter().flatten();
    all.map(|(name, amount)| (name.as_str(), nanos(amount.as_str().unwrap_or_default())))
}

/// The most that the pod requests at any one time, as the scheduler counts it.
fn requests(Dynamic { value: pod, .. }: &Dynamic) -> BTreeMap<&str, u128> {
    let (mut lasting, mut peak) = (BTreeMap::new(), BTreeMap::from([("pods", nanos("1"))]));
    let inits = items(pod, "/spec/initContainers").map(|it| (it, it["restartPolicy"] == "Always"));
    for (container, stays) in inits.chain(items(pod, "/spec/containers").map(|it| (it, true))) {
        for (name, amount) in amounts(container, "/resources/requests") {
            let now = lasting.get(name).unwrap_or(&0) + amount;
            peak.entry(name).and_modify(|most| *most = now.max(*most)).or_insert(now);
            if stays {
                lasting.insert(name, now);
            }
        }
    }
    peak.extend(amounts(pod, "/spec/resources/requests"));
    for (name, amount) in amounts(pod, "/spec/overhead") {
        *peak.entry(name).or_default() += amount;
    }
    peak
}

fn has_labels<'a>(label: impl Fn(&str) -> Option<&'a str>, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(key, value)| label(key) == value.as_str())
}

fn tolerates(pod: &Dynamic, taint: &Taint) -> bool {
    // A node that has just come, or that we were about to remove, is still there to be used.
    let is_passing = taint.key == TO_BE_DELETED
        || (taint.key == "node.kubernetes.io/not-ready" && taint.effect == "NoSchedule");
    is_passing
        || taint.effect == "PreferNoSchedule"
        || items(&pod.value, "/spec/tolerations").any(|it| {
            let matches =
                |key: &str, text: &str| it[key].as_str().is_none_or(|given| given == text);
            matches("key", &taint.key)
                && matches("effect", &taint.effect)
                && (it["operator"] == "Exists"
                    || it["value"].as_str().unwrap_or_default() == taint.value)
        })
}

fn repels(pod: &Dynamic, other: &Dynamic) -> bool {
    let mut terms = items(
        &pod.value,
        "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution",
    );
    terms.any(|term| {
        let has = |it: &Value| {
            other
                .metadata
                .labels
                .get(it["key"].as_str().unwrap_or_default())
                .is_some_and(|label| items(it, "/values").any(|value| value == label))
        };
        term["topologyKey"] == "kubernetes.io/hostname"
            && pod.metadata.namespace == other.metadata.namespace
            && has_labels(
                |key| other.metadata.labels.get(key),
                &term["labelSelector"]["matchLabels"],
            )
            && items(term, "/labelSelector/matchExpressions")
                .all(|it| it["operator"] == "In" && has(it))
    })
}

/// A node that is, or is to be, with its pods.
pub(super) struct Bin<'a> {
    pub(super) node: &'a Node,
    pub(super) pods: Vec<&'a Dynamic>,
}

impl<'a> Bin<'a> {
    pub(super) fn empty(node: &'a Node) -> Self {
        Self { node, pods: Vec::new() }
    }

    pub(super) fn offers(&self, resource: &str) -> u128 {
        self.node.status.allocatable.get(resource).map_or(0, |it| nanos(&it.text))
    }

    /// Why `pod` does not fit, if it does not.
    pub(super) fn objection(&self, pod: &Dynamic) -> Option<String> {
        let Node { metadata, spec, .. } = self.node;
        let label = |key: &str| metadata.labels.get(key).map(String::as_str);
        if spec.unschedulable || !has_labels(label, &pod.value["spec"]["nodeSelector"]) {
            return Some("the node selector does not match".into());
        }
        if let Some(taint) = spec.taints.iter().find(|taint| !tolerates(pod, taint)) {
            return Some(format!("the taint {} is not tolerated", taint.key));
        }
        let used = |resource| {
            self.pods.iter().filter_map(|it| requests(it).get(resource).copied()).sum::<u128>()
        };
        if let Some((resource, _)) = requests(pod)
            .into_iter()
            .find(|&(resource, amount)| used(resource) + amount > self.offers(resource))
        {
            return Some(format!("Insufficient {resource}"));
        }
        self.pods
            .iter()
            .any(|other| repels(pod, other) || repels(other, pod))
            .then(|| "anti-affinity".into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pods_own_requests_replace_its_containers_and_a_sidecar_adds_to_them() {
        let cpu = |amount: &str| json!({"requests": {"cpu": amount}});
        let mut spec = json!({
            "initContainers": [{"restartPolicy": "Always", "resources": cpu("1")}, {"resources": cpu("1")}],
            "containers": [{"resources": cpu("2")}],
        });
        let cores = |spec: &Value| {
            let pod = serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap();
            requests(&pod)["cpu"] / nanos("1")
        };
        assert_eq!(cores(&spec), 3);
        spec["resources"] = cpu("8");
        assert_eq!(cores(&spec), 8);
    }
}
