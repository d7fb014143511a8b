//! Reads from a workload's object how many pods its controller owes, and in which order.

use kubegale_model::{
    base::digest,
    history::{Event, JobSpec, Replacement, Strategy, WorkloadSpec},
    scenario::Owner,
};
use serde_json::Value;

use super::{Recorder, feed::Reading};
use crate::client::{
    names::{NAMESPACE, WORKLOAD},
    objects::Dynamic,
};

/// Each kind as a workload's name spells it, with its API and a selector. A Deployment's own
/// ReplicaSets are passed over.
pub(super) const KINDS: [(&str, &str, &str); 6] = [
    ("deployment", "/apis/apps/v1", ""),
    ("statefulset", "/apis/apps/v1", ""),
    ("daemonset", "/apis/apps/v1", ""),
    ("replicaset", "/apis/apps/v1", "!pod-template-hash"),
    ("job", "/apis/batch/v1", ""),
    ("replicationcontroller", "/api/v1", ""),
];

pub(super) fn read(
    kind: &str,
    Dynamic { metadata, value }: &Dynamic,
    recorder: &Recorder,
) -> Reading {
    let own = metadata.labels.get(WORKLOAD).filter(|_| metadata.namespace == NAMESPACE);
    let owner = Owner { namespace: &metadata.namespace, kind, name: &metadata.name };
    let workload = own.map_or_else(|| owner.to_string(), str::to_owned);
    let (replicas, mut spec) = spec_of(kind, value);
    spec.version = metadata.version();
    spec.labels = recorder.labels(pairs(&value["spec"]["template"]["metadata"]["labels"]));
    let seen = |replicas, spec| Event::SpecSeen {
        workload: workload.clone(),
        replicas,
        spec: Some(Box::new(spec)),
    };
    // One that orphans its pods does not take them along.
    let is_deleted = !metadata.finalizers.iter().any(|it| it == "orphan");
    let gone = WorkloadSpec {
        is_deleted,
        is_uncounted: false,
        keeps_surplus: !is_deleted,
        ..spec.clone()
    };
    let now = if metadata.is_deleting() { seen(0, gone.clone()) } else { seen(replicas, spec) };
    Some((now, Some(seen(0, gone))))
}

pub(super) fn pairs(labels: &Value) -> impl Iterator<Item = (&str, &str)> {
    labels
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

fn count(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn spec_of(kind: &str, object: &Value) -> (u32, WorkloadSpec) {
    let (given, status) = (&object["spec"], &object["status"]);
    let mut replicas = count(&given["replicas"]).unwrap_or(0);
    let mut spec = WorkloadSpec {
        template: digest(0, &given["template"].to_string()),
        min_ready_seconds: count(&given["minReadySeconds"]).unwrap_or(0),
        ..WorkloadSpec::default()
    };
    match kind {
        "deployment" => {
            spec.strategy = strategy(kind, &given["strategy"], replicas);
            spec.is_paused = given["paused"] == true;
            spec.has_no_replica_set = kubegale_model::scenario::has_no_replica_set(object);
        }
        "statefulset" => {
            spec.strategy = strategy(kind, &given["updateStrategy"], replicas);
            spec.replaces_when = Replacement::Gone;
        }
        "daemonset" => {
            replicas = count(&status["desiredNumberScheduled"]).unwrap_or(0);
            spec.strategy = strategy(kind, &given["updateStrategy"], replicas);
            spec.replaces_when = Replacement::Gone;
            spec.keeps_surplus = true;
            spec.is_uncounted = status["observedGeneration"] != object["metadata"]["generation"];
        }
        "job" => {
            replicas = if job_runs(object) { count(&given["parallelism"]).unwrap_or(1) } else { 0 };
            let failed = indexes(status["failedIndexes"].as_str().unwrap_or_default());
            let completions = count(&given["completions"]).map(|it| it.saturating_sub(failed));
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            let is_past_deadline = conditions.any(|it| it["reason"] == "DeadlineExceeded");
            spec.job = Some(JobSpec { completions, is_past_deadline });
            if given["podReplacementPolicy"] == "Failed" || given["podFailurePolicy"].is_object() {
                spec.replaces_when = Replacement::Terminated;
            }
        }
        _ => {}
    }
    (replicas, spec)
}

fn job_runs(job: &Value) -> bool {
    const ENDINGS: [&str; 4] = ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"];
    let mut conditions = job["status"]["conditions"].as_array().into_iter().flatten();
    let has_ended =
        conditions.any(|it| it["status"] == "True" && ENDINGS.iter().any(|end| it["type"] == *end));
    let is_delegated =
        job["spec"]["managedBy"].as_str().is_some_and(|it| it != "kubernetes.io/job-controller");
    !has_ended && !is_delegated && job["spec"]["suspend"] != true
}

/// How many indexes a list such as `1,3-5` holds.
fn indexes(list: &str) -> u32 {
    let lengths = list.split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)? + 1)
    });
    lengths.fold(0, u32::saturating_add)
}

fn strategy(kind: &str, given: &Value, replicas: u32) -> Strategy {
    let limits = &given["rollingUpdate"];
    let pods = |key: &str, rounds_up: bool| {
        let percent = || limits[key].as_str()?.strip_suffix('%')?.parse::<u32>().ok();
        let hundredths = percent().unwrap_or(0).saturating_mul(replicas);
        count(&limits[key]).unwrap_or(if rounds_up {
            hundredths.div_ceil(100)
        } else {
            hundredths / 100
        })
    };
    match given["type"].as_str() {
        Some("Recreate") => Strategy::Recreate,
        Some("RollingUpdate") => {
            let (surge, unavailable) =
                (pods("maxSurge", true), pods("maxUnavailable", kind == "daemonset"));
            Strategy::RollingUpdate {
                surge,
                unavailable: if surge == 0 { unavailable.max(1) } else { unavailable },
                partition: count(&limits["partition"]).unwrap_or(0),
            }
        }
        _ => Strategy::OnDelete,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shares_are_rounded_as_each_controller_rounds_them() {
        let limits = |kind, limits: Value| match strategy(
            kind,
            &json!({"type": "RollingUpdate", "rollingUpdate": limits}),
            10,
        ) {
            Strategy::RollingUpdate { surge, unavailable, .. } => (surge, unavailable),
            other => panic!("{other:?}"),
        };
        assert_eq!(
            limits("deployment", json!({"maxSurge": "25%", "maxUnavailable": "25%"})),
            (3, 2)
        );
        assert_eq!(limits("deployment", json!({"maxSurge": 0, "maxUnavailable": "5%"})), (0, 1));
        assert_eq!(limits("daemonset", json!({"maxUnavailable": "25%"})), (0, 3));
        assert_eq!(limits("statefulset", json!({"partition": 0})), (0, 1));
    }

    #[test]
    fn a_job_wants_pods_only_while_it_runs_and_none_for_its_failed_indexes() {
        let job = json!({"spec": {"parallelism": 4, "completions": 9}, "status": {"failedIndexes": "1,3-5"}});
        let (replicas, spec) = spec_of("job", &job);
        assert_eq!(
            (replicas, spec.job),
            (4, Some(JobSpec { completions: Some(5), is_past_deadline: false }))
        );
        for (part, key, value) in [
            ("spec", "suspend", json!(true)),
            ("spec", "managedBy", json!("kueue.x-k8s.io/multikueue")),
            ("status", "conditions", json!([{"type": "FailureTarget", "status": "True"}])),
        ] {
            let mut job = job.clone();
            job[part][key] = value;
            assert_eq!(spec_of("job", &job).0, 0, "{key}");
        }
    }
}
