//! What to run and what to expect. Each type here is one mapping of the YAML format, and can be
//! built in Rust as well.

#[allow(missing_docs, reason = "only kubegale's own crates use it")]
mod address;
mod behaviour;
mod budget;
mod builders;
mod credentials;
mod custom_measure;
mod delay;
mod devices;
mod end_state;
mod evaluator;
mod expectation;
mod expression;
mod extension;
mod filter;
pub(crate) mod legs;
mod limit;
pub(crate) mod measures;
mod metric;
mod nodes;
mod objective;
#[allow(missing_docs, reason = "only kubegale's own crates use it")]
mod owner;
mod params;
mod process;
mod queries;
mod ramp;
mod read;
mod rule;
mod schema;
mod secret_values;
mod secrets;
mod sensitive;
mod statistic;
mod steps;
mod template;
#[cfg(test)]
mod tests;
#[allow(missing_docs, reason = "only kubegale's own crates use it")]
mod trace;
mod until;
mod validate;
mod workload;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

pub use address::Address;
pub(crate) use behaviour::Delays;
pub use behaviour::{Behaviour, Lifecycle, SpecDelays};
pub use custom_measure::CustomMeasure;
pub(crate) use custom_measure::Form;
pub use delay::Delay;
pub use devices::Devices;
pub use end_state::EndState;
pub use expectation::Expectation;
pub use expression::Scope;
#[doc(hidden)]
pub use expression::has_expressions;
pub use extension::Extension;
pub(crate) use filter::Filter;
pub use measures::Evidence;
pub(crate) use measures::{
    CallClass, GroupCount, HpaMeasure, Level, Measure, NodeLeg, Resource, Traffic,
};
pub use metric::Metric;
pub use nodes::{NodeGroup, NodeTraffic};
pub(crate) use objective::Comparison;
pub use objective::Objective;
pub use owner::Owner;
pub use process::{Process, Provider, Tuning};
pub use ramp::Ramp;
use read::Source;
pub use rule::Rule;
pub(crate) use secret_values::collect_secret_data;
pub use secret_values::{learn_secret_data, learn_secrets_in};
pub use secrets::is_secret;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub(crate) use statistic::{Aggregate, Statistic};
pub use steps::*;
pub use template::Template;
pub use trace::Trace;
pub use until::{REVISION, Until, has_no_replica_set, values_at};
pub use workload::Workload;

use self::read::ReadFrom;
use crate::base::{Invalid, Problem, Profile, units::duration, wildcard, yaml};

/// The `version` of the scenario format that this release writes and reads.
const VERSION: u32 = 1;

/// A cluster's nodes and workloads, the steps to take, and what must hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Scenario {
    version: u32,
    /// Names the run's folder and report.
    pub name: String,
    /// What the scenario is for, in a line.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Names for the file's expressions, each with its default. `--set NAME=VALUE` changes one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, Value>,
    /// The release to run on, such as `1.30` or `1.33.4`, unless the caller chooses one.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub kubernetes: Option<String>,
    /// The profile to run with, unless the caller chooses one; `fast` by default.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Profile>")]
    pub profile: Option<Profile>,
    /// Changes to the control plane, by component.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cluster: BTreeMap<String, Tuning>,
    /// Groups of fake nodes, by name.
    #[serde(default)]
    pub nodes: BTreeMap<String, NodeGroup>,
    /// Deployments, by name.
    #[serde(default)]
    pub workloads: BTreeMap<String, Workload>,
    /// Programs under test, by name. Each starts before the first phase, or with a `start` step.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub processes: BTreeMap<String, Process>,
    /// What stands in for controllers that are not there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    /// Measures of your own, by the name that expectations use.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub measures: BTreeMap<String, CustomMeasure>,
    /// What happens, in order.
    #[serde(default)]
    pub phases: Vec<Phase>,
    /// After the phases, a search for the highest rate of churn that holds.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Ramp>")]
    pub ramp: Option<Ramp>,
    /// What must hold.
    #[serde(default)]
    pub expect: Vec<Expectation>,
    /// What must hold once the steps are over.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<EndState>")]
    pub end_state: Option<EndState>,
    /// Disturbances to put between the steps of the phases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub insert: Vec<Insertion>,
    /// Gives each step this much longer, has it retry refusals, and leaves out the expectations on times and costs.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub slack: Option<Duration>,
    /// Error lines that are counted but do not fail the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_logs: Vec<AllowedLog>,
    /// Whether the control plane's routine races, such as a lost conflict, are counted but do not
    /// fail the run. They are allowed by default.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub allow_routine_races: bool,
    /// The workloads whose pods may stay unschedulable. `*` stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_stay_pending: Vec<String>,
    /// The webhooks that the run may do without, by their own name or by that of their
    /// configuration or CRD. `*` stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_leave_out: Vec<String>,

    #[serde(skip)]
    folder: PathBuf,
    #[serde(skip)]
    source: ReadFrom,
    /// The parameters and values that manifest files put into Secrets.
    #[serde(skip)]
    secret_names: BTreeSet<String>,
}

impl Scenario {
    #[doc(hidden)]
    pub const MOST_NODES: u32 = 100_000;

