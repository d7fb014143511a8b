//! Scenarios on real clusters. `KUBEGALE_BACKEND` and `KUBEGALE_KIND_IMAGE` choose the back end.

mod alone;
mod apply;
mod autoscaling;
mod branches;
mod builtin_sizes;
mod builtins;
mod capacity;
mod churn_and_delete;
mod clean;
mod clients;
mod cluster;
mod commands;
mod conformance;
mod devices;
mod existing;
mod fakes;
mod forwarded_ports;
mod hardship;
mod kubeconfig;
mod kubelet_traffic;
mod library;
mod manifests;
mod measures;
mod metrics;
mod node_failures;
mod node_groups;
mod placement;
#[path = "../kubelet/player.rs"]
mod player;
mod processes;
mod refusals;
mod releases;
mod snapshots;
#[path = "../kubelet/tally.rs"]
mod tally;
#[path = "../kubelet/trace.rs"]
mod trace;
mod unfinished;

use kubegale::{
    Backend, Options, Run,
    report::{Check, Verdict},
    scenario::{Scenario, Step},
};

fn options() -> Options {
    Options::from_env().unwrap().out(concat!(env!("CARGO_TARGET_TMPDIR"), "/runs"))
}

/// Only the local back end can take its components away.
fn options_for(scenario: &Scenario) -> Options {
    let has_outage = scenario.steps().any(|step| match step {
        Step::Stop(name) | Step::Restart(name) | Step::Kill(name) | Step::Pause(name) => {
            name == "etcd" || name.starts_with("kube-")
        }
        _ => false,
    });
    if has_outage { options().backend(Backend::Local) } else { options() }
}

async fn run(scenario: &Scenario) -> Run {
    kubegale::run(scenario, &options_for(scenario)).await.unwrap()
}

/// Runs a scenario with three nodes, whose paths are relative to this folder.
async fn run_with_nodes(rest: &str) -> Run {
    run(&with_nodes(rest)).await
}

/// The same, for a test that judges no timing and so is `#[parallel]`.
async fn run_beside_others(rest: &str) -> Run {
    run_side_by_side(&with_nodes(rest)).await
}

async fn run_side_by_side(scenario: &Scenario) -> Run {
    kubegale::run(scenario, &options_for(scenario).side_by_side()).await.unwrap()
}

fn with_nodes(rest: &str) -> Scenario {
    let head = "version: 1\nname: test\nnodes: {workers: {count: 3}}";
    let scenario = Scenario::from_yaml(format!("{head}{rest}")).unwrap();
    scenario.relative_to(concat!(env!("CARGO_MANIFEST_DIR"), "/e2e"))
}

/// The first check whose name contains `name`.
fn check<'r>(run: &'r Run, name: &str) -> &'r Check {
    run.report().checks.iter().find(|check| check.name.contains(name)).unwrap()
}

/// Asserts the verdict of the first check whose name contains `name`, and a part of its grounds.
#[track_caller]
fn assert_check(run: &Run, name: &str, verdict: Verdict, quote: &str) {
    let check = check(run, name);
    let grounds = format!("{}\n{}", check.message, check.evidence.join("\n"));
    assert!(check.verdict == verdict && grounds.contains(quote), "{quote}: {check:#?}");
}
