//! What an operation waits for. The runner and the checkers read it alike.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use crate::base::units::duration;

/// The timeout of a step that has no `within`.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub condition: WaitCondition,
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    pub within: Option<Duration>,
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// Set if the workload must also rest there under its HPA.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    pub rest: Option<Duration>,
    /// Set if the condition, once met, must stay so for this long.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    pub hold: Option<Duration>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_paced: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitCondition {
    /// A workload has so many pods, all Ready.
    Ready(String, u32),
    /// The same, but pods that are declared never ready need only get as far as they can.
    Scaled(String, u32),
    /// A workload is whole, and its HPA holds no change back.
    Rested(String),
    /// A group has so many nodes, all Ready.
    Nodes(String, u32),
    /// These nodes have no pods.
    Empty(BTreeSet<String>),
    /// The pods that the operation deleted are gone, and the workload is whole.
    Renewed(String),
    /// Each object that the operation wrote has reached its state.
    Written,
    /// There are at least so many of the operation's objects, and all are in their state.
    Watched(u32),
    /// Each write has been answered. The answers are meant to be refusals.
    Answered,
    /// The operation's command has ended.
    Exited,
}

impl Target {
    pub fn workload(&self) -> Option<&str> {
        use WaitCondition::*;
        match &self.condition {
            Ready(workload, _) | Scaled(workload, _) | Rested(workload) | Renewed(workload) => {
                Some(workload)
            }
            Nodes(..) | Empty(_) | Written | Watched(_) | Answered | Exited => None,
        }
    }

    /// Whether only the operation's own events can meet its condition.
    pub(crate) fn is_on_own_events(&self) -> bool {
        use WaitCondition::*;
        matches!(self.condition, Written | Watched(_) | Answered | Exited)
    }

    /// Whether the end of its phase waits for a background operation. A `within` is about all of
    /// its requests, and a command that has a `timeout` is meant to end by itself.
    pub fn outlives_its_phase(&self) -> bool {
        self.within.is_some() || (self.condition == WaitCondition::Exited && self.timeout.is_some())
    }

    /// How long after its start the operation is given up, if its requests span `pacing`.
    pub fn give_up_after(&self, pacing: Duration) -> Duration {
        let timeout = self.timeout.or(self.within.map(|within| within * 5));
        timeout
            .unwrap_or(pacing.saturating_add(PATIENCE))
            .saturating_add(self.rest.or(self.hold).unwrap_or_default())
    }
}
