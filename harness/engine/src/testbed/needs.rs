//! Which simulators and watches a scenario calls for.

use std::sync::Arc;

use kubegale_model::{
    history::Subject,
    plan::{Target, WaitCondition},
    scenario::{Behaviour, Evidence, Scenario},
};

use super::inputs::Inputs;
use crate::{
    observe::Recorder,
    options::Options,
    sim::{Metrics, Needs},
};

pub(super) fn simulators<'a>(
    scenario: &'a Scenario,
    options: &Options,
    inputs: Inputs,
    is_open: bool,
    seed: u64,
    recorder: &Recorder,
) -> Needs<'a> {
    let has_other_clients = options.keep || options.is_kept_up || has_programs(scenario, &inputs);
    let metrics = match inputs.metrics {
        Some(series) => Metrics::Series(series),
        None if is_open => Metrics::Series(Vec::new()),
        None if has_other_clients => Metrics::OnDemand,
        None => Metrics::None,
    };
    let volumes = is_open || has_other_clients || inputs.has_manifests;
    Needs {
        scenario,
        behaviour: Behaviour::default(),
        seed,
        metrics,
        volumes,
        kubelet_server: is_open || has_other_clients,
        recorder: Some(Arc::new(recorder.clone())),
    }
}

/// A program of the user's can make any object.
fn has_programs(scenario: &Scenario, inputs: &Inputs) -> bool {
    !scenario.processes.is_empty() || inputs.has_commands
}

pub(super) fn can_have_secrets(
    scenario: &Scenario,
    inputs: &Inputs,
    is_open: bool,
    options: &Options,
) -> bool {
    is_open
        || options.keep
        || options.is_kept_up
        || inputs.has_manifests
        || has_programs(scenario, inputs)
}

/// A watch costs the API server something, so only what is needed is watched.
pub(super) fn subjects(
    scenario: &Scenario,
    inputs: &Inputs,
    is_open: bool,
    options: &Options,
) -> Vec<Subject> {
    let is_expected = |evidence| scenario.expectations().any(|it| it.evidence() == evidence);
    let mut nodes = is_expected(Evidence::Nodes)
        || is_expected(Evidence::Requests)
        || scenario.cloud_groups().next().is_some()
        || inputs.changes_nodes
        || has_programs(scenario, inputs);
    let mut autoscalers = is_expected(Evidence::Autoscalers);
    kubegale_model::plan::for_each_op(scenario, |op| {
        nodes |= matches!(op.target, Some(Target { condition: WaitCondition::Nodes(..), .. }));
        autoscalers |= op.target.as_ref().is_some_and(|it| it.rest.is_some());
    });
    let all = [
        (Subject::Nodes, nodes),
        (Subject::Warnings, is_expected(Evidence::Warnings)),
        (Subject::Autoscalers, autoscalers),
        (Subject::Requests, is_expected(Evidence::Requests)),
        (Subject::Endpoints, is_expected(Evidence::Endpoints)),
        (Subject::Refusals, scenario.provider().is_some()),
    ];
    let needs_all = is_open && options.capabilities().is_ours;
    all.into_iter().filter(|&(_, is_needed)| is_needed || needs_all).map(|it| it.0).collect()
}
