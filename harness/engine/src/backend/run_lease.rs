//! The Lease by which `clean`, on any machine, can tell that a run in an existing cluster is active.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    time::Duration,
};

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tracing::Dispatch;

use super::kind_claim;
use crate::{
    client::{Api, Call, Identity, names::RUN, objects::Header, selector},
    error::{Context, Result},
    os::{health::Health, private_dir, worker::Worker},
};

/// Every cluster has this namespace, so the Lease can precede all other objects of the run.
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
/// An annotation with the run's private directory, whose lock shows a suspended run to be active.
const DIRECTORY_ANNOTATION: &str = "kubegale.io/private-directory";
const RENEW_INTERVAL: Duration = Duration::from_secs(2);
/// A run whose Lease does not change for this long has ended.
const LEASE_DURATION: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

fn format_current_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

/// Creates the Lease of `run`, and renews it until the worker is dropped.
pub(super) async fn acquire(
    identity: Identity,
    run: &str,
    private_directory: &Path,
    health: &Health,
) -> Result<Worker> {
    let name = format!("kubegale-run-{run}");
    let lease = json!({
        "metadata": {
            "name": name,
            "labels": {RUN: run},
            "annotations": {DIRECTORY_ANNOTATION: private_directory.to_string_lossy()},
        },
        "spec": {
            "holderIdentity": run,
            "leaseDurationSeconds": LEASE_DURATION.as_secs(),
            "renewTime": format_current_time(),
        },
    });
    identity.connect()?.patient().must::<IgnoredAny>(Call::create(LEASES, &lease)).await?;
    Worker::spawn("run's Lease", health, Dispatch::none(), move || async move {
        let api = identity.connect()?;
        loop {
            sleep(RENEW_INTERVAL).await;
            let patch = json!({"spec": {"renewTime": format_current_time()}});
            let request = Call::merge_patch(format!("{LEASES}/{name}"), &patch);
            // The next renewal is the retry. The run's own cleanup deletes the Lease.
            let _ = timeout(LEASE_DURATION / 3, api.send(&request)).await;
        }
    })
}

/// Returns those of `runs` that are active. The machines' clocks need not agree, since it waits for
/// a renewal and reads no timestamp.
pub(super) async fn find_active_runs(
    api: &Api,
    runs: &BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    let path = selector::narrowed(LEASES, RUN, "");
    // A run on kind has no Lease.
    let runs_on_kind = runs.iter().filter(|run| kind_claim::is_run_active(run)).cloned();
    let (mut active_runs, mut first_versions) = (BTreeSet::from_iter(runs_on_kind), HashMap::new());
    let mut deadline = None;
    loop {
        let is_last_poll = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let leases = api.list(&path, Some::<Header>).await.could_not("list the runs' Leases")?;
        deadline.get_or_insert_with(|| Instant::now() + LEASE_DURATION);
        let mut is_undecided = false;
        for Header { metadata } in leases {
            let Some(run) = runs.get(metadata.labels.get(RUN).unwrap_or_default()) else {
                continue;
            };
            // The Leases of the run's nodes can have its label too.
            let Some(directory) = metadata.annotations.get(DIRECTORY_ANNOTATION) else { continue };
            let first_version = first_versions.entry(run).or_insert(metadata.version());
            if *first_version != metadata.version() || private_dir::is_claimed(directory.as_ref()) {
                active_runs.insert(run.clone());
            }
            is_undecided |= !active_runs.contains(run);
        }
        if !is_undecided || is_last_poll {
            return Ok(active_runs);
        }
        sleep(POLL_INTERVAL).await;
    }
}
