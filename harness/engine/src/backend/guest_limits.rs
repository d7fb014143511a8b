//! What a run cannot do or check on an existing cluster.

use std::collections::BTreeSet;

use kubegale_model::{
    base::names::{API_SERVER, CONTROL_PLANE},
    scenario::{CustomMeasure, Evidence, Expectation, Scenario, Step},
};

use crate::{
    error::{Error, Result},
    options::Options,
};

/// Why `expectation` cannot be checked, if it cannot.
fn obstacle_to(expectation: &Expectation) -> Option<&'static str> {
    let is_of_control_plane =
        expectation.component.as_deref().is_none_or(|it| CONTROL_PLANE.contains(&it));
    match expectation.evidence() {
        Evidence::AuditLog => Some("it needs the audit log"),
        Evidence::Warnings | Evidence::Autoscalers | Evidence::Endpoints => {
            Some("it needs a cluster that is the run's alone")
        }
        Evidence::Logs if is_of_control_plane => Some(
            "it needs the control plane's logs, unless its `component` is `fake-node` or a process",
        ),
        _ => None,
    }
}

/// Why `measure` cannot be taken, if it cannot.
fn obstacle_to_measure(measure: &CustomMeasure) -> Option<String> {
    match measure.component.as_deref() {
        None => Some(
            "it needs a cluster that is the run's alone, to tell whose objects it sees".to_owned(),
        ),
        Some(name) if CONTROL_PLANE.contains(&name) && name != API_SERVER => {
            Some(format!("it needs the port of {name}"))
        }
        Some(_) => None,
    }
}

/// The name that `--drop` knows it by: `hpa` for `hpa.wrongDecisions == 0`.
fn name_of(expectation: &Expectation) -> &str {
    expectation.measure_name().split('.').next().unwrap_or_default()
}

/// Takes out the checks that cannot be made and that the options name. Returns a line for each.
pub(crate) fn drop_checks(scenario: &mut Scenario, options: &Options) -> Result<Vec<String>> {
    let is_named =
        |name: &str| !options.capabilities().is_ours && options.dropped.iter().any(|it| it == name);
    let (mut lines, mut measures) = (Vec::new(), BTreeSet::new());
    scenario.measures.retain(|name, measure| {
        let Some(why) = obstacle_to_measure(measure).filter(|_| is_named(name)) else {
            return true;
        };
        lines.push(format!("the measure {name}, as --drop asked: {why}"));
        measures.insert(name.clone());
        false
    });
    let mut stays = |it: &Expectation| {
        let lacks_measure = measures.contains(name_of(it)).then_some("its measure was dropped");
        let why = obstacle_to(it).or(lacks_measure).filter(|_| is_named(name_of(it)));
        lines.extend(why.map(|why| format!("`{it}`, as --drop asked: {why}")));
        why.is_none()
    };
    scenario.expect.retain(&mut stays);
    if let Some(ramp) = scenario.ramp.as_mut().filter(|it| !it.limits.is_empty()) {
        ramp.limits.retain(&mut stays);
        if ramp.limits.is_empty() {
            return Err(Error::bad_input(format!(
                "{}: --drop leaves nothing that could end its ramp",
                scenario.name
            )));
        }
    }
    Ok(lines)
}

/// Refuses a scenario with a check that cannot be made, or with anything that a guest cannot do.
pub(super) fn check(scenario: &Scenario, options: &Options) -> Result<()> {
    let (mut needs, mut droppable) = (needs(scenario, options), BTreeSet::new());
    let could_run = needs.is_empty();
    for expectation in scenario.expectations() {
        if let Some(why) = obstacle_to(expectation) {
            needs.push(format!("`{expectation}`: {why}"));
            droppable.insert(name_of(expectation));
        }
    }
    for (name, measure) in &scenario.measures {
        if let Some(why) = obstacle_to_measure(measure) {
            needs.push(format!("the measure {name}: {why}"));
            droppable.insert(name);
        }
    }
    if needs.is_empty() {
        return Ok(());
    }
    needs.dedup();
    let mut message =
        format!("{} cannot run on an existing cluster:\n  {}", scenario.name, needs.join("\n  "));
    if could_run {
        message += &format!(
            "\nTo run it without those checks, add `--drop {}`.",
            Vec::from_iter(droppable).join(",")
        );
    }
    Err(Error::bad_input(message))
}

