//! What an operation does to the cluster, for the checkers that must allow for it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    base::names::CONTROL_PLANE,
    scenario::{ProcessAction, program_in},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Effect {
    Disrupted {
        nodes: BTreeSet<String>,
        disruption: Disruption,
    },
    /// `program` is a process, a component of the control plane, or the cloud.
    Signalled {
        program: String,
        action: ProcessAction,
    },
    /// A disturbance was set up. An event says when it hit.
    Disturbed {
        target: String,
    },
    Loaded {
        workload: String,
    },
    Resized {
        group: String,
    },
    Troubled {
        group: String,
        reclaims_nodes: bool,
        /// Whether it only ends the earlier trouble.
        is_over: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Disruption {
    Silenced,
    MarkedNotReady,
    Cordoned,
    Drained,
    Removed,
    Restored,
}

impl Disruption {
    /// Whether the nodes no longer run their pods, whatever those pods' status says.
    pub fn fails_nodes(self) -> bool {
        matches!(self, Self::Silenced | Self::MarkedNotReady | Self::Removed)
    }
}

impl Effect {
    pub fn on_program(&self) -> Option<(&str, ProcessAction)> {
        if let Self::Signalled { program, action } = self { Some((program, *action)) } else { None }
    }

    /// The same, if the program is a component of the control plane.
    pub fn on_component(&self) -> Option<(&'static str, ProcessAction)> {
        let (name, action) = self.on_program()?;
        Some((CONTROL_PLANE.into_iter().find(|it| *it == name)?, action))
    }

    /// Whether it takes something away or breaks it.
    pub fn is_fault(&self) -> bool {
        match self {
            Self::Disrupted { disruption, .. } => *disruption != Disruption::Restored,
            Self::Signalled { action, .. } => action.ends_it() || *action == ProcessAction::Pause,
            Self::Troubled { is_over, .. } => !is_over,
            Self::Disturbed { .. } => true,
            Self::Loaded { .. } | Self::Resized { .. } => false,
        }
    }

    /// Whether it leaves nothing of `earlier` to put back.
    pub fn mends_all_of(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Disrupted { nodes, .. }, Self::Disrupted { nodes: broken, .. }) => {
                self.mends(earlier) && nodes.is_superset(broken)
            }
            _ => self.mends(earlier),
        }
    }

    /// Whether it puts back something that `earlier` took away.
    pub fn mends(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (
                Self::Disrupted { disruption: Disruption::Restored, nodes },
                Self::Disrupted { nodes: broken, .. },
            ) => {
                // A selector's nodes are not known before its step begins.
                earlier.is_fault()
                    && (nodes.is_empty() || broken.is_empty() || !nodes.is_disjoint(broken))
            }
            (
                Self::Signalled { program, action },
                Self::Signalled { program: other, action: before },
            ) => {
                program_in(program).0 == program_in(other).0
                    && action.leaves_it_running()
                    && !before.leaves_it_running()
            }
            (Self::Troubled { group, .. }, Self::Troubled { group: other, .. }) => group == other,
            _ => false,
        }
    }
}
