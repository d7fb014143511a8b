//! Misbehaviour that can be switched on, to prove that a checker can fail.

use serde::{Deserialize, Serialize};

use crate::base::settings::named;

/// A way for the fakes to really misbehave against the API server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fault {
    /// Every pod starts 6 s late.
    SlowStart,
    /// Every deleted pod lingers for 6 s.
    SlowDelete,
    /// One pod in 100, chosen by the seed, never starts.
    StuckStart,
    /// The node removes the finalizers of pods that have none, and gets a 422.
    BlindFinalizerPatch,
    /// The node sends each final DELETE twice, and gets a 404.
    DoubleDelete,
    /// The node stalls for 1.5 s inside the status writes of one pod in 10.
    SlowRequests,
    /// The node holds final DELETEs for a tick every 30 s, and then sends them all at once.
    BatchedDeletes,
    /// The node never sends the final DELETE of one pod in 100, chosen by the seed.
    SkippedFinalDelete,
    /// The metrics API answers with an empty list.
    EmptyMetrics,
    /// The metrics API goes on serving the last sample of each pod that is gone.
    StalePodMetrics,
    /// The cloud's provider answers with an error when it is asked about a node of no group.
    UngroupedNodeFatal,
    /// It does not lower a group's target size when it deletes nodes.
    TargetSizeDrift,
    /// It gives its groups new names each time that it starts.
    UnstableGroupNames,
}

impl Fault {
    /// Every fault.
    pub const ALL: &[Self] = &[
        Self::SlowStart,
        Self::SlowDelete,
        Self::StuckStart,
        Self::BlindFinalizerPatch,
        Self::DoubleDelete,
        Self::SlowRequests,
        Self::BatchedDeletes,
        Self::SkippedFinalDelete,
        Self::EmptyMetrics,
        Self::StalePodMetrics,
        Self::UngroupedNodeFatal,
        Self::TargetSizeDrift,
        Self::UnstableGroupNames,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::SlowStart => "slow-start",
            Self::SlowDelete => "slow-delete",
            Self::StuckStart => "stuck-start",
            Self::BlindFinalizerPatch => "blind-finalizer-patch",
            Self::DoubleDelete => "double-delete",
            Self::SlowRequests => "slow-requests",
            Self::BatchedDeletes => "batched-deletes",
            Self::SkippedFinalDelete => "skipped-final-delete",
            Self::EmptyMetrics => "empty-metrics",
            Self::StalePodMetrics => "stale-pod-metrics",
            Self::UngroupedNodeFatal => "ungrouped-node-fatal",
            Self::TargetSizeDrift => "target-size-drift",
            Self::UnstableGroupNames => "unstable-group-names",
        }
    }

    /// Whether it hits only some pods.
    pub fn is_selective(self) -> bool {
        matches!(self, Self::StuckStart | Self::SlowRequests | Self::SkippedFinalDelete)
    }

    /// What the fault does, in one line.
    pub fn description(self) -> &'static str {
        match self {
            Self::SlowStart => "every pod starts 6 s late",
            Self::SlowDelete => "every deleted pod lingers for 6 s",
            Self::StuckStart => "one pod in 100 never starts",
            Self::BlindFinalizerPatch => "the node removes finalizers that are not there (422)",
            Self::DoubleDelete => "the node sends each final DELETE twice (404)",
            Self::SlowRequests => {
                "the node stalls for 1.5 s inside the status writes of one pod in 10"
            }
            Self::BatchedDeletes => {
                "the node holds final DELETEs for 30 s, then sends them at once"
            }
            Self::SkippedFinalDelete => "the node never sends the final DELETE of one pod in 100",
            Self::EmptyMetrics => "the metrics API answers with an empty list",
            Self::StalePodMetrics => "the metrics API goes on serving pods that are gone",
            Self::UngroupedNodeFatal => "the cloud fails when asked about a node of no group",
            Self::TargetSizeDrift => "the cloud does not lower a target size when it deletes",
            Self::UnstableGroupNames => "the cloud renames its groups at each restart",
        }
    }
}
named!(Fault, "fault");
