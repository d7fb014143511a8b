//! What the history holds of an operation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    base::Labels,
    plan::{Effect, Op, OpId, Place, Target},
};

/// All that a reader needs to know of an operation, so that none looks a step up in the scenario.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpStart {
    pub op: OpId,
    pub place: Place,
    pub label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
}

impl OpStart {
    pub fn of(op: OpId, Op { place, label, target, effect, .. }: &Op) -> Self {
        Self {
            op,
            place: place.clone(),
            label: label.clone(),
            target: target.clone(),
            effect: effect.clone(),
        }
    }
}

/// How the command of a `run` step ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandOutcome {
    /// `None` if it still ran when kubegale ended it.
    pub status: Option<String>,
    pub is_success: bool,
    /// Its output, relative to the run's folder.
    pub log: String,
    pub last_lines: Vec<String>,
}

/// What a step does to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    Apply,
    Patch,
    Delete,
}

/// What the API server showed of an object that a step waits for.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sighting {
    pub op: OpId,
    pub object: String,
    pub version: u64,
    pub is_met: bool,
    pub is_gone: bool,
    pub shown: String,
    /// Whether its status is from before the step changed it. `version` is then that status's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_stale: bool,
    /// Only those that a check selects by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
}
