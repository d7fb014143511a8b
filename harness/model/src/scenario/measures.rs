//! The measures that an expectation can name. Each has one row in [`DEFINITIONS`].

use std::sync::LazyLock;

use super::{
    Aggregate,
    legs::{Leg, Route},
};

/// What is measured. The judge has one function for each.
#[derive(Debug, Clone, Copy, PartialEq)]
#[deny(dead_code, reason = "a measure needs its row in DEFINITIONS")]
pub(crate) enum Measure {
    PodLatency(&'static Leg),
    PodCount(Route),
    PodInterval(Route),
    Bunching(Route),
    PodLevel(Level),
    Preemptions,
    TopologySkew,
    RequestedShare(Resource),
    EndpointLatency,
    PhaseDuration,
    Hpa(HpaMeasure),
    NotReadyNodes,
    NodeLevel,
    NodeGroups(GroupCount),
    NodeTime,
    NodeScaleUp(NodeLeg),
    NodeScaleDown,
    Warnings,
    ApiLatency(CallClass),
    /// The same, with the time in queues and webhooks.
    ApiResponseTime(CallClass),
    ErrorLogs,
    ObjectLatency,
    Traffic(Traffic),
    CallLatency,

    CpuTime,
    PeakMemory,
    Failover,
    /// One of the scenario's `measures`.
    Custom,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) measure: Measure,
    pub(crate) scale: Scale,
    /// The statistics that it has beside ranks. `None` if it has only one value.
    pub(crate) aggregates: Option<&'static [Aggregate]>,
    /// The keys that can narrow it, beside `during`.
    pub(crate) filters: &'static [&'static str],
    pub(crate) evidence: Evidence,
    /// Whether only an upper limit can be judged.
    pub(crate) is_ceiling_only: bool,
    /// Whether a failure stands even if kubegale was frozen, because the measure allows for gaps
    /// sample by sample, or does not depend on when the fakes answer.
    pub(crate) outlasts_freezes: bool,
}

/// How a measure and its limit are written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Scale {
    /// Many times, of which the expectation names a statistic such as `p99`.
    Times,
    Time,
    Count,
    Ratio,
    Bytes,
    /// A count that rises and falls.
    Level,
    /// The same for a percentage.
    Share,
    Rate,
    /// The scenario says which.
    Custom,
}

/// What a run must gather for a measure. It decides which watches and logs are set up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// The watches of pods, workloads and steps' objects, which every run has.
    Objects,
    /// A watch of nodes.
    Nodes,
    /// A watch of nodes, with what they offer and what pods request.
    Requests,
    /// Watches of Services and EndpointSlices.
    Endpoints,
    /// A watch of nodes, and the fake cloud.
    Cloud,
    /// A watch of HPAs, and the reads of the metrics API.
    Autoscalers,
    /// A watch of the Events of the type Warning.
    Warnings,
    /// The API server's own histograms.
    ApiMetrics,
    /// The API server's audit log.
    AuditLog,
    /// The logs of the components and processes.
    Logs,
    /// The CPU time and memory of the processes.
    Usage,
}

impl Definition {
    fn new(
        name: &str,
        measure: Measure,
        scale: Scale,
        filters: &'static [&'static str],
        evidence: Evidence,
    ) -> Self {
        let aggregates = match scale {
            Scale::Times => Some(Aggregate::OF_TIMES),
            Scale::Level | Scale::Share => Some(Aggregate::OF_LEVELS),
            Scale::Custom => Some(Aggregate::ALL),
            Scale::Time | Scale::Count | Scale::Ratio | Scale::Bytes | Scale::Rate => None,
        };
        let name = name.to_owned();
        Self {
            name,
            measure,
            scale,
            aggregates,
            filters,
            evidence,
            is_ceiling_only: false,
            outlasts_freezes: false,
        }
    }

    /// The first word of its name.
    pub(crate) fn subject(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    /// Its name, with a statistic if it needs one.
    pub(crate) fn example(&self) -> String {
        match (self.aggregates, self.scale) {
            (None, _) => self.name.clone(),
            (_, Scale::Times) => format!("{}.p99", self.name),
            _ => format!("{}.max", self.name),
        }
    }

    /// For times that have no start and end of their own, and so no rate.
    fn with_only_a_mean(&mut self) -> &mut Self {
        self.aggregates = Some(&[Aggregate::Mean]);
        self
    }

    fn ceiling_only(&mut self) -> &mut Self {
        self.is_ceiling_only = true;
        self
    }

    fn outlasting_freezes(&mut self) -> &mut Self {
        self.outlasts_freezes = true;
        self
    }
}