    /// An empty scenario, to be filled by the methods below.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            version: VERSION,
            name: name.into(),
            description: String::new(),
            nodes: BTreeMap::new(),
            workloads: BTreeMap::new(),
            phases: Vec::new(),
            ramp: None,
            kubernetes: None,
            profile: None,
            expect: Vec::new(),
            end_state: None,
            insert: Vec::new(),
            slack: None,
            allow_logs: Vec::new(),
            allow_routine_races: true,
            may_stay_pending: Vec::new(),
            may_leave_out: Vec::new(),

            cluster: BTreeMap::new(),
            processes: BTreeMap::new(),
            rules: Vec::new(),
            measures: BTreeMap::new(),
            params: BTreeMap::new(),
            folder: PathBuf::new(),
            source: ReadFrom::default(),
            secret_names: BTreeSet::new(),
        }
    }

    /// Reads and validates the contents of a scenario file, in UTF-8 or in UTF-16 with a byte order mark.
    pub fn from_yaml(contents: impl AsRef<[u8]>) -> Result<Self, Invalid> {
        Self::from_yaml_with(contents, [("", ""); 0])
    }

    /// Like [`from_yaml`](Self::from_yaml), with parameters set as by `--set NAME=VALUE`.
    pub fn from_yaml_with(
        contents: impl AsRef<[u8]>,
        params: impl IntoIterator<Item = (impl ToString, impl ToString)>,
    ) -> Result<Self, Invalid> {
        let settings =
            params.into_iter().map(|(name, value)| (name.to_string(), value.to_string()));
        let scenario = Self::unvalidated(contents.as_ref(), settings.collect())?;
        scenario.validate().map(|()| scenario)
    }

    #[doc(hidden)]
    pub fn unvalidated(contents: &[u8], params: Vec<(String, String)>) -> Result<Self, Invalid> {
        Source::parse(contents, params)?.read()
    }

    /// Finds every problem that would keep the scenario from running.
    pub fn validate(&self) -> Result<(), Invalid> {
        self.refuse(validate::problems(self, &|_, _| Vec::new()))
    }

    /// Like [`validate`](Self::validate), but the scenario may get its expectations later.
    /// `workloads_of` names the workloads in the manifests of a step in a given round.
    #[doc(hidden)]
    pub fn validate_so_far(
        &self,
        workloads_of: &dyn Fn(&Apply, Option<u32>) -> Vec<String>,
    ) -> Result<(), Invalid> {
        let mut problems = validate::problems(self, workloads_of);
        problems.retain(|problem| problem.message != validate::EXPECTS_NOTHING);
        self.refuse(problems)
    }

    /// The steps of a round of the `repeat` at `path`. One that was not known ahead is checked now.
    pub(crate) fn round<'r>(
        &self,
        repeat: &'r Repeat,
        round: u32,
        path: &[String],
    ) -> Result<Cow<'r, [Step]>, Invalid> {
        if let Some(steps) = repeat.known_round(round) {
            return Ok(steps.into());
        }
        let (steps, problems) = match repeat.make_round(round) {
            Ok(steps) => {
                let problems = validate::problems_of_round(self, &steps, round, path);
                (steps, problems)
            }
            Err(problems) => (Vec::new(), problems),
        };
        self.refuse(problems).map(|()| steps.into())
    }

    fn refuse(&self, problems: Vec<Problem>) -> Result<(), Invalid> {
        match &self.source.0 {
            _ if problems.is_empty() => Ok(()),
            Some(source) => Err(source.refusal(problems)),
            None => Err(Invalid::new(problems).redact(&self.create_redactor(&[]))),
        }
    }

    /// Names the file that it was read from, for messages about the objects that stand in it.
    #[doc(hidden)]
    pub fn read_from(mut self, file: &str) -> Self {
        self.source.0.iter_mut().for_each(|it| {
            (it.origin, it.file) = (it.origin.clone().in_file(file), Some(file.to_owned()))
        });
        self
    }

    /// Where the value at `path` stands in its file, if it does.
    #[doc(hidden)]
    pub fn origin_of(&self, path: &[String]) -> Option<yaml::Origin> {
        let source = self.source.0.as_ref()?;
        source.tree.get("phases")?.get(path.get(1)?)?;
        Some(source.origin.below(path.iter().map(String::as_str)))
    }
}

fn yes() -> bool {
    true
}

/// Refuses a key with its value left out, which would silently choose everything.
fn given<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// Steps that are timed, reported and judged together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Phase {
    /// What `during` refers to.
    pub name: String,
    /// Taken one after the other.
    pub steps: Vec<Step>,
}

/// Error lines of one component or process that are expected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AllowedLog {
    /// The component that logs them, such as `kube-scheduler`.
    pub component: String,
    /// Text that each line contains. `*` stands for any text.
    pub message: String,
    /// Why they are harmless. The report repeats it.
    pub reason: String,
}

impl AllowedLog {
    /// Allows the error lines of `component` that contain `message`.
    pub fn new(
        component: impl Into<String>,
        message: impl Into<String>,
        reason: impl Into<String>,
    ) -> Self {
        Self { component: component.into(), message: message.into(), reason: reason.into() }
    }

    pub(crate) fn covers(&self, component: &str, line: &str) -> bool {
        self.component == component && wildcard::is_inside(&self.message, line)
    }
}
