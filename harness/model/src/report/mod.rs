//! The verdicts on a run and the figures behind them, as `report.json` holds them.

#[allow(missing_docs, reason = "only kubegale's own crates use it")]
pub mod comparison;
#[allow(missing_docs, reason = "only kubegale's own crates use it")]
pub mod detail;
mod diagnosis;
pub mod search;
mod summary;
mod tables;
#[allow(missing_docs, reason = "only kubegale's own crates use it")]
pub mod trend;

pub use summary::{examine, judge};
pub use tables::MeasureSummary;

pub use crate::{
    base::{Unit, Verdict},
    judge::{AllowedLines, Capacity, Check, Level},
    measure::{ClientCalls, ProcessUsage},
};

/// The version of `report.json`, and of a comparison.
const FORMAT_VERSION: u32 = 1;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{Backend, Fault, Profile};

/// The judgement of one run. The same history always gives the same report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub format_version: u32,
    /// The scenario's name.
    pub scenario: String,
    /// The greatest of the checks' verdicts.
    pub verdict: Verdict,
    /// The steps' deadlines, the expectations, and the checks that are always on.
    pub checks: Vec<Check>,
    /// Where the time went, and why. Empty if nothing was slow, or the evidence is weak.
    #[serde(default)]
    pub diagnosis: Vec<Finding>,
    /// What the scenario's `ramp` found, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Capacity>,
    /// The phases that began.
    pub phases: Vec<Phase>,
    /// The measures other than the legs of pods, over the whole run.
    #[serde(default)]
    pub measures: Vec<MeasureSummary>,
    /// Each kind of API call that was made during the scenario.
    pub api_calls: Vec<ApiCalls>,
    /// Each admission and conversion webhook that the API server called.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<WebhookCalls>,
    /// The calls of each client that could be counted.
    #[serde(default)]
    pub clients: Vec<ClientCalls>,
    /// What each process that could be measured used during the scenario.
    #[serde(default)]
    pub processes: Vec<ProcessUsage>,
    /// Every allowed log line, and how often it occurred.
    pub allowed_logs: Vec<AllowedLines>,
    /// The parts of manifests that were left out, each with the reason.
    #[serde(default)]
    pub skipped: Vec<String>,
    /// What the run ran on.
    pub setup: Setup,
}

/// One explanation of what was slow. It never changes a verdict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// The rule that found it.
    pub cause: Cause,
    /// `None` for the time before the first phase.
    pub phase: Option<String>,
    /// What happened, in plain words.
    pub message: String,
    /// The figures and pods that show it.
    pub evidence: Vec<String>,
}

/// The rules of the diagnosis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// One leg took most of the slow pods' time.
    SlowLeg,
    /// Pods left that leg at a flat rate, which is the limit of its owner's client.
    RateLimit,
    /// They left it in bunches, though they had entered it evenly.
    Bunching,
    /// Some pods or objects never finished, or took far longer than the rest.
    Stuck,
    /// The API server answered 429 for lack of room.
    Overload,
    /// The machine had no CPU time to spare.
    Saturation,
    /// Items waited long in a controller's work queue, or took long to work on.
    WorkQueue,
    /// An admission webhook was slow to answer.
    SlowWebhook,
}

/// What one phase measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Phase {
    /// Its name in the scenario.
    pub name: String,
    /// How long its steps took.
    pub seconds: f64,
    /// The starts that were asked for in it, by leg.
    pub pod_startup: Vec<Leg>,
    /// The deletions that were asked for in it, by leg.
    pub pod_deletion: Vec<Leg>,
    /// The other measures.
    #[serde(default)]
    pub measures: Vec<MeasureSummary>,
}

/// The time that pods spent on one leg, in seconds. A figure is `None` if there are too few pods
/// for it, or it falls on a pod that never finished.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Leg {
    /// Its name in expectations, such as `schedule`.
    pub name: String,
    /// The component that acts during it, if it is one alone.
    pub owner: Option<String>,
    /// The pods that finished it.
    pub finished: u64,
    /// The pods that began it and never finished.
    pub unfinished: u64,
    /// The pods that were scaled away during it. They are not in the figures.
    pub withdrawn: u64,
    /// The pods that the scenario declares never ready, or lets stay pending. They are not in the figures.
    pub never_ready: u64,
    /// The pods that a controller began after the last step. They are not in the figures.
    #[serde(default)]
    pub too_late: u64,
    /// The pods that finished it, but whose start on it is unknown. They are not in the figures.
    #[serde(default)]
    pub unknown_start: u64,
    /// The pods that were under way while a step had a component away. They are in the figures.
    #[serde(default)]
    pub in_outage: u64,
    /// The median.
    pub p50: Option<f64>,
    /// The 99th percentile.
    pub p99: Option<f64>,
    /// The slowest.
    pub max: Option<f64>,
}

/// The calls of one kind, by the API server's own histogram.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApiCalls {
    /// Such as `PATCH`.
    pub verb: String,
    /// The API group; empty for the core group.
    pub group: String,
    /// Such as `pods/status`.
    pub resource: String,
    /// `resource`, `namespace` or `cluster`.
    pub scope: String,
    /// How many calls.
    pub count: u64,
    /// The bucket edge, in seconds, that 99% of them did not pass. `None` if past the last.
    pub p99_at_most: Option<f64>,
    /// The same with their time in queues and webhooks, if that is a later edge. Past the last, it is the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub p99_with_waits: Option<f64>,
}

/// The calls of one webhook, as the API server timed them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WebhookCalls {
    /// Its name, with ` (mutating)` if it is so, or for a conversion, that of its CRD.
    pub name: String,
    /// How many calls.
    pub count: u64,
    /// Their mean time, in seconds.
    pub mean: f64,
    /// How many got no answer, and were let through by `failurePolicy: Ignore`.
    pub failed_open: u64,
}

/// The machine, the cluster and the options of a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Setup {
    /// The version of kubegale that made the run.
    pub kubegale: String,
    /// When it began, in RFC 3339.
    pub started_at: String,
    /// The operating system and the processor's architecture.
    pub platform: String,
    /// The cores that the run could use.
    pub cores: usize,
    /// Where the control plane ran.
    pub backend: Backend,
    /// Its rate limits and timers.
    pub profile: Profile,
    /// The seed of every random choice.
    pub seed: u64,
    /// The faults that were switched on.
    pub faults: Vec<Fault>,
    /// In how many pods those that hit only some hit one, if that was chosen.
    pub fault_one_in: Option<u32>,
    /// The scenario's parameters, as they were set. Credentials are hidden.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, Value>,
    /// The control plane. Empty if it did not start.
    pub components: Vec<Component>,
    /// What else bears on the figures, such as the node image or where etcd kept its data.
    pub details: BTreeMap<String, String>,
    /// For how long the harness could not vouch for its own timestamps.
    pub gap_seconds: f64,
}

/// One program of the control plane.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Component {
    /// Such as `kube-apiserver`.
    pub name: String,
    /// The version that it reported.
    pub version: String,
    /// The flags that kubegale changed, other than addresses and credentials.
    pub flags: Vec<String>,
}
