//! The steps on nodes, and their choice of nodes.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use crate::scenario::{NodeGroup, given};

/// Hands `$then` a struct with the keys that choose nodes.
macro_rules! choosing_nodes {
    ($($then:ident)::+, $(#[$meta:meta])* $name:ident) => {
        $($then)::+! {
            $(#[$meta])*
            $name {
                /// Only the nodes of this group.
                #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                pub group: Option<String>,
                /// Only the nodes in this zone.
                #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                pub zone: Option<String>,
                /// Only the nodes with these names.
                #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                pub names: Option<Vec<String>>,
                /// Only the nodes whose labels match, among all that there are when the step begins.
                #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                pub selector: Option<String>,
                /// Only the first so many.
                #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                pub count: Option<u32>,
            }
        }
    };
}

macro_rules! plain {
    ($(#[$meta:meta])* $name:ident { $($keys:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $name { $($keys)* }
    };
}

choosing_nodes! {
    plain,
    /// Some of a scenario's nodes. With no key, all that it begins with.
    Nodes
}

choosing_nodes! {
    super::settings::calling_step,
    /// Cordons nodes and evicts their pods as disruption budgets allow. Ends when they are empty.
    Drain
}

impl Nodes {
    /// Every node, to be narrowed by the methods below.
    pub fn all() -> Self {
        Self::default()
    }

    /// Narrows the choice to one group.
    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    /// Narrows the choice to one zone.
    pub fn zone(self, zone: impl Into<String>) -> Self {
        Self { zone: Some(zone.into()), ..self }
    }

    /// Narrows the choice to the nodes with these names.
    pub fn names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { names: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Chooses by labels, among all the nodes that there are when the step begins.
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }

    /// Narrows the choice to its first `count` nodes.
    pub fn count(self, count: u32) -> Self {
        Self { count: Some(count), ..self }
    }

    /// The names of the chosen nodes among those that the scenario begins with, in the order of
    /// groups and then numbers. The selector is not applied.
    #[doc(hidden)]
    pub fn among(&self, groups: &BTreeMap<String, NodeGroup>) -> Vec<String> {
        let mut found = Vec::new();
        for (name, group) in groups {
            if self.group.as_ref().is_some_and(|it| it != name)
                || (self.zone.is_some() && self.zone != group.zone)
            {
                continue;
            }
            let numbers: BTreeSet<u32> = match &self.names {
                None => (0..group.count).collect(),
                Some(names) => names
                    .iter()
                    .filter_map(|it| number_in(name, it))
                    .filter(|&it| it < group.count)
                    .collect(),
            };
            found.extend(numbers.into_iter().map(|number| format!("{name}-{number}")));
        }
        found.truncate(self.count.map_or(usize::MAX, |count| count as usize));
        found
    }
}

fn number_in(group: &str, node: &str) -> Option<u32> {
    let digits = node.strip_prefix(group)?.strip_prefix('-')?;
    digits.parse().ok().filter(|number: &u32| number.to_string() == digits)
}

impl fmt::Display for Nodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::from_iter(self.names.as_ref().map(|names| names.join(", ")));
        parts.extend(self.group.clone());
        parts.extend(self.zone.as_ref().map(|zone| format!("zone {zone}")));
        self.count.iter().try_for_each(|count| write!(f, "{count} of "))?;
        f.write_str(&if parts.is_empty() { "all nodes".to_owned() } else { parts.join(" in ") })?;
        self.selector.iter().try_for_each(|selector| write!(f, " with {selector}"))
    }
}

impl Drain {
    /// Drains `nodes`.
    pub fn new(nodes: Nodes) -> Self {
        let Nodes { group, zone, names, selector, count } = nodes;
        Self { group, zone, names, selector, count, ..Self::default() }
    }

    pub(crate) fn nodes(&self) -> Nodes {
        let Self { group, zone, names, selector, count, .. } = self.clone();
        Nodes { group, zone, names, selector, count }
    }
}
