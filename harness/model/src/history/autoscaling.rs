//! What the history holds of an HPA, and of the samples that it was served.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

/// A sync reads once for each of its metrics. Reads closer than this are taken for one.
pub(crate) const SHORTEST_SYNC: Duration = Duration::from_millis(500);

/// Thousandths of a unit, as the HPA counts, by what they are of: `cpu` for a whole pod,
/// `cpu/NAME` for one container, or the name of a metric.
pub type Amounts = BTreeMap<String, u64>;

/// One answer of a metrics API to the HPA controller.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Served {
    pub workload: String,
    pub source: Source,
    /// How old the samples were.
    pub age_millis: u64,
    /// By pod. A value that belongs to no pod has the empty name.
    pub samples: BTreeMap<String, Amounts>,
}

impl Served {
    pub(crate) fn age(&self) -> Duration {
        Duration::from_millis(self.age_millis)
    }
}

/// What was asked for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Resources,
    /// A custom metric of each pod.
    Pods(String),
    /// A custom metric of one object.
    Object {
        namespace: String,
        metric: String,
    },
    External {
        namespace: String,
        metric: String,
    },
}

impl Source {
    pub(crate) fn is_per_pod(&self) -> bool {
        matches!(self, Self::Resources | Self::Pods(_))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaler {
    pub workload: String,
    /// `None` if its spec has something that we cannot read.
    pub rules: Option<Rules>,
    /// Whether its status says that a window or a policy keeps it from the count that it wants.
    pub is_held_back: bool,
    /// Whether its status says that it could not compute one of its metrics.
    pub is_failing: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub min: u32,
    pub max: u32,
    pub metrics: Vec<Metric>,
    pub behavior: Option<Behavior>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub source: Source,
    /// Its key in [`Amounts`].
    pub key: String,
    pub target: MetricTarget,
}

/// A percentage, or thousandths of a unit.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MetricTarget {
    Utilization(u64),
    AverageValue(u64),
    Value(u64),
}

/// This and its parts are spelt as in Kubernetes, which fills in their defaults.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Behavior {
    pub scale_up: Scaling,
    pub scale_down: Scaling,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scaling {
    pub stabilization_window_seconds: Option<u64>,
    pub select_policy: Selection,
    pub policies: Vec<Policy>,
    pub tolerance: Option<crate::base::units::Quantity>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Selection {
    Max,
    Min,
    Disabled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub r#type: PolicyType,
    pub value: u32,
    pub period_seconds: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum PolicyType {
    Pods,
    Percent,
}
