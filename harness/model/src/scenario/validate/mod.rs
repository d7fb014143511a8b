//! The rules that a scenario's types cannot express.

mod autoscaling;
mod cloud;
mod containers;
mod devices;
mod disturbances;
mod expectations;
mod flow;
mod measures;
mod objects;
mod processes;
mod programs;
mod ramp;
mod rules;
mod steps;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub(super) use objects::is_name;
use serde_json::Value;

use super::{Apply, Behaviour, Owner, Problem, Scenario, Step, VERSION, Workload, params};
use crate::base::{
    names::FAKE_NODE,
    units::{Quantity, duration::LONGEST},
    unknown_name,
};

pub(super) const EXPECTS_NOTHING: &str =
    "the scenario expects nothing: add `expect`, or `within` to a step";
const MOST_NODES: u64 = Scenario::MOST_NODES as u64;
const MOST_PODS: u32 = 1_000_000;
/// Leaves room in a 63-character label for the suffix of a node's name.
const LONGEST_NAME: usize = 50;

pub(super) fn version(version: u64) -> Option<Problem> {
    let message = match version {
        _ if version == u64::from(VERSION) => return None,
        0 => format!("there is no version 0: write `version: {VERSION}`"),
        _ => format!("this kubegale reads version {VERSION}, not {version}: use a newer one"),
    };
    Some(Problem::under(&["version"], message))
}

/// Names the workloads in the manifests of a step in a given round.
type WorkloadsOf<'a> = &'a dyn Fn(&Apply, Option<u32>) -> Vec<String>;

/// For a round that is made during the run, when the state that earlier steps left is not known.
pub(super) fn problems_of_round(
    scenario: &Scenario,
    steps: &[Step],
    round: u32,
    path: &[String],
) -> Vec<Problem> {
    let mut validator = Validator::new(scenario, &|_, _| Vec::new());
    validator.replicas.values_mut().for_each(|replicas| *replicas = None);
    validator.has_lost_track = true;
    validator.flow.backgrounds_entered = 1;
    validator.round(&Vec::from_iter(path.iter().map(String::as_str)), steps, round);
    validator.problems
}

pub(super) fn problems(scenario: &Scenario, workloads_of: WorkloadsOf<'_>) -> Vec<Problem> {
    let mut validator = Validator::new(scenario, workloads_of);
    validator.problems.extend(version(scenario.version.into()));
    validator.input_names(&["params"], &scenario.params);
    validator.name(&["name"], &scenario.name);
    validator.nodes();
    validator.workloads();
    validator.cluster();
    validator.processes();
    validator.rules();
    validator.measures();
    validator.insertions();
    validator.phases();
    scenario.end_state.iter().for_each(|it| validator.end_state(it));
    scenario.ramp.iter().for_each(|ramp| validator.ramp(ramp));
    validator.expectations();
    validator.allowed_logs();
    validator.pending_workloads();
    validator.problems
}

struct Validator<'a> {
    scenario: &'a Scenario,
    problems: Vec<Problem>,
    /// Each workload's replicas after the steps so far; `None` once an HPA decides them.
    replicas: BTreeMap<&'a str, Option<u32>>,
    /// The processes and components that do not run after the steps so far.
    idle: BTreeMap<&'a str, programs::Idle>,
    /// After one wrong step, what runs is anyone's guess.
    has_lost_track: bool,
    may_have_hpas: bool,
    flow: flow::Flow,
    workloads_of: WorkloadsOf<'a>,
}

impl<'a> Validator<'a> {
    fn new(scenario: &'a Scenario, workloads_of: WorkloadsOf<'a>) -> Self {
        let replicas =
            scenario.workloads.iter().map(|(name, it)| (name.as_str(), Some(it.replicas)));
        Self {
            scenario,
            problems: Vec::new(),
            replicas: replicas.collect(),
            idle: BTreeMap::new(),
            has_lost_track: false,
            may_have_hpas: false,
            flow: flow::Flow::default(),
            workloads_of,
        }
    }

    fn input_names(&mut self, path: &[&str], inputs: &BTreeMap<String, Value>) {
        for name in inputs.keys() {
            if let Some(mistake) = params::mistake_in_name(name) {
                self.refuse(path, name, mistake);
            }
        }
    }

    fn refuse(&mut self, parent: &[&str], key: &str, message: impl Into<String>) {
        self.problems.push(Problem::under(&[parent, &[key]].concat(), message));
    }

    fn name(&mut self, path: &[&str], name: &str) {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let well_formed =
            name.chars().all(allowed) && !name.starts_with('-') && !name.ends_with('-');
        if !well_formed || !(1..=LONGEST_NAME).contains(&name.len()) {
            let message = format!(
                "`{}` is not a name: use up to {LONGEST_NAME} lower-case letters, digits and inner hyphens",
                name.escape_debug()
            );
            self.problems.push(Problem::under(path, message));
        }
    }

