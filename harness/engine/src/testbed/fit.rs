//! Refuses a run that clearly will not fit on this machine.

use std::collections::BTreeMap;

use kubegale_model::scenario::{NodeGroup, Scenario, Step};
use rustix::process::{Resource, getrlimit};

use crate::{
    error::{Error, Result},
    options::Options,
    os::procfs,
};

// Less than half of what the scale suite takes, so that only a hopeless run is refused.
const BASE_BYTES: u64 = 250 << 20;
const NODE_BYTES: u64 = 100 << 10;
/// What a node with its own connection and watches adds.
const KUBELET_BYTES: u64 = 250 << 10;
const POD_BYTES: u64 = 70 << 10;
/// Each call under way has a connection. Beyond these, a run has its watches, logs and pipes.
const BASE_FILES: u64 = 48;
const MOST_CALLS: u64 = 32;
/// A local control plane inherits the limit, and its API server dies at 200.
const CONTROL_PLANE_FILES: u64 = 256;

pub(super) fn check(scenario: &Scenario, options: &Options, most_applied: u64) -> Result<()> {
    let (nodes, pods) = (most_nodes(scenario, |_| true), most_pods(scenario).max(most_applied));
    let kubelets = most_nodes(scenario, NodeGroup::has_kubelet_traffic);
    if kubelets > 0 {
        crate::os::raise_open_file_limit();
    }
    let is_local = options.capabilities().runs_here;
    let own =
        if kubelets > 0 { format!(" ({kubelets} with a connection each)") } else { String::new() };
    let size = format!("{} has {nodes} nodes{own} and {pods} pods", scenario.name);
    let files = BASE_FILES + kubelets + 2 * nodes.min(MOST_CALLS) + pods.min(MOST_CALLS);
    let files = if is_local { files.max(CONTROL_PLANE_FILES) } else { files };
    if let Some(limit) = getrlimit(Resource::Nofile).current.filter(|&limit| limit < files) {
        return Err(Error::environment(format!(
            "{size}, which need {files} open files or more, and the limit is {limit}: raise it with `ulimit -n`"
        )));
    }
    let bytes = BASE_BYTES
        + nodes * NODE_BYTES
        + kubelets * KUBELET_BYTES
        + pods.saturating_mul(POD_BYTES).min(u64::MAX / 2);
    // kind's engine may be another machine's, as an existing cluster is.
    match procfs::free_memory().filter(|&free| free < bytes && is_local) {
        Some(free) => Err(Error::environment(format!(
            "{size}, which need {} MiB of memory or more, and {} MiB are free: make it smaller, or use a larger machine",
            bytes >> 20,
            free >> 20
        ))),
        None => Ok(()),
    }
}

fn most_nodes(scenario: &Scenario, counts: fn(&NodeGroup) -> bool) -> u64 {
    let mut sizes = BTreeMap::from_iter(
        scenario
            .nodes
            .iter()
            .filter(|it| counts(it.1))
            .map(|(name, it)| (name, u64::from(it.count))),
    );
    let mut most = sizes.values().sum();
    for step in scenario.steps() {
        if let Step::Resize(resize) = step
            && let Some(size) = sizes.get_mut(&resize.group)
        {
            *size = resize.to.into();
            most = sizes.values().sum::<u64>().max(most);
        }
    }
    most
}

/// The most that the scenario's own workloads have at one time.
fn most_pods(scenario: &Scenario) -> u64 {
    let mut own = BTreeMap::from_iter(
        scenario.workloads.iter().map(|(name, it)| (name, u64::from(it.replicas))),
    );
    let mut now: u64 = own.values().sum();
    let mut most = now;
    for step in scenario.steps() {
        if let Step::Scale(scale) = step
            && scale.expect_refusal.is_none()
        {
            now = now + u64::from(scale.to)
                - own.insert(&scale.workload, scale.to.into()).unwrap_or(0);
            most = most.max(now);
        }
    }
    most
}
