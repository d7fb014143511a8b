//! The measures that a scenario defines itself.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Metric, Until, given};
use crate::base::{Unit, units::duration};

/// The time between two states of objects, the number of objects in a state, or a Prometheus metric.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CustomMeasure {
    /// The kind of the objects, as kubectl takes it.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The state that starts an object's clock: `created`, which is the default, `deleted`, or any other.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub from: Option<Until>,
    /// The state that stops it, or `gone`.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub to: Option<Until>,
    /// Whether objects that never reach `to` are only counted. By default they fail the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_never_arrive: bool,
    /// Counts only the objects in this state.
    #[serde(
        rename = "where",
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    pub state: Option<Until>,
    /// Adds up this field of the objects, such as `.spec.replicas`, in place of counting them.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub sum: Option<String>,
    /// The process or the component of the control plane to scrape.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    /// Its series. Several that match are added up.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub metric: Option<Metric>,
    /// The time between two scrapes: by default 1s for a process, 10s for the API server, and else 2s.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<duration::Exact>")]
    pub every: Option<Duration>,
    /// Only what is in this namespace.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Only what has these labels.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// Also reports the figures for each value of this label.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// Which of its three forms a measure has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Form<'m> {
    Latency,
    Count,
    Metric(&'m Metric),
}

impl CustomMeasure {
    /// The time from when an object of `kind` is created until it is in the state `to`.
    pub fn latency(kind: impl Into<String>, to: Until) -> Self {
        Self { to: Some(to), ..Self::count(kind) }
    }

    /// The number of objects of `kind`, over time.
    pub fn count(kind: impl Into<String>) -> Self {
        Self { kind: Some(kind.into()), ..Self::default() }
    }

    /// A Prometheus metric of a process, or of a component of the control plane.
    pub fn metric(component: impl Into<String>, metric: Metric) -> Self {
        Self { component: Some(component.into()), metric: Some(metric), ..Self::default() }
    }

    /// Starts each object's clock at this state.
    pub fn from(self, state: Until) -> Self {
        Self { from: Some(state), ..self }
    }

    /// Lets objects stay short of the state that stops their clock.
    pub fn may_never_arrive(self) -> Self {
        Self { may_never_arrive: true, ..self }
    }

    /// Counts only the objects in this state.
    pub fn in_state(self, state: Until) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Adds up a field of the objects.
    pub fn sum(self, field: impl Into<String>) -> Self {
        Self { sum: Some(field.into()), ..self }
    }

    /// Sets the time between two scrapes.
    pub fn every(self, interval: Duration) -> Self {
        Self { every: Some(interval), ..self }
    }

    /// Narrows it to one namespace.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Narrows it by labels.
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }

    /// Splits its figures by a label.
    pub fn by(self, label: impl Into<String>) -> Self {
        Self { by: Some(label.into()), ..self }
    }

    pub(crate) fn form(&self) -> Form<'_> {
        match (&self.metric, &self.to) {
            (Some(metric), _) => Form::Metric(metric),
            (None, Some(_)) => Form::Latency,
            (None, None) => Form::Count,
        }
    }

    pub(crate) fn unit(&self) -> Unit {
        let is_bytes = |field: &String| field.ends_with("memory") || field.ends_with("storage");
        match self.form() {
            Form::Latency => Unit::Seconds,
            Form::Count if self.sum.as_ref().is_some_and(is_bytes) => Unit::Bytes,
            Form::Count => Unit::Number,
            Form::Metric(metric) => metric.unit(),
        }
    }
}