    fn one_of<'k>(
        &mut self,
        parent: &[&str],
        key: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) {
        let known: Vec<&str> = known.into_iter().collect();
        if !known.contains(&name) {
            let what = if key == "during" { "phase" } else { key };
            self.refuse(parent, key, unknown_name(what, name, known));
        }
    }

    fn workload(&mut self, parent: &[&str], name: &str) {
        let own = &self.scenario.workloads;
        match Owner::parse(name) {
            Some(owner)
                if ![owner.namespace, owner.kind, owner.name].into_iter().all(objects::is_name) =>
            {
                self.refuse(
                    parent,
                    "workload",
                    "write a manifest's workload as `KIND/NAME` or `NAMESPACE/KIND/NAME`",
                );
            }
            Some(owner) if owner.to_string() != name => {
                self.refuse(parent, "workload", format!("write this as `{owner}`"))
            }
            Some(_) => {}
            None if own.is_empty() => {
                let name = name.escape_debug();
                self.refuse(
                    parent,
                    "workload",
                    format!(
                        "unknown workload `{name}`: for a manifest's, write `deployment/{name}`"
                    ),
                );
            }
            None => self.one_of(parent, "workload", name, own.keys().map(String::as_str)),
        }
    }

    fn pod_count(&mut self, parent: &[&str], key: &str, count: u32) {
        if count > MOST_PODS {
            self.refuse(parent, key, format!("{count} is more than the limit of {MOST_PODS} pods"));
        }
    }

    fn time(&mut self, parent: &[&str], key: &str, time: Duration) {
        if time > LONGEST {
            self.refuse(parent, key, "this is longer than the limit of 30 days");
        }
    }

    fn memory(&mut self, parent: &[&str], memory: Option<&Quantity>) {
        if let Some(message) = memory.and_then(Quantity::mistake_as_memory) {
            self.refuse(parent, "memory", message);
        }
    }

    fn cpu(&mut self, parent: &[&str], cpu: Option<&Quantity>) {
        if let Some(message) = cpu.and_then(Quantity::mistake_as_cpu) {
            self.refuse(parent, "cpu", message);
        }
    }

    fn nodes(&mut self) {
        let mut total = 0;
        for (name, group) in &self.scenario.nodes {
            let path = ["nodes", name];
            self.name(&path, name);
            self.cpu(&path, Some(&group.cpu));
            self.memory(&path, Some(&group.memory));
            self.pod_count(&path, "pods", group.pods);
            self.behaviour(&path, &group.behaviour);
            if let Some(zone) = &group.zone {
                self.name(&["nodes", name, "zone"], zone);
            }
            self.template(&path, group);
            self.extended_resources(&path, group);
            self.devices(&path, group);
            total += u64::from(group.max.unwrap_or(group.count));
        }
        if total > MOST_NODES {
            self.refuse(
                &[],
                "nodes",
                format!("{total} is more than the limit of {MOST_NODES} nodes"),
            );
        }
        // A process can make the nodes, as Karpenter does.
        if total == 0 && !self.scenario.workloads.is_empty() && self.scenario.processes.is_empty() {
            let message = "there are workloads but no nodes: add `nodes: {workers: {count: 3}}`";
            self.refuse(&[], "nodes", message);
        }
    }

    fn workloads(&mut self) {
        for (name, workload) in &self.scenario.workloads {
            let path = ["workloads", name];
            self.name(&path, name);
            self.cpu(&path, workload.cpu.as_ref());
            self.memory(&path, workload.memory.as_ref());
            self.pod_count(&path, "replicas", workload.replicas);
            self.behaviour(&path, &workload.behaviour);
            if let Some(container) = &workload.behaviour.container {
                let path = ["workloads", name, "behaviour"];
                self.one_of(&path, "container", container, [Workload::CONTAINER]);
            }
            self.pod_count(&path, "disruptionBudget", workload.disruption_budget.unwrap_or(0));
            let evict_after = workload.evict_after.unwrap_or_default();
            self.time(&path, "evictAfter", evict_after);
            if evict_after.subsec_nanos() != 0 {
                self.refuse(&path, "evictAfter", "Kubernetes counts this in whole seconds");
            }
        }
    }

    fn behaviour(&mut self, parent: &[&str], behaviour: &Behaviour) {
        self.time(parent, "behaviour", behaviour.longest_delay());
        if let Some((key, problem)) = behaviour.contradiction() {
            self.refuse(&[parent, &["behaviour"]].concat(), key, problem);
        }
    }

    fn phases(&mut self) {
        let (phases, mut names) = (&self.scenario.phases, BTreeSet::new());
        for (index, phase) in phases.iter().enumerate() {
            let path = ["phases", &index.to_string()];
            if phase.name.trim().is_empty() || phase.name.contains(char::is_control) {
                self.refuse(&path, "name", "a phase needs a name, on one line");
            } else if !names.insert(&phase.name) {
                self.refuse(
                    &path,
                    "name",
                    format!("an earlier phase is called `{}` too", phase.name),
                );
            }
            if phase.steps.is_empty() {
                self.refuse(&path, "steps", "a phase needs at least one step");
            }
            self.phase_steps(&[&path[..], &["steps"]].concat(), &phase.name, &phase.steps);
            self.has_its_api_back(&path);
        }
    }

    fn pending_workloads(&mut self) {
        for (index, name) in self.scenario.may_stay_pending.iter().enumerate() {
            if !name.contains('*') {
                self.workload(&["mayStayPending", &index.to_string()], name);
            }
        }
    }

    fn allowed_logs(&mut self) {
        for (index, allowed) in self.scenario.allow_logs.iter().enumerate() {
            let path = ["allowLogs", &index.to_string()];
            if allowed.component == FAKE_NODE {
                self.refuse(&path, "component", "kubegale's own errors cannot be allowed");
            } else {
                self.one_of(&path, "component", &allowed.component, self.scenario.components());
            }
            if !allowed.message.contains(char::is_alphanumeric) {
                self.refuse(
                    &path,
                    "message",
                    "this would allow every error: quote a part of the line",
                );
            }
            if allowed.reason.trim().is_empty() {
                self.refuse(&path, "reason", "say why the line is harmless");
            }
        }
    }
}
