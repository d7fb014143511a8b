//! The methods that build a scenario in Rust.

use std::{path::PathBuf, time::Duration};

use serde_json::Value;

use super::{
    AllowedLog, CustomMeasure, EndState, Expectation, Insertion, NodeGroup, Phase, Process, Ramp,
    Rule, Scenario, Step, Tuning, Workload,
};

impl Scenario {
    /// Sets the folder that its paths are relative to, and that its processes run in. By default
    /// that is the current one.
    pub fn relative_to(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Changes a component of the control plane, such as `kube-scheduler`.
    pub fn tune(mut self, component: impl Into<String>, tuning: Tuning) -> Self {
        self.cluster.insert(component.into(), tuning);
        self
    }

    /// Adds a program under test.
    pub fn process(mut self, name: impl Into<String>, process: Process) -> Self {
        self.processes.insert(name.into(), process);
        self
    }

    /// Adds a rule.
    pub fn rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// Adds a measure of your own.
    pub fn measure(mut self, name: impl Into<String>, measure: CustomMeasure) -> Self {
        self.measures.insert(name.into(), measure);
        self
    }

    /// Runs `program` in place of each cluster autoscaler, with the arguments that each has.
    pub fn with_autoscaler(mut self, program: &str) -> Self {
        for process in self.processes.values_mut().filter(|it| it.autoscaler.is_some()) {
            process.command.splice(..process.command.len().min(1), [program.to_owned()]);
        }
        self
    }

    /// Adds a name for the expressions in manifests and `values`.
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.params.insert(name.into(), value.into());
        self
    }

    /// Adds a group of fake nodes.
    pub fn nodes(mut self, name: impl Into<String>, group: NodeGroup) -> Self {
        self.nodes.insert(name.into(), group);
        self
    }

    /// Adds a Deployment.
    pub fn workload(mut self, name: impl Into<String>, workload: Workload) -> Self {
        self.workloads.insert(name.into(), workload);
        self
    }

    /// Adds a phase after the others.
    pub fn phase(
        mut self,
        name: impl Into<String>,
        steps: impl IntoIterator<Item = impl Into<Step>>,
    ) -> Self {
        let steps = steps.into_iter().map(Into::into).collect();
        self.phases.push(Phase { name: name.into(), steps });
        self
    }

    /// Sets the ramp that follows the phases.
    pub fn ramp(self, ramp: Ramp) -> Self {
        Self { ramp: Some(ramp), ..self }
    }

    /// Adds an expectation, such as `"podStartup.p99 < 5s".parse()?`.
    pub fn expect(mut self, expectation: Expectation) -> Self {
        self.expect.push(expectation);
        self
    }

    /// Sets what must hold once the steps are over.
    pub fn end_state(self, end_state: EndState) -> Self {
        Self { end_state: Some(end_state), ..self }
    }

    /// Puts a disturbance between the steps of a phase.
    pub fn insert(mut self, insertion: Insertion) -> Self {
        self.insert.push(insertion);
        self
    }

    /// Gives each step more time, and leaves out the expectations on times and costs.
    pub fn slack(self, time: Duration) -> Self {
        Self { slack: Some(time), ..self }
    }

    /// Allows an error line.
    pub fn allow_log(mut self, allowed: AllowedLog) -> Self {
        self.allow_logs.push(allowed);
        self
    }

    /// Sets whether the control plane's routine races are allowed.
    pub fn allow_routine_races(self, are_allowed: bool) -> Self {
        Self { allow_routine_races: are_allowed, ..self }
    }

    /// Lets the pods of a workload stay unschedulable.
    pub fn may_stay_pending(mut self, workload: impl Into<String>) -> Self {
        self.may_stay_pending.push(workload.into());
        self
    }

    /// Lets the run do without a webhook that a pod would have to serve.
    pub fn may_leave_out(mut self, webhook: impl Into<String>) -> Self {
        self.may_leave_out.push(webhook.into());
        self
    }
}
