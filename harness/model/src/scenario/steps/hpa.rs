//! The steps that hand a workload to an HPA, and wait for it.

use std::{collections::BTreeMap, fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::load::setters;
use crate::{
    base::{
        ParseError,
        units::{Percent, Quantity, duration, serde_as_text},
    },
    scenario::given,
};

/// Hands a workload's replicas to the HPA controller. Of several targets, the neediest decides.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hpa {
    /// The workload's name.
    pub workload: String,
    /// The fewest replicas; 1 by default.
    #[serde(default = "crate::scenario::workload::default_replicas")]
    pub min: u32,
    /// The most replicas.
    pub max: u32,
    /// The CPU that each pod should use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Share>,
    /// The memory that each pod should use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Share>,
    /// The one container that `cpu` and `memory` are about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// How much of each custom metric a pod should have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub custom: BTreeMap<String, Quantity>,
    /// How much of each external metric there should be for each pod.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub external: BTreeMap<String, Quantity>,
    /// The HPA's `spec.behavior`, as Kubernetes spells it.
    #[serde(default, alias = "behaviour", skip_serializing_if = "Option::is_none")]
    pub behavior: Option<Value>,
}

impl Hpa {
    /// An HPA that keeps `workload` between `min` and `max` replicas. It needs a target.
    pub fn new(workload: impl Into<String>, min: u32, max: u32) -> Self {
        Self { workload: workload.into(), min, max, ..Self::default() }
    }

    /// Sets the target for a custom metric.
    pub fn custom(mut self, metric: impl Into<String>, each: Quantity) -> Self {
        self.custom.insert(metric.into(), each);
        self
    }

    /// Sets the target for an external metric.
    pub fn external(mut self, metric: impl Into<String>, each: Quantity) -> Self {
        self.external.insert(metric.into(), each);
        self
    }
}

setters!(Hpa {
    /// Sets the CPU target, as a [`Percent`] or a [`Quantity`].
    cpu: impl Into<Share>,
    /// Sets the memory target, in the same way.
    memory: impl Into<Share>,
    /// Narrows those two to one container.
    container: impl Into<String>,
    /// Sets `spec.behavior`.
    behavior: Value,
});

/// What each pod should use of a resource.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Share {
    /// A share of its request, such as `50%`.
    Utilization(Percent),
    /// An amount, such as `100m`.
    AverageValue(Quantity),
}

impl From<Percent> for Share {
    fn from(percent: Percent) -> Self {
        Self::Utilization(percent)
    }
}

impl From<Quantity> for Share {
    fn from(amount: Quantity) -> Self {
        Self::AverageValue(amount)
    }
}

impl FromStr for Share {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.contains('%') {
            text.parse().map(Self::Utilization)
        } else {
            text.parse().map(Self::AverageValue)
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Utilization(percent) => percent.fmt(f),
            Self::AverageValue(amount) => amount.fmt(f),
        }
    }
}
serde_as_text!(Share, "a share of the request such as `50%`, or an amount such as `100m`");

/// Waits until a workload rests while its HPA keeps reading samples.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Settle {
    /// The workload's name.
    pub workload: String,
    /// The replicas to rest at. By default any will do, once the HPA holds no change back.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub at: Option<u32>,
    /// How long it must stay there. It must also outlast two of the HPA's syncs.
    #[serde(default, with = "duration")]
    #[schemars(with = "String")]
    pub hold: Duration,
    /// The time, from the step's start, in which the rest is expected to begin.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub within: Option<Duration>,
    /// When to give up, `hold` aside; five times `within` by default.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
}

impl Settle {
    /// Waits for `workload` to come to rest.
    pub fn new(workload: impl Into<String>) -> Self {
        Self { workload: workload.into(), ..Self::default() }
    }

    /// Sets the replicas that it must rest at.
    pub fn at(self, replicas: u32) -> Self {
        Self { at: Some(replicas), ..self }
    }

    /// Sets how long it must stay there.
    pub fn hold(self, hold: Duration) -> Self {
        Self { hold, ..self }
    }
}

super::settings::deadlines!(Settle);
