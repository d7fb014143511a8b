//! All that can happen in a run.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    AllowedLog, ApiSeries, AuditedCall, CallCount, CloudAnswer, ClusterFacts, CommandOutcome,
    Failover, GapCause, LogReading, MachineSample, MeasuredObject, Moment, NodeState, OpStart,
    Period, PodState, Scrape, ServiceChange, Sighting, Subject, Traffic, Usage, Verb, WorkQueue,
    WorkloadSpec,
    autoscaling::{Autoscaler, Served},
    census::Facts,
};
use crate::{
    plan::OpId,
    scenario::{Expectation, Phase},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    ClusterStarted(Box<ClusterFacts>),
    /// A test or a ramp added a phase to those of the header's scenario.
    PhaseAdded(Box<Phase>),
    /// A test added an expectation.
    ExpectationAdded(Box<Expectation>),
    PhaseStarted {
        phase: usize,
    },
    PhaseEnded {
        phase: usize,
    },
    OpStarted(Box<OpStart>),
    /// The operation has made all its requests, or has listed what it waits for.
    OpUnderWay {
        op: OpId,
    },
    /// The phase's other steps ended, so a background operation made no further request, or held no longer.
    OpCutShort {
        op: OpId,
        /// What a paced `scale` had asked for by then.
        replicas: Option<u32>,
    },
    OpEnded {
        op: OpId,
        timed_out: bool,
    },
    /// The operation repeated so many calls that were refused or not answered.
    CallsRetried {
        op: OpId,
        count: u64,
        last_refusal: String,
    },
    CommandEnded {
        op: OpId,
        outcome: Box<CommandOutcome>,
    },
    /// The runner is about to ask for `to` replicas, which were due at `due`.
    ScaleRequested {
        workload: String,
        to: u32,
        due: Moment,
    },
    /// A watch showed a workload's spec, for the first time or changed. One that is deleted has
    /// 0 replicas.
    SpecSeen {
        workload: String,
        replicas: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        spec: Option<Box<WorkloadSpec>>,
    },
    /// A watch showed a namespace, for the first time or as it began to terminate.
    NamespaceSeen {
        name: String,
        is_terminating: bool,
    },
    /// A watch showed a pod, for the first time or changed.
    /// The cluster's state shares it, since pods are most of the memory of a large run.
    PodSeen(Arc<PodState>),
    PodGone {
        uid: String,
    },
    /// The runner is about to delete a pod, which was due at `due`.
    PodDeleteRequested {
        op: OpId,
        uid: String,
        due: Moment,
    },
    /// The runner is about to write an object, which is named `[NAMESPACE/]KIND/NAME`.
    ObjectRequested {
        op: OpId,
        object: String,
        due: Moment,
        /// Whether there is a state to wait for, beyond the write itself.
        is_awaited: bool,
        /// `None` if the request will change nothing, or another one changes the object.
        #[serde(default)]
        verb: Option<Verb>,
    },
    /// The write was answered. No earlier version than this can show its effect.
    ObjectWritten {
        op: OpId,
        object: String,
        version: u64,
    },
    ObjectSeen(Sighting),
    /// A write that was meant to be refused was, with the expected text or another.
    ObjectRefused {
        op: OpId,
        object: String,
        message: String,
        is_expected: bool,
    },
    /// The runner begins to wait for the pods that are under way or owed now.
    AwaitingPods {
        /// Whether the steps are over. What a controller begins from then on is not waited for.
        is_end: bool,
    },
    /// The runner stopped waiting for the pods of these workloads, and went on.
    GaveUp(Vec<String>),
    /// What a Warning Event says of a pod that is late, or of a workload that cannot create one.
    Obstacle {
        workload: String,
        pod: Option<String>,
        message: String,
    },
    /// The API server called a webhook that no pod serves, and that the scenario does not excuse.
    WebhookMissed {
        webhook: String,
        /// The first call, or why the calls cannot be seen.
        detail: String,
    },
    /// The default permissions on an existing cluster denied a program's request. A repeated
    /// request is recorded once.
    RequestDenied {
        /// `process NAME`, or `run` for the command of a step.
        client: String,
        /// The method and the path.
        request: String,
        reason: String,
    },
    /// A part of a manifest was left out or changed.
    Skipped(String),
    ProcessStarted {
        name: String,
    },
    /// It exited without being asked to.
    ProcessDied {
        name: String,
        status: String,
        last_lines: Vec<String>,
    },
    /// It could not start, or failed a probe for which a kubelet would have killed it.
    ProcessFailed {
        name: String,
        reason: String,
        last_lines: Vec<String>,
    },
    /// A container exited for a known cause, and is started again as by a kubelet.
    ProcessRestarting {
        name: String,
        cause: String,
    },
    /// A step found no replica to act on.
    ProcessUntouched {
        name: String,
        reason: String,
    },
    /// A step took a leader away while another replica ran. This is recorded when that one took
    /// the Lease, or was given up.
    FailedOver(Box<Failover>),
    /// It was sent SIGTERM, and has ended.
    ProcessStopped {
        name: String,
        status: String,
        /// Whether it crashed, or had to be killed.
        has_failed: bool,
        last_lines: Vec<String>,
    },
    /// What a process used since the last such record. `None` if that cannot be read.
    ProcessUsed {
        name: String,
        period: Period,
        usage: Option<Usage>,
    },
    /// What the audit log gained in a period. A busy period has many of these.
    AuditRead {
        period: Period,
        calls: Vec<AuditedCall>,
        problem: Option<String>,
    },
    /// The resources that the API server serves, to tell a misspelt one from an unused one.
    ResourcesListed(Vec<String>),
    /// Its kinds, for the same reason.
    KindsListed(Vec<String>),
    /// A routine race with a kind that the run installed.
    LogAllowed(AllowedLog),
    /// A test's own check.
    Asserted {
        name: String,
        holds: bool,
        message: String,
    },
    /// From here on, the history follows these too. What there was has been recorded.
    Watching(Subject),
    NodeSeen(Box<NodeState>),
    NodeGone {
        name: String,
    },
    /// An Event of the type Warning was written, or counted up.
    Warned {
        object: String,
        reason: String,
        message: String,
    },
    /// The cloud's provider answered the autoscaler.
    CloudAnswered(CloudAnswer),
    /// The autoscaler said in an Event that no group can take this pod.
    NoGroupFits {
        uid: String,
        reason: String,
    },
    HpaSeen(Box<Autoscaler>),
    HpaGone {
        workload: String,
    },
    HpaRead(Box<Served>),
    /// The harness could not keep time from `from` until this record.
    Gap {
        from: Moment,
        cause: GapCause,
    },
    LogRead(Box<LogReading>),
    /// The API server's request histograms, counted from its start.
    ApiScraped {
        period: Period,
        series: Vec<ApiSeries>,
        /// The same calls, with their time in queues and webhooks.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        with_waits: Vec<ApiSeries>,
    },
    ApiScrapeFailed {
        period: Period,
        reason: String,
    },
    /// The calls that it turned away for lack of room since its start, such as `POST pods`.
    ApiOverloaded {
        period: Period,
        calls: BTreeMap<String, u64>,
    },
    CallsCounted {
        period: Period,
        counts: Vec<CallCount>,
    },
    /// The objects of a measure are watched, and what there was has been recorded.
    Measuring {
        measure: String,
        /// When its kind was last known not to be served. `None` if it was from the start.
        not_before: Option<Moment>,
    },
    ObjectMeasured(Box<MeasuredObject>),
    MeasuredObjectGone {
        uid: String,
    },
    /// The objects of a measure cannot show what it asks for.
    MeasureDoubted {
        measure: String,
        reason: String,
    },
    Scraped(Box<Scrape>),
    /// A component is scraped with credentials, which it can ask the API server about.
    ScrapingWithCredentials {
        component: String,
    },
    /// The work queues that have changed since the component's last scrape.
    QueuesScraped {
        component: String,
        period: Period,
        queues: BTreeMap<String, WorkQueue>,
    },
    /// The calls of each webhook, and the microseconds that they took, since the API server's start.
    WebhooksTimed {
        period: Period,
        webhooks: BTreeMap<String, (u64, u64)>,
        /// The calls that got no answer, and were let through by `failurePolicy: Ignore`.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        failed_open: BTreeMap<String, u64>,
    },
    ServiceChanged(Box<ServiceChange>),
    /// How often the API server has accepted the calls of a rule, and the first that could not be made.
    RuleCounted {
        rule: usize,
        accepted: u64,
        problem: Option<String>,
    },
    /// The disturbance of this operation took effect, for the first time.
    Disturbed {
        op: OpId,
    },
    Proxied {
        target: String,
        period: Period,
        traffic: Box<Traffic>,
    },
    /// The facts of one object at the end of the run.
    ObjectCounted {
        object: String,
        facts: Facts,
    },
    /// The run has waited for its end state, and has recorded the facts.
    EndStateRead {
        /// Those that were not at rest, each with what it was doing.
        restless: BTreeMap<String, String>,
        problem: Option<String>,
    },
    MachineSampled(MachineSample),
    /// The last record. `records` counts those before it, so that a lost line shows.
    RunEnded {
        records: u64,
        stopped_by: Option<String>,
    },
}

// A whole history is held in memory while it is judged, so large variants are boxed.
const _: () = assert!(size_of::<Event>() <= 88);

impl Event {
    /// The operation that it is about, if it is about one.
    pub fn op(&self) -> Option<OpId> {
        match self {
            Self::OpStarted(start) => Some(start.op),
            Self::ObjectSeen(Sighting { op, .. })
            | Self::OpUnderWay { op }
            | Self::OpCutShort { op, .. }
            | Self::OpEnded { op, .. }
            | Self::PodDeleteRequested { op, .. }
            | Self::ObjectRequested { op, .. }
            | Self::ObjectWritten { op, .. }
            | Self::ObjectRefused { op, .. }
            | Self::CallsRetried { op, .. }
            | Self::CommandEnded { op, .. } => Some(*op),
            _ => None,
        }
    }
}
