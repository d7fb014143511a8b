//! What the engine and the checkers ask of a scenario.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use super::{
    Aggregate, Delay, Disturb, Expectation, NodeGroup, Objective, Owner, Process, ProcessAction,
    Provider, Scenario, Step,
};
use crate::base::{
    names::{CONTROL_PLANE, CONTROLLER_MANAGER, FAKE_NODE, RULES, SCHEDULER},
    wildcard,
};

impl Scenario {
    #[doc(hidden)]
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The steps that do something, taken out of the branches and loops that hold them.
    #[doc(hidden)]
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        let mut all = Vec::new();
        self.phases
            .iter()
            .flat_map(|phase| &phase.steps)
            .for_each(|step| step.flatten_into(&mut all));
        all.into_iter()
    }

    /// Those of `expect`, and those of the ramp.
    #[doc(hidden)]
    pub fn expectations(&self) -> impl Iterator<Item = &Expectation> {
        self.expect.iter().chain(self.ramp.iter().flat_map(|ramp| &ramp.limits))
    }

    /// The processes that start before the first phase: all but those whose first step starts them.
    #[doc(hidden)]
    pub fn early_processes(&self) -> BTreeSet<&str> {
        let mut first = BTreeMap::new();
        for (name, action) in self.steps().filter_map(|step| step.outline().program) {
            first.entry(name).or_insert(action);
        }
        let names = self.processes.keys().map(String::as_str);
        names.filter(|name| first.get(name) != Some(&ProcessAction::Start)).collect()
    }

    /// Whether the API server must be able to call a process through a Service.
    #[doc(hidden)]
    pub fn has_routes(&self) -> bool {
        self.processes.values().any(|it| it.replaces.is_some() || !it.services.is_empty())
    }

    /// The workloads whose containers are processes.
    #[doc(hidden)]
    pub fn replaced_workloads(&self) -> BTreeSet<String> {
        self.processes.values().filter_map(Process::workload).collect()
    }

    /// Everything that has a log.
    #[doc(hidden)]
    pub fn components(&self) -> impl Iterator<Item = &str> {
        let own: [&str; 4] = CONTROL_PLANE;
        own.into_iter().chain([FAKE_NODE]).chain(self.processes.keys().map(String::as_str))
    }

    /// Whose calls can be audited: everything that has a log, and the rules.
    #[doc(hidden)]
    pub fn clients(&self) -> impl Iterator<Item = &str> {
        let has_rules = !self.rules.is_empty() && !self.processes.contains_key(RULES);
        self.components().chain(has_rules.then_some(RULES))
    }

    #[doc(hidden)]
    pub fn provider(&self) -> Option<Provider> {
        self.processes.values().find_map(|process| process.autoscaler)
    }

    /// The groups that belong to the fake cloud.
    #[doc(hidden)]
    pub fn cloud_groups(&self) -> impl Iterator<Item = (&String, &NodeGroup)> {
        self.nodes.iter().filter(|(_, group)| group.max.is_some())
    }

    pub(crate) fn expects_nothing(&self) -> bool {
        let makes_nothing = |step: &Step| matches!(step, Step::Apply(it) if it.copies == Some(0));
        self.expect.is_empty()
            && self.end_state.is_none()
            && self.ramp.is_none()
            && !self.steps().any(|it| it.expects_something() && !makes_nothing(it))
    }

    /// Only what says how its pods behave.
    pub(crate) fn declarations(&self) -> Self {
        let (nodes, workloads) = (self.nodes.clone(), self.workloads.clone());
        Self {
            nodes,
            workloads,
            may_stay_pending: self.may_stay_pending.clone(),
            ..Self::new(&self.name)
        }
    }

    /// Its `disturb` steps, those of `insert` too.
    #[doc(hidden)]
    pub fn disturbances(&self) -> impl Iterator<Item = &Disturb> {
        let own =
            self.steps().filter_map(|it| if let Step::Disturb(it) = it { Some(it) } else { None });
        own.chain(self.insert.iter().map(|it| &it.disturb))
    }

    /// The clients that can have a proxy.
    #[doc(hidden)]
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.processes.keys().map(String::as_str).chain([CONTROLLER_MANAGER, SCHEDULER])
    }

    /// The file that it was read from, or its built-in name.
    #[doc(hidden)]
    pub fn file(&self) -> Option<&str> {
        self.source.0.as_ref()?.file.as_deref()
    }

    /// The name that the history has for `object` as a workload.
    #[doc(hidden)]
    pub fn workload_named<'a>(&self, object: &'a str) -> &'a str {
        let owner = Owner::of(object);
        let is_own = owner == Owner::of(owner.name) && self.workloads.contains_key(owner.name);
        if is_own { owner.name } else { object }
    }

    #[doc(hidden)]
    pub fn lets_stay_pending(&self, workload: &str) -> bool {
        self.may_stay_pending.iter().any(|pattern| wildcard::is_whole(pattern, workload))
    }

    /// The loosest limit that an expectation puts on a time of the pods of `workload`.
    #[doc(hidden)]
    pub fn loosest_pod_limit(&self, workload: &str) -> Duration {
        let applicable = self
            .expect
            .iter()
            .filter(|it| it.workload.as_ref().is_none_or(|only| only == workload));
        applicable.filter_map(|it| Some(it.that.pod_ceiling()?.1)).max().unwrap_or_default()
    }

    /// The loosest upper limit that an expectation puts on a time of `measure`.
    pub(crate) fn loosest_limit(&self, measure: &str) -> Option<Duration> {
        let own = self.expectations().map(|it| &it.that).filter(|it| it.measure_name() == measure);
        let times = own.filter(|it| {
            it.comparison.is_ceiling()
                && matches!(it.aggregate, Aggregate::Rank(_) | Aggregate::Mean)
        });
        times.map(Objective::time).max()
    }

    /// How long all its rules can take one after the other, as far as that does not depend on the object.
    pub(crate) fn longest_rule_delay(&self) -> Duration {
        let delays = self.rules.iter().filter_map(|it| it.after.as_ref()?.parse::<Delay>().ok());
        delays.map(|it| it.at(1.0)).sum()
    }

    #[doc(hidden)]
    pub fn lets_leave_out(&self, name: &str) -> bool {
        self.may_leave_out.iter().any(|pattern| wildcard::is_whole(pattern, name))
    }
}
