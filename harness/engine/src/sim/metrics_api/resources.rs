//! `metrics.k8s.io`: the CPU and memory of pods and nodes.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode},
    routing::get,
};
use kubegale_model::history::autoscaling::{Amounts, Source};
use serde_json::{Value, json};

use super::{
    Shared,
    demand::{Amount, Sample},
    routes::{Answer, Filter, Scope, discovery, list, refusal, thousandths, timestamp, wanted},
};
use crate::client::objects::Meta;

pub(super) const VERSION: &str = "metrics.k8s.io/v1beta1";
const BYTE: u128 = 1_000_000_000;

pub(super) fn router() -> Router<Arc<Shared>> {
    let resources = [("nodes".into(), "NodeMetrics", false), ("pods".into(), "PodMetrics", true)];
    Router::new()
        .route(&format!("/apis/{VERSION}"), get(discovery(VERSION, resources.into_iter())))
        .route(&format!("/apis/{VERSION}/nodes"), get(nodes))
        .route(&format!("/apis/{VERSION}/nodes/{{name}}"), get(nodes))
        .route(&format!("/apis/{VERSION}/pods"), get(pods))
        .route(&format!("/apis/{VERSION}/namespaces/{{namespace}}/pods"), get(pods))
        .route(&format!("/apis/{VERSION}/namespaces/{{namespace}}/pods/{{name}}"), get(pods))
}

fn one_or_list(kind: &str, scope: &Scope, mut items: Vec<Value>) -> Answer {
    match &scope.name {
        None => list(VERSION, kind, items),
        Some(name) => items.pop().map(Json).ok_or_else(|| {
            refusal(StatusCode::NOT_FOUND, "NotFound", format!("no metrics for {name:?}"))
        }),
    }
}

fn item(kind: &str, meta: &Meta, age: Duration) -> Value {
    let metadata = json!({"name": meta.name, "namespace": meta.namespace, "labels": meta.labels});
    json!({"apiVersion": VERSION, "kind": kind, "metadata": metadata, "timestamp": timestamp(age), "window": "1s"})
}

fn quantities(amount: Amount) -> Value {
    json!({"cpu": format!("{}n", amount.cpu), "memory": (amount.memory / BYTE).to_string()})
}

/// What the HPA makes of [`quantities`].
fn amounts(sample: &Sample) -> Amounts {
    let mut amounts = Amounts::new();
    for (container, Amount { cpu, memory }) in &sample.containers {
        for (resource, used) in
            [("cpu", thousandths(*cpu)), ("memory", thousandths(memory / BYTE * BYTE))]
        {
            amounts.insert(format!("{resource}/{container}"), used);
            let whole = amounts.entry(resource.to_owned()).or_default();
            *whole = whole.saturating_add(used);
        }
    }
    amounts
}

async fn pods(
    State(shared): State<Arc<Shared>>,
    Path(scope): Path<Scope>,
    Query(filter): Query<Filter>,
    headers: HeaderMap,
) -> Answer {
    let (wanted, usage, mut items) = (wanted(&scope, &filter)?, shared.usage(), Vec::new());
    for workload in usage.with_pods(&wanted) {
        let mut offer = usage.offer(workload, Instant::now());
        offer.pods.retain(|(pod, _)| wanted(&pod.metadata));
        let samples =
            offer.pods.iter().map(|(pod, sample)| (pod.metadata.name.clone(), amounts(sample)));
        shared.record(&headers, workload, Source::Resources, offer.age, samples.collect());
        items.extend(offer.pods.iter().map(|(pod, sample)| {
            let mut item = item("PodMetrics", &pod.metadata, offer.age);
            item["containers"] = sample
                .containers
                .iter()
                .map(|(name, used)| json!({"name": name, "usage": quantities(*used)}))
                .collect();
            item
        }));
    }
    one_or_list("PodMetrics", &scope, items)
}

async fn nodes(
    State(shared): State<Arc<Shared>>,
    Path(scope): Path<Scope>,
    Query(filter): Query<Filter>,
) -> Answer {
    let (wanted, usage) = (wanted(&scope, &filter)?, shared.usage());
    let mut sums: HashMap<Option<&String>, Amount> = HashMap::new();
    for (pod, sample) in
        usage.with_pods(|_| true).flat_map(|it| usage.offer(it, Instant::now()).pods)
    {
        let sum = sums.entry(pod.spec.node_name.as_ref()).or_default();
        *sum = sample.containers.iter().fold(*sum, |sum, (_, used)| sum + *used);
    }
    let nodes = usage.nodes.iter().filter(|(_, node)| !usage.is_blank() && wanted(&node.metadata));
    let items = nodes.map(|(name, node)| {
        let mut item = item("NodeMetrics", &node.metadata, Duration::ZERO);
        item["usage"] = quantities(sums.get(&Some(name)).copied().unwrap_or_default());
        item
    });
    one_or_list("NodeMetrics", &scope, items.collect())
}
