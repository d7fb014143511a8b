//! What a measure over many objects, and scraped series, add to the CPU time of a run.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    rig::{Rig, named, number},
    sheet::Sheet,
};

const JOBS: u32 = 15_000;
const CPU: &str = "CPU of the whole run, s";
const PLAIN: &str = "plain";
const MEASURED: &str = "measured";

/// Gauges, counters and histograms, of each component.
const SERIES: [(&str, &str); 10] = [
    ("etcd", "etcd_mvcc_db_total_size_in_bytes"),
    ("etcd", "etcd_disk_backend_commit_duration_seconds"),
    ("kube-apiserver", r#"apiserver_request_total{resource="jobs",verb="POST"}"#),
    ("kube-apiserver", r#"apiserver_request_duration_seconds{resource="jobs",verb="POST"}"#),
    ("kube-apiserver", r#"apiserver_current_inflight_requests{request_kind="mutating"}"#),
    ("kube-controller-manager", r#"workqueue_depth{name="job"}"#),
    ("kube-controller-manager", r#"workqueue_adds_total{name="job"}"#),
    ("kube-controller-manager", r#"workqueue_work_duration_seconds{name="job"}"#),
    ("kube-scheduler", r#"scheduler_pending_pods{queue="active"}"#),
    ("kube-scheduler", "process_cpu_seconds_total"),
];

pub(super) fn cost(rig: &Rig<'_>) -> Result<Sheet> {
    let mut sheet = Sheet::new(format!(
        "{JOBS} Jobs are made suspended, and a rule admits each. One run also times that, and scrapes {} series.",
        SERIES.len()
    ));
    for name in rig.turns(&[PLAIN, MEASURED]) {
        let run = rig.play(&rig.trial(name)?, &scenario(*name == MEASURED))?;
        if *name == MEASURED {
            ensure!(
                run.item("measures", "admission")?["count"] == f64::from(JOBS),
                "not every Job was timed"
            );
            (0..SERIES.len())
                .try_for_each(|index| run.item("measures", &format!("s{index}")).map(drop))?;
        }
        let server = number(named(&run.report["processes"], "kube-apiserver")?, "cpuSeconds")?;
        sheet.add(
            name,
            [
                (CPU, run.spent.cpu_seconds + run.others_cpu_seconds()?),
                ("CPU of kubegale, s", run.spent.cpu_seconds),
                ("CPU of the API server, s", server),
            ],
        );
    }
    sheet.limit_ratio(MEASURED, &[PLAIN], CPU, 1.02);
    Ok(sheet)
}

/// The Jobs have no parallelism, so that pods do not swamp what is to be seen.
fn scenario(is_measured: bool) -> Value {
    let pod =
        json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "c", "image": "i"}]}});
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j-${{ copy }}", "labels": {"class": "c${{ copy % 3 }}"}},
        "spec": {"suspend": true, "parallelism": 0, "template": pod},
    });
    let mut scenario = json!({
        "version": 1, "name": "measures", "nodes": {"n": {"count": 1}},
        "rules": [{"kind": "Job", "when": "Suspended", "after": "200ms", "patch": {"spec": {"suspend": false}}}],
        "phases": [{"name": "all", "steps": [{"apply": {"objects": [job], "copies": JOBS, "rate": "100/s"}}, {"sleep": "5s"}]}],
        "expect": ["phaseDuration < 1h"],
    });
    if is_measured {
        scenario["measures"] = (0..)
            .zip(SERIES)
            .map(|(index, (component, metric))| {
                (format!("s{index}"), json!({"component": component, "metric": metric}))
            })
            .collect();
        scenario["measures"]["admission"] =
            json!({"kind": "Job", "to": ".spec.suspend == false", "by": "class"});
    }
    scenario
}
