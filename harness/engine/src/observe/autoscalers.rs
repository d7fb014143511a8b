//! Reads an HPA, and the requests that it goes by.

use std::collections::BTreeSet;

use kubegale_model::{
    base::units::Quantity,
    history::{
        Event,
        autoscaling::{Amounts, Autoscaler, Metric, MetricTarget, Rules, Source},
    },
    scenario::Owner,
};
use serde_json::Value;

use super::feed::Reading;
use crate::client::{
    names::NAMESPACE,
    objects::{Dynamic, Pod, Resources},
};

/// Rounded up, as the HPA does.
fn thousandths(quantity: &str) -> Option<u64> {
    quantity.parse::<Quantity>().ok()?.nanos().div_ceil(1_000_000).try_into().ok()
}

pub(super) fn requests(pod: &Pod) -> Amounts {
    let mut amounts = Amounts::new();
    for resource in ["cpu", "memory"] {
        let of = |resources: &Resources| thousandths(resources.requests.get(resource)?);
        let whole =
            of(&pod.spec.resources).or_else(|| pod.containers().map(|it| of(&it.resources)).sum());
        amounts.extend(whole.map(|whole| (resource.to_owned(), whole)));
        amounts.extend(
            pod.containers()
                .filter_map(|it| Some((format!("{resource}/{}", it.name), of(&it.resources)?))),
        );
    }
    amounts
}

/// `own` names the scenario's own workloads.
pub(super) fn read(Dynamic { metadata, value }: &Dynamic, own: &BTreeSet<String>) -> Reading {
    let (spec, namespace) = (&value["spec"], metadata.namespace.as_str());
    let (kind, name) =
        (spec["scaleTargetRef"]["kind"].as_str()?, spec["scaleTargetRef"]["name"].as_str()?);
    let is_own = namespace == NAMESPACE && kind == "Deployment" && own.contains(name);
    let workload =
        if is_own { name.to_owned() } else { Owner { namespace, kind, name }.to_string() };
    let is_possible = |direction: &str| spec["behavior"][direction]["selectPolicy"] != "Disabled";
    let is_held_back =
        value["status"]["conditions"].as_array().into_iter().flatten().any(|it| match it["reason"]
            .as_str()
        {
            Some("ScaleUpStabilized" | "ScaleDownStabilized") => true,
            Some("ScaleUpLimit") => is_possible("scaleUp"),
            Some("ScaleDownLimit") => is_possible("scaleDown"),
            _ => false,
        });
    let listed = |key: &str| value["status"][key].as_array().into_iter().flatten();
    // While other metrics work, one that fails shows only as an empty entry.
    let is_failing = listed("conditions").any(|it| {
        it["type"] == "ScalingActive"
            && it["status"] == "False"
            && it["reason"] != "ScalingDisabled"
    }) || listed("currentMetrics")
        .any(|it| it["type"].as_str().is_none_or(str::is_empty));
    let hpa = Autoscaler {
        workload: workload.clone(),
        rules: rules(spec, namespace),
        is_held_back,
        is_failing,
    };
    Some((Event::HpaSeen(Box::new(hpa)), Some(Event::HpaGone { workload })))
}

fn rules(spec: &Value, namespace: &str) -> Option<Rules> {
    let count = |key: &str| spec[key].as_u64()?.try_into().ok();
    Some(Rules {
        // Scaling to zero has rules of its own.
        min: count("minReplicas").filter(|&min| min > 0)?,
        max: count("maxReplicas")?,
        metrics: spec["metrics"]
            .as_array()?
            .iter()
            .map(|it| metric(it, namespace))
            .collect::<Option<_>>()?,
        behavior: serde_json::from_value(spec["behavior"].clone()).ok()?,
    })
}

fn metric(spec: &Value, namespace: &str) -> Option<Metric> {
    let (field, part) = spec.as_object()?.iter().find(|(_, part)| part.is_object())?;
    let (name, namespace) = (
        part["name"].as_str().or(part["metric"]["name"].as_str())?.to_owned(),
        namespace.to_owned(),
    );
    let source = match field.as_str() {
        "resource" | "containerResource" => Source::Resources,
        "pods" => Source::Pods(name.clone()),
        "object" => Source::Object { namespace, metric: name.clone() },
        "external" => Source::External { namespace, metric: name.clone() },
        _ => return None,
    };
    let amount = |key: &str| thousandths(part["target"][key].as_str()?);
    let target = match part["target"]["type"].as_str()? {
        "Utilization" => MetricTarget::Utilization(part["target"]["averageUtilization"].as_u64()?),
        "AverageValue" => MetricTarget::AverageValue(amount("averageValue")?),
        _ => MetricTarget::Value(amount("value")?),
    };
    let key =
        part["container"].as_str().map_or(name.clone(), |container| format!("{name}/{container}"));
    Some(Metric { source, key, target })
}
