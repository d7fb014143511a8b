//! The devices of a node, for dynamic resource allocation.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use crate::base::units::Quantity;

/// Identical devices of one driver. A file can give just their number.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Devices {
    /// How many each node has.
    pub count: u32,
    /// What a claim can select them by: texts, whole numbers and flags. Each also has its `index`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, Value>,
    /// What each holds, such as `memory: 40Gi`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub capacity: BTreeMap<String, Quantity>,
}

impl Devices {
    /// `count` devices on each node.
    pub fn new(count: u32) -> Self {
        Self { count, attributes: BTreeMap::new(), capacity: BTreeMap::new() }
    }

    /// Adds an attribute.
    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    /// Adds to what each holds.
    pub fn capacity(mut self, name: impl Into<String>, amount: Quantity) -> Self {
        self.capacity.insert(name.into(), amount);
        self
    }
}

/// A number of devices, or their description.
#[derive(schemars::JsonSchema)]
#[schemars(untagged, rename = "DevicesOrCount")]
pub(super) enum Written {
    Count(u32),
    Described(Devices),
}

// An untagged enum would lose the place and the cause of a mistake.
impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Written;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number of devices, or a mapping with `count`")
            }

            fn visit_u64<E: de::Error>(self, count: u64) -> Result<Written, E> {
                Ok(Written::Count(count.try_into().unwrap_or(u32::MAX)))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Written, A::Error> {
                Devices::deserialize(de::value::MapAccessDeserializer::new(map))
                    .map(Written::Described)
            }
        }
        from.deserialize_any(Visitor)
    }
}

pub(super) fn by_driver<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, Devices>, D::Error> {
    let all = BTreeMap::deserialize(from)?.into_iter().map(|(driver, written)| match written {
        Written::Count(count) => (driver, Devices::new(count)),
        Written::Described(devices) => (driver, devices),
    });
    Ok(all.collect())
}
