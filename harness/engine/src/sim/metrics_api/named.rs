//! `custom.metrics.k8s.io` and `external.metrics.k8s.io`: metrics that go by a name.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode},
    routing::get,
};
use kubegale_model::{
    history::autoscaling::Source,
    scenario::{Owner, Series},
};
use serde_json::{Value, json};

use super::{
    Shared,
    routes::{Answer, Filter, Scope, discovery, list, refusal, thousandths, timestamp, wanted},
};

const CUSTOM: &str = "custom.metrics.k8s.io/v1beta2";
const EXTERNAL: &str = "external.metrics.k8s.io/v1beta1";

/// The API that serves `series`, with the name and kind that its discovery gives it.
pub(super) fn place_of(series: &Series) -> Option<(&'static str, String, &'static str)> {
    match series {
        Series::Custom(name) => Some((CUSTOM, format!("pods/{name}"), "MetricValueList")),
        Series::External(name) => Some((EXTERNAL, name.clone(), "ExternalMetricValueList")),
        Series::Cpu(_) | Series::Memory(_) => None,
    }
}

pub(super) fn router() -> Router<Arc<Shared>> {
    let listing =
        |version| get(async move |State(shared): State<Arc<Shared>>| listing(&shared, version));
    Router::new()
        .route(&format!("/apis/{CUSTOM}"), listing(CUSTOM))
        .route(
            &format!("/apis/{CUSTOM}/namespaces/{{namespace}}/{{resource}}/{{name}}/{{metric}}"),
            get(custom),
        )
        .route(&format!("/apis/{EXTERNAL}"), listing(EXTERNAL))
        .route(&format!("/apis/{EXTERNAL}/namespaces/{{namespace}}/{{metric}}"), get(external))
}

fn listing(shared: &Shared, version: &str) -> Json<Value> {
    let offered = shared.offered();
    let places = offered.iter().filter_map(place_of).filter(|place| place.0 == version);
    discovery(version, places.map(|(_, name, kind)| (name, kind, true)))
}

fn value(
    kind: &str,
    namespace: &str,
    name: &str,
    metric: &str,
    amount: u64,
    age: Duration,
) -> Value {
    json!({
        "describedObject": {"kind": kind, "namespace": namespace, "name": name},
        "metric": {"name": metric},
        "timestamp": timestamp(age),
        "value": format!("{amount}m"),
    })
}

async fn custom(
    State(shared): State<Arc<Shared>>,
    Path((namespace, resource, name, metric)): Path<(String, String, String, String)>,
    Query(filter): Query<Filter>,
    headers: HeaderMap,
) -> Answer {
    if resource != "pods" {
        let source = Source::Object { namespace: namespace.clone(), metric: metric.clone() };
        let (amount, age) = total(&shared, &headers, source, &namespace, Some(&name), &metric)?;
        return list(
            CUSTOM,
            "MetricValue",
            vec![value(&resource, &namespace, &name, &metric, amount, age)],
        );
    }
    let scope =
        Scope { namespace: Some(namespace.clone()), name: Some(name).filter(|name| name != "*") };
    let (wanted, usage, mut items) = (wanted(&scope, &filter)?, shared.usage(), Vec::new());
    for workload in usage.with_pods(&wanted) {
        let offer = usage.offer(workload, Instant::now());
        let pods = offer.pods.iter().filter(|(pod, _)| wanted(&pod.metadata));
        let amounts = Vec::from_iter(pods.filter_map(|(pod, sample)| {
            Some((&pod.metadata.name, thousandths(*sample.custom.get(&metric)?)))
        }));
        let samples =
            amounts.iter().map(|&(pod, amount)| (pod.clone(), [(metric.clone(), amount)].into()));
        shared.record(
            &headers,
            workload,
            Source::Pods(metric.clone()),
            offer.age,
            samples.collect(),
        );
        items.extend(
            amounts
                .into_iter()
                .map(|(pod, amount)| value("Pod", &namespace, pod, &metric, amount, offer.age)),
        );
    }
    list(CUSTOM, "MetricValue", items)
}

async fn external(
    State(shared): State<Arc<Shared>>,
    Path((namespace, metric)): Path<(String, String)>,
    headers: HeaderMap,
) -> Answer {
    let source = Source::External { namespace: namespace.clone(), metric: metric.clone() };
    let (amount, age) = total(&shared, &headers, source, &namespace, None, &metric)?;
    let item = json!({"metricName": metric, "metricLabels": {}, "timestamp": timestamp(age), "value": format!("{amount}m")});
    list(EXTERNAL, "ExternalMetricValue", vec![item])
}

/// The sum over the namespace's workloads, with its age. An `object` that is named like one of them
/// has only that one's.
fn total(
    shared: &Shared,
    headers: &HeaderMap,
    source: Source,
    namespace: &str,
    object: Option<&str>,
    metric: &str,
) -> Result<(u64, Duration), (StatusCode, Json<Value>)> {
    let series =
        object.map_or(Series::External(metric.to_owned()), |_| Series::Custom(metric.to_owned()));
    let usage = shared.usage();
    let mut workloads = Vec::from_iter(
        usage.with_series(&series).filter(|it| Owner::of(it).namespace == namespace),
    );
    if let Some(&namesake) = workloads.iter().find(|it| Some(Owner::of(it).name) == object) {
        workloads = vec![namesake];
    }
    let offers = Vec::from_iter(workloads.iter().map(|it| usage.offer(it, Instant::now())));
    let age = offers.iter().map(|offer| offer.age).max().unwrap_or_default();
    let sum = offers
        .iter()
        .filter_map(|offer| offer.levels.get(&series).copied())
        .reduce(|a, b| a + b)
        .map(thousandths);
    for workload in workloads {
        let samples = sum.map(|sum| (String::new(), [(metric.to_owned(), sum)].into()));
        shared.record(headers, workload, source.clone(), age, samples.into_iter().collect());
    }
    let lack = || {
        refusal(
            StatusCode::NOT_FOUND,
            "NotFound",
            format!("no load in {namespace} has given {metric:?} a value"),
        )
    };
    Ok((sum.ok_or_else(lack)?, age))
}
