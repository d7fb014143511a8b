//! What ships with kubegale: scenarios, suites and pinned releases.

use kubegale_model::{base::unknown_name, scenario::Scenario};

use crate::{backend::toolchain::Pins, error::Error};

macro_rules! scenarios {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../manifests/scenarios/", $name, ".yaml")))),*]
    };
}

const SCENARIOS: &[(&str, &str)] = scenarios![
    "deployment-scale",
    "pod-latency",
    "hpa-scale",
    "zone-outage",
    "apiserver-restart",
    "pod-turnover",
    "pod-deletion",
    "hpa-terminating-pods",
    "min-ready-seconds",
    "job-resume",
    "statefulset-min-ready",
    "node-group-scale",
    "node-group-stockout",
    "autoscale-end-to-end",
    "capacity",
    "density-1k",
    "turnover-2k",
    "envelope-5k",
    "load",
    "cluster-density",
    "node-upgrade",
    "service-fanout",
    "configmap-watches",
    "reconnect-storm",
    "dra-churn",
    "claim-deletion-lists",
    "daemonset-sync-cost",
    "endpoints-late-watch",
    "endpoints-over-capacity",
    "gc-broken-conversion",
    "job-late-watch",
    "job-recreate-backoff",
    "job-sync-cost",
    "preemption-qos-class",
    "preemptor-deletion",
    "quota-scope-change",
    "replicaset-sync-cost",
    "spread-node-removal",
    "statefulset-negative-history",
    "statefulset-sync-cost",
];

const SUITES: &[(&str, &[&str])] = &[
    ("default", &["deployment-scale", "pod-latency", "hpa-scale"]),
    (
        "incidents",
        &[
            "deployment-scale",
            "pod-turnover",
            "hpa-terminating-pods",
            "node-group-scale",
            "pod-deletion",
        ],
    ),
    ("scale", &["density-1k", "turnover-2k", "envelope-5k"]),
    ("node-groups", &["node-group-scale", "node-group-stockout", "autoscale-end-to-end"]),
    (
        "regressions",
        &[
            "hpa-terminating-pods",
            "endpoints-late-watch",
            "preemption-qos-class",
            "endpoints-over-capacity",
            "statefulset-negative-history",
            "spread-node-removal",
            "gc-broken-conversion",
            "claim-deletion-lists",
            "quota-scope-change",
            "preemptor-deletion",
            "daemonset-sync-cost",
            "job-recreate-backoff",
            "replicaset-sync-cost",
            "statefulset-sync-cost",
            "job-sync-cost",
            "job-late-watch",
            "min-ready-seconds",
            "statefulset-min-ready",
            "job-resume",
        ],
    ),
];

fn find<T: Copy>(what: &str, name: &str, table: &[(&str, T)]) -> Result<T, Error> {
    let found = table.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
    found.ok_or_else(|| {
        Error::bad_input(unknown_name(what, name, table.iter().map(|entry| entry.0)))
    })
}

/// The names of the built-in scenarios.
pub fn scenarios() -> impl Iterator<Item = &'static str> {
    SCENARIOS.iter().map(|entry| entry.0)
}

/// The built-in scenario called `name`.
pub fn scenario(name: &str) -> Result<Scenario, Error> {
    Ok(Scenario::from_yaml(source(name)?)?)
}

/// The file of the built-in scenario called `name`, for [`Scenario::from_yaml_with`].
pub fn source(name: &str) -> Result<&'static str, Error> {
    find("scenario", name, SCENARIOS)
}

/// The names of the suites.
pub fn suites() -> impl Iterator<Item = &'static str> {
    SUITES.iter().map(|entry| entry.0)
}

/// The names of the scenarios in the suite called `name`.
pub fn suite(name: &str) -> Result<&'static [&'static str], Error> {
    find("suite", name, SUITES)
}

/// The pinned Kubernetes releases. The first is the default.
pub fn releases() -> impl Iterator<Item = &'static str> {
    Pins::get().kubernetes.iter().map(|release| release.version.as_str())
}

/// The release that [`Options::kubernetes`](crate::options::Options::kubernetes) takes `version` for: the
/// newest pinned one that it names, or else itself.
pub fn release(version: &str) -> Result<String, Error> {
    Pins::get().resolve(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_scenario_is_valid_and_named_as_its_file() {
        for name in scenarios().chain(SUITES.iter().flat_map(|entry| entry.1).copied()) {
            assert_eq!(scenario(name).unwrap().name, name);
        }
    }
}
