//! What must hold once the steps are over and the controllers have come to rest.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::units::duration;

/// The run waits for this after its last phase.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct EndState {
    /// The processes and components that must stop changing objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub at_rest: Vec<String>,
    /// By `[NAMESPACE/]KIND/NAME`: the values of its fields, its `count`, and how often at most it was
    /// `created` and `deleted`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub objects: BTreeMap<String, BTreeMap<String, Value>>,
    /// How long that may take; 30 s by default.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub within: Option<Duration>,
}

impl EndState {
    #[doc(hidden)]
    pub const COUNT: &str = "count";
    #[doc(hidden)]
    pub const CREATED: &str = "created";
    #[doc(hidden)]
    pub const DELETED: &str = "deleted";

    /// Nothing yet, to be filled by the other methods.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a process or a component that must stop changing objects.
    pub fn at_rest(mut self, target: impl Into<String>) -> Self {
        let target = target.into();
        if !self.at_rest.contains(&target) {
            self.at_rest.push(target);
        }
        self
    }

    /// Adds what a field of an object must be, or its `count`, `created` or `deleted`.
    pub fn fact(
        mut self,
        object: impl Into<String>,
        field: impl Into<String>,
        value: impl Into<Value>,
    ) -> Self {
        self.objects.entry(object.into()).or_default().insert(field.into(), value.into());
        self
    }

    /// Sets how long it may take.
    pub fn within(self, time: Duration) -> Self {
        Self { within: Some(time), ..self }
    }

    #[doc(hidden)]
    pub fn patience(&self) -> Duration {
        self.within.unwrap_or(Duration::from_secs(30))
    }
}
