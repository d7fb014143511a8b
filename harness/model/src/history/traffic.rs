//! What a proxy saw of its target's calls.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::scenario::Write;

/// The calls of one period. Events, leader election and reviews are no writes here.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Traffic {
    /// The first writes that changed something, in order. Only a run with a census keeps them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Write>,
    /// The resources whose watches carried a change of an object, each as `PLURAL[.GROUP]`.
    pub watched: BTreeSet<String>,
    /// Those that it listed with `resourceVersion=0`, for which any old view is a legal answer.
    pub listed_at_any_version: BTreeSet<String>,
    /// What its lists returned, by resource.
    pub list_bytes: BTreeMap<String, u64>,
}
