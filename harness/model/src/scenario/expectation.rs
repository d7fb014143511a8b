use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Aggregate, Evidence, Measure, Objective, Scenario, given};
use crate::base::{ParseError, Unit};

/// Something that must hold, for the whole run or a part of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Expectation", transform = or_text)]
#[non_exhaustive]
pub struct Expectation {
    /// The measure and its limit.
    pub that: Objective,
    /// Only this phase.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub during: Option<String>,
    /// Only the pods of this workload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// Only the log, calls or usage of this component or process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    /// Only API calls with this verb, such as `DELETE`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verb: Option<String>,
    /// Only API calls on this resource, such as `pods`, `pods/status` or `deployments.apps`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// Only objects of this kind, such as `Deployment`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Only the nodes of this group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Only what is in this namespace.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Only the pods, nodes, objects or series with these labels, such as `class=large`.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// For `topologySkew`: the label of the nodes to spread over. It is their zone by default.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub topology_key: Option<String>,
    /// For `topologySkew` and `requestedShare`: only the nodes with these labels.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<String>,
}

fn or_text(schema: &mut schemars::Schema) {
    schema.insert("type".into(), serde_json::json!(["string", "object"]));
}

impl Expectation {
    /// Narrows it to one phase.
    pub fn during(self, phase: impl Into<String>) -> Self {
        Self { during: Some(phase.into()), ..self }
    }

    /// Narrows it to one workload's pods.
    pub fn workload(self, workload: impl Into<String>) -> Self {
        Self { workload: Some(workload.into()), ..self }
    }

    /// Narrows it to one component or process.
    pub fn component(self, component: impl Into<String>) -> Self {
        Self { component: Some(component.into()), ..self }
    }

    /// Narrows it to API calls with one verb.
    pub fn verb(self, verb: impl Into<String>) -> Self {
        Self { verb: Some(verb.into()), ..self }
    }

    /// Narrows it to API calls on one resource.
    pub fn resource(self, resource: impl Into<String>) -> Self {
        Self { resource: Some(resource.into()), ..self }
    }

    /// Narrows it to objects of one kind.
    pub fn kind(self, kind: impl Into<String>) -> Self {
        Self { kind: Some(kind.into()), ..self }
    }

    /// Narrows it to one group of nodes.
    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    /// Narrows it to one namespace.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Narrows it by labels.
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }

    /// Sets the label of the nodes that a skew is taken over.
    pub fn topology_key(self, key: impl Into<String>) -> Self {
        Self { topology_key: Some(key.into()), ..self }
    }

    /// Narrows a skew or a requested share to the nodes with these labels.
    pub fn node_selector(self, selector: impl Into<String>) -> Self {
        Self { node_selector: Some(selector.into()), ..self }
    }

    /// Whether a disturbance can break it by no more than the delay and the retries that it causes.
    pub(crate) fn is_of_time_or_cost(&self, scenario: &Scenario) -> bool {
        let custom = self.that.custom(scenario);
        let is_costless = matches!(
            self.evidence(),
            Evidence::Objects
                | Evidence::Nodes
                | Evidence::Requests
                | Evidence::Endpoints
                | Evidence::Cloud
                | Evidence::Logs
        );
        self.during.is_some()
            || !is_costless
            || custom.is_some_and(|it| it.metric.is_some())
            || matches!(self.that.unit(custom), Unit::Seconds | Unit::PerSecond)
            || matches!(self.that.measure(), Measure::Bunching(_))
            || self.that.aggregate == Aggregate::Mean
    }

    pub(crate) fn topology(&self) -> &str {
        self.topology_key.as_deref().unwrap_or("topology.kubernetes.io/zone")
    }

    /// Each key that narrows it, other than `during`, with its value.
    pub(crate) fn filters(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("workload", &self.workload),
            ("component", &self.component),
            ("verb", &self.verb),
            ("resource", &self.resource),
            ("kind", &self.kind),
            ("group", &self.group),
            ("namespace", &self.namespace),
            ("selector", &self.selector),
            ("topologyKey", &self.topology_key),
            ("nodeSelector", &self.node_selector),
        ];
        all.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?)))
    }

    /// Such as `web class=large`, if anything but `during` narrows it.
    pub(crate) fn subject(&self) -> Option<String> {
        Some(Vec::from_iter(self.filters().map(|it| it.1)).join(" ")).filter(|it| !it.is_empty())
    }

    /// Whether its `resource` takes in calls on `path`, such as `pods/status`, of `group`.
    ///
    /// A resource takes in its subresources, and with no group, those of every group.
    pub(crate) fn covers_resource(&self, group: &str, path: &str) -> bool {
        let Some(wanted) = self.resource.as_deref().map(str::to_lowercase) else { return true };
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        let (name, below) = wanted.split_once('/').unwrap_or((&wanted, subresource));
        let (name, of) = name.split_once('.').unwrap_or((name, group));
        (name, of, below) == (resource, group, subresource)
    }

    /// Such as `podStartup`.
    #[doc(hidden)]
    pub fn measure_name(&self) -> &str {
        self.that.measure_name()
    }

    /// What a run must gather for it.
    #[doc(hidden)]
    pub fn evidence(&self) -> Evidence {
        self.that.definition.evidence
    }
}

impl FromStr for Expectation {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let that = text.parse()?;
        Ok(Self {
            that,
            during: None,
            workload: None,
            component: None,
            verb: None,
            resource: None,
            kind: None,
            group: None,
            namespace: None,
            selector: None,
            topology_key: None,
            node_selector: None,
        })
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.that.fmt(f)?;
        self.subject().iter().try_for_each(|it| write!(f, " for {it}"))?;
        self.during.iter().try_for_each(|phase| write!(f, " during {phase}"))
    }
}

impl Serialize for Expectation {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, to)
    }
}

// By hand, since `untagged` would lose the position and the cause of a mistake.
impl<'de> Deserialize<'de> for Expectation {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct TextOrMapping;

        impl<'de> de::Visitor<'de> for TextOrMapping {
            type Value = Expectation;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an expression such as `podStartup.p99 < 5s`, or a mapping with `that`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Expectation, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Expectation, A::Error> {
                Expectation::deserialize(de::value::MapAccessDeserializer::new(map))
            }
        }

        from.deserialize_any(TextOrMapping)
    }
}
