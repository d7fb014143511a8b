//! The rules of expectations.

use super::{EXPECTS_NOTHING, Validator, cloud};
use crate::{
    base::names::{API_SERVER, ETCD},
    scenario::{Evidence, Expectation, Measure, Traffic},
};

const VERBS: [&str; 7] = ["GET", "LIST", "POST", "PUT", "PATCH", "APPLY", "DELETE"];

impl Validator<'_> {
    pub(super) fn expectations(&mut self) {
        let scenario = self.scenario;
        if scenario.expects_nothing() {
            self.refuse(&[], "expect", EXPECTS_NOTHING);
        }
        for (index, expectation) in scenario.expect.iter().enumerate() {
            self.expectation(&["expect", &index.to_string()], expectation);
        }
    }

    pub(super) fn expectation(&mut self, path: &[&str], expectation: &Expectation) {
        let Expectation { that, during, workload, component, verb, group, .. } = expectation;
        for (key, value) in expectation.filters() {
            match key {
                _ if !that.definition.filters.contains(&key) => {
                    self.refuse(path, key, format!("`{key}` does not apply to `{}`", that.name))
                }
                "selector" | "nodeSelector" => self.label_selector(path, key, value),
                "namespace" => self.names(path, &[(key, expectation.namespace.as_ref())]),
                _ => {}
            }
        }
        match that.measure() {
            Measure::Custom => self.custom_objective(path, that),
            Measure::TopologySkew if workload.is_none() && expectation.selector.is_none() => self
                .refuse(path, "that", "say whose pods are spread, with `workload` or `selector`"),
            _ => {}
        }
        if let Some(phase) = during {
            self.one_of(
                path,
                "during",
                phase,
                self.scenario.phases.iter().map(|phase| phase.name.as_str()),
            );
        }
        if let Measure::NodeGroups(counted) = that.measure() {
            self.has_a_witness(path, counted);
        }
        match (group, expectation.evidence() == Evidence::Cloud) {
            (Some(group), true) => self.cloud_group(path, group),
            (Some(group), false) => {
                self.one_of(path, "group", group, self.scenario.nodes.keys().map(String::as_str))
            }
            (None, true) if self.scenario.cloud_groups().next().is_none() => {
                self.refuse(path, "that", cloud::NO_CLOUD)
            }
            (None, _) => {}
        }
        if let Some(workload) = workload {
            self.workload(path, workload);
        }
        let (scenario, is_audited) = (self.scenario, expectation.evidence() == Evidence::AuditLog);
        let is_on_process = expectation.evidence() == Evidence::Usage;
        let is_eligible = |name: &&str| match is_on_process {
            true => scenario.processes.contains_key(*name),
            false if is_audited => ![ETCD, API_SERVER].contains(name),
            false => scenario.components().any(|it| it == *name),
        };
        match component {
            Some(name) => {
                self.one_of(path, "component", name, scenario.clients().filter(is_eligible))
            }
            None if (is_audited || is_on_process) && scenario.processes.is_empty() => {
                let or = if is_audited { ", or name a `component`" } else { "" };
                self.refuse(
                    path,
                    "that",
                    format!("there is no process to measure: add one to `processes`{or}"),
                );
            }
            None => {}
        }
        if let Some(verb) = verb {
            // The audit log does not tell an apply from a patch, and watches have no latency.
            let verbs =
                VERBS.map(|verb| if is_audited && verb == "APPLY" { "WATCH" } else { verb });
            let only_writes = matches!(
                that.measure(),
                Measure::Traffic(Traffic::Writes | Traffic::WritesPerObject)
            );
            let verbs = verbs
                .into_iter()
                .filter(|verb| !only_writes || !["GET", "LIST", "WATCH"].contains(verb));
            self.one_of(path, "verb", &verb.to_uppercase(), verbs);
        }
    }
}