struct Table(Vec<Definition>);

impl Table {
    fn row(
        &mut self,
        name: &str,
        measure: Measure,
        scale: Scale,
        filters: &'static [&'static str],
        evidence: Evidence,
    ) -> &mut Definition {
        self.0.push_mut(Definition::new(name, measure, scale, filters, evidence))
    }
}

pub(crate) static CUSTOM: LazyLock<Definition> = LazyLock::new(|| {
    Definition::new(
        "",
        Measure::Custom,
        Scale::Custom,
        &["namespace", "selector"],
        Evidence::Objects,
    )
});

#[rustfmt::skip]
pub(crate) static DEFINITIONS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    use Evidence::*;
    use Measure as M;
    use Scale::*;
    let (workload, group, component) = (&["workload"], &["group"], &["component"]);
    let (calls, clients) = (&["verb", "resource"], &["component", "verb", "resource", "namespace"]);
    let pods = &["workload", "namespace", "selector"];
    let spread = &["workload", "namespace", "selector", "nodeSelector", "topologyKey"];
    let placed = &["workload", "namespace", "selector", "nodeSelector", "group"];
    let mut it = Table(Vec::new());

    for route in Route::ALL {
        let named = |part: &str| format!("{}.{part}", route.measure());
        it.row(route.measure(), M::PodLatency(route.total()), Times, pods, Objects).outlasting_freezes();
        for leg in route.legs() {
            it.row(&named(leg.name), M::PodLatency(leg), Times, pods, Objects).outlasting_freezes();
        }
        it.row(&named("count"), M::PodCount(route), Count, pods, Objects).outlasting_freezes();
        it.row(&named("interval"), M::PodInterval(route), Times, pods, Objects).with_only_a_mean();
        it.row(&named("bunching"), M::Bunching(route), Ratio, pods, Objects).ceiling_only();
    }
    it.row("schedulingThroughput", M::PodLatency(Route::Startup.leg("schedule")), Rate, pods, Objects);
    it.row("readyPods", M::PodLevel(self::Level::Ready), Level, pods, Objects);
    it.row("replicas", M::PodLevel(self::Level::Wanted), Level, pods, Objects);
    it.row("nodes", M::NodeLevel, Level, &["group", "selector"], Nodes);
    it.row("preemptedPods.count", M::Preemptions, Count, pods, Objects).outlasting_freezes();
    it.row("topologySkew", M::TopologySkew, Level, spread, Nodes);
    it.row("requestedShare.cpu", M::RequestedShare(Resource::Cpu), Share, placed, Requests);
    it.row("requestedShare.memory", M::RequestedShare(Resource::Memory), Share, placed, Requests);
    it.row("endpointLatency", M::EndpointLatency, Times, pods, Endpoints).outlasting_freezes();
    it.row("objectLatency", M::ObjectLatency, Times, &["kind", "namespace", "selector"], Objects).outlasting_freezes();
    it.row("phaseDuration", M::PhaseDuration, Time, &[], Objects).outlasting_freezes();

    it.row("hpa.wrongDecisions", M::Hpa(HpaMeasure::WrongDecisions), Count, workload, Autoscalers);
    it.row("hpa.settlingTime", M::Hpa(HpaMeasure::SettlingTime), Time, workload, Autoscalers);
    it.row("hpa.overshoot", M::Hpa(HpaMeasure::Overshoot), Count, workload, Autoscalers);
    it.row("hpa.reversals", M::Hpa(HpaMeasure::Reversals), Count, workload, Autoscalers);
    it.row("hpa.terminatingSamples", M::Hpa(HpaMeasure::TerminatingSamples), Count, workload, Autoscalers);

    it.row("nodes.notReady", M::NotReadyNodes, Count, &[], Nodes);
    it.row("nodeGroups.drift", M::NodeGroups(GroupCount::Drift), Count, group, Cloud);
    it.row("nodeGroups.renames", M::NodeGroups(GroupCount::Renames), Count, &[], Cloud);
    it.row("nodeGroups.boundsBroken", M::NodeGroups(GroupCount::BoundsBroken), Count, group, Cloud);
    it.row("nodeGroups.bystandersTouched", M::NodeGroups(GroupCount::BystandersTouched), Count, &[], Cloud);
    it.row("nodeGroups.failedCreates", M::NodeGroups(GroupCount::FailedCreates), Count, group, Cloud);
    it.row("nodeGroups.nodeTime", M::NodeTime, Time, group, Cloud);
    it.row("nodeScaleUp", M::NodeScaleUp(NodeLeg::ALL[0].1), Times, pods, Nodes);
    for (name, leg) in NodeLeg::ALL {
        it.row(&format!("nodeScaleUp.{name}"), M::NodeScaleUp(leg), Times, pods, Nodes);
    }
    it.row("nodeScaleDown", M::NodeScaleDown, Times, group, Cloud).with_only_a_mean();

    for (name, class) in [("object", CallClass::Object), ("list", CallClass::List)] {
        it.row(&format!("apiLatency.{name}"), M::ApiLatency(class), Times, calls, ApiMetrics).ceiling_only().with_only_a_mean();
        it.row(&format!("apiResponseTime.{name}"), M::ApiResponseTime(class), Times, calls, ApiMetrics).ceiling_only().with_only_a_mean();
    }
    it.row("apiCalls.count", M::Traffic(Traffic::Calls), Count, clients, AuditLog);
    it.row("apiCalls.writes", M::Traffic(Traffic::Writes), Count, clients, AuditLog);
    it.row("apiCalls.writesPerObject", M::Traffic(Traffic::WritesPerObject), Count, clients, AuditLog);
    it.row("apiCalls.errors", M::Traffic(Traffic::Errors), Count, clients, AuditLog);
    it.row("apiCalls.latency", M::CallLatency, Times, clients, AuditLog).with_only_a_mean();

    it.row("errorLogs.count", M::ErrorLogs, Count, component, Logs);
    it.row("warningEvents.count", M::Warnings, Count, &["kind", "namespace"], Warnings);
    it.row("process.cpuTime", M::CpuTime, Time, component, Usage).ceiling_only().outlasting_freezes();
    it.row("process.peakMemory", M::PeakMemory, Bytes, component, Usage).ceiling_only().outlasting_freezes();
    it.row("failover", M::Failover, Times, component, Usage).outlasting_freezes();
    it.0
});

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Resource {
    Cpu,
    Memory,
}

/// A number of pods that rises and falls.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Level {
    Ready,
    Wanted,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum HpaMeasure {
    WrongDecisions,
    SettlingTime,
    Reversals,
    Overshoot,
    TerminatingSamples,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum GroupCount {
    Drift,
    Renames,
    BoundsBroken,
    BystandersTouched,
    FailedCreates,
}

/// Between two of a pod's four marks: unschedulable, its node asked for, that node Ready, the pod Ready.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct NodeLeg(pub(crate) usize, pub(crate) usize);

impl NodeLeg {
    pub(crate) const ALL: [(&str, Self); 4] = [
        ("total", Self(0, 3)),
        ("request", Self(0, 1)),
        ("boot", Self(1, 2)),
        ("start", Self(2, 3)),
    ];
}

/// What is counted of a client's calls.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Traffic {
    Calls,
    Writes,
    WritesPerObject,
    Errors,
}

/// The two kinds of API call that Kubernetes' SLOs give a limit each.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum CallClass {
    Object,
    List,
}
