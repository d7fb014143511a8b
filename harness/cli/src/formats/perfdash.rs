//! The files that ClusterLoader2 writes for perfdash.

use kubegale::report::Report;
use kubegale_model::report::detail::{Detail, Percentiles};
use serde_json::{Map, Value, json};

fn item(percentiles: Percentiles, labels: Value) -> Value {
    let known = ["Perc50", "Perc90", "Perc99"].into_iter().zip(percentiles);
    let data: Map<String, Value> = known
        .filter_map(|(key, seconds)| Some((key.to_owned(), json!((seconds? * 1e6).round() / 1e3))))
        .collect();
    json!({"data": data, "unit": "ms", "labels": labels})
}

/// perfdash finds a file by the prefix of its name, and reads the word after it as the test's.
/// It knows pod start only under the names of Kubernetes' own tests, hence `load`.
pub(super) fn of(report: &Report, detail: &Detail) -> Vec<(String, Value)> {
    let word = |text: &str| {
        String::from_iter(text.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '-').take(100))
    };
    let suffix = format!("{}_{}.json", word(&report.scenario), word(&report.setup.started_at));
    let pods = detail
        .pod_percentiles
        .iter()
        .map(|&(name, percentiles)| item(percentiles, json!({"Metric": name})));
    let calls = detail.api_estimates.iter().map(|it| {
        let labels = json!({
            "Verb": it.call.verb, "Resource": it.call.resource, "Subresource": it.call.subresource,
            "Scope": it.call.scope, "Count": it.count.to_string(), "SlowCount": it.slow.to_string(),
        });
        item(it.percentiles, labels)
    });
    let mut files = vec![
        (
            format!("PodStartupLatency_PodStartupLatency_load_{suffix}"),
            json!({"version": "1.0", "dataItems": Vec::from_iter(pods)}),
        ),
        (
            format!("APIResponsivenessPrometheus_{suffix}"),
            json!({"version": "v1", "dataItems": Vec::from_iter(calls)}),
        ),
    ];
    if let Some([p50, p90, p99, max]) = detail.scheduling_rates {
        files.push((
            format!("SchedulingThroughput_load_{suffix}"),
            json!({"perc50": p50, "perc90": p90, "perc99": p99, "max": max}),
        ));
    }
    files
}
