//! What the history holds for a scenario's own measures, and for the diagnosis of controllers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Period;
use crate::base::Labels;

/// What a watch showed of an object that measures follow.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MeasuredObject {
    pub uid: String,
    /// `[NAMESPACE/]KIND/NAME`.
    pub object: String,
    /// Its first owner, named in the same way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Only those that a check selects by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
    /// By measure.
    pub states: BTreeMap<String, ObjectState>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectState {
    /// Whether it is in the state of `from`, or of `where`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_in: bool,
    /// Whether it is in the state of `to`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_arrived: bool,
    /// The value of the field of `sum`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<f64>,
    /// What it shows in place of the state of `to`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub shown: String,
}

/// One scrape, as far as it concerns one measure.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scrape {
    pub measure: String,
    pub period: Period,
    /// Whether it was made at the period's end.
    pub is_last: bool,
    pub outcome: ScrapeOutcome,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ScrapeOutcome {
    /// How the series differ from those of the last scrape of the same process.
    Read {
        /// How many times the component had been started anew.
        restarts: u32,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changed: Vec<Series>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        gone: Vec<Labels>,
        /// What the page has instead, if no series matches at a period's end.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        absence: Option<String>,
    },
    Failed(String),
    /// A step has just ended it.
    Ended,
    /// It is paused, or does not run.
    Away,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub labels: Labels,
    pub kind: SeriesKind,
    /// For a histogram or a summary, its count. `None` if it is no finite number.
    pub value: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sum: Option<f64>,
    /// Each finite edge, rising, with the number of observations up to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buckets: Vec<(f64, f64)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SeriesKind {
    Gauge,
    Counter,
    Histogram,
    Summary,
    #[default]
    Untyped,
}

/// A controller's work queue. All but its depth and its longest item count from the controller's start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkQueue {
    pub depth: u64,
    /// The items that a worker has taken, and how long they had waited for one.
    pub taken: u64,
    pub waited_micros: u64,
    /// The items that a worker has finished, and how long that took.
    pub done: u64,
    pub worked_micros: u64,
    /// For how long a worker has had the oldest item that is under way.
    pub longest_micros: u64,
}

/// What a controller needs to put a pod into a Service's EndpointSlices, and that it did.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceChange {
    pub namespace: String,
    pub service: String,
    pub change: Routing,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Routing {
    /// The labels of the Service's pods. It has none if it is gone, or has no selector.
    Selects(Labels),
    /// The UIDs of the pods that one of its slices began, and ceased, to show as ready.
    Endpoints { added: Vec<String>, removed: Vec<String> },
}