/// What the scenario's steps, nodes and processes need, and a guest does not have.
fn needs(scenario: &Scenario, options: &Options) -> Vec<String> {
    let (is_sharded, mut needs) = (options.daemon.is_some(), Vec::new());
    for (name, process) in &scenario.processes {
        for (key, _) in
            [("replaces", process.replaces.is_some()), ("services", !process.services.is_empty())]
                .iter()
                .filter(|it| it.1)
        {
            needs.push(format!("`{key}` of the process {name} needs an API server that calls Services through kubegale, and its flags cannot be changed"));
        }
    }
    for (name, process) in &scenario.processes {
        if process.node_daemon && process.service_account.is_none() {
            needs.push(format!("`nodeDaemon` of the process {name} writes to Nodes, and so needs a `serviceAccount`"));
        }
    }
    for (name, group) in &scenario.nodes {
        if is_sharded && (group.has_kubelet_traffic() || !group.devices.is_empty()) {
            needs.push(format!("`traffic` and `devices` of the group {name} need rights that the daemon's pods do not get"));
        }
    }
    if !scenario.rules.is_empty() {
        needs.push("`rules` could change objects that are not the run's".to_owned());
    }
    needs.extend(scenario.cloud_groups().map(|(name, _)| {
        format!(
            "the group {name} has a `max`, and the cloud needs a cluster that is the run's alone"
        )
    }));
    let on_load = scenario.steps().filter(|step| matches!(step, Step::Load(_)));
    needs.extend(on_load.map(|step| {
        format!("`{step}` needs our metrics API, which must not replace the cluster's")
    }));
    needs.extend(
        (!scenario.cluster.is_empty())
            .then(|| "`cluster` changes the control plane's flags".into()),
    );
    needs.extend(
        (is_sharded && !options.faults.is_empty())
            .then(|| "faults need the daemon to run here".into()),
    );
    needs
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCENARIO: &str = "
version: 1
name: s
measures: {leader: {metric: etcd_server_has_leader, component: etcd}}
expect:
  - errorLogs.count == 0
  - {that: errorLogs.count == 0, component: fake-node}
  - apiLatency.object.p99 <= 1s
  - leader.min == 1";

    fn dropping(names: &[&str], options: Options) -> (Scenario, Vec<String>, Result<()>) {
        let options = names.iter().copied().fold(options, Options::drop_check);
        let mut scenario = Scenario::from_yaml(SCENARIO).unwrap();
        let lines = drop_checks(&mut scenario, &options).unwrap();
        let result = check(&scenario, &options);
        (scenario, lines, result)
    }

    #[test]
    fn a_check_is_dropped_only_if_it_is_named_and_cannot_be_made() {
        let (guest, all) =
            (Options::new().existing("config"), ["errorLogs", "apiLatency", "leader"]);
        let (scenario, lines, result) = dropping(&all, guest.clone());
        assert_eq!(
            Vec::from_iter(scenario.expect.iter().map(Expectation::to_string)),
            ["errorLogs.count == 0 for fake-node", "apiLatency.object.p99 <= 1s"]
        );
        assert!(result.is_ok() && lines.len() == 3, "{lines:?}");

        let refusal = dropping(&["errorlogs"], guest).2.unwrap_err().to_string();
        assert!(refusal.ends_with("add `--drop errorLogs,leader`."), "{refusal}");
        assert_eq!(dropping(&all, Options::new()).0.expect.len(), 4);
    }
}
