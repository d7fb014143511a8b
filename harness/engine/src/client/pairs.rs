//! A small map of texts. A `BTreeMap` of one label takes ten times the room, and a pod has several.

use std::{fmt, marker::PhantomData};

use compact_str::CompactString;
use kubegale_model::base::Selector;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
};

/// Sorted by key.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Pairs<V = CompactString>(Box<[(CompactString, V)]>);

/// Quantities by the name of their resource.
pub(crate) type Amounts = Pairs<Amount>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Amount(CompactString);

impl AsRef<str> for Amount {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl<V: AsRef<str>> Pairs<V> {
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|pair| pair.0 == key).map(|pair| pair.1)
    }

    pub(crate) fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_ref()))
    }

    pub(crate) fn matches(&self, selector: &Selector) -> bool {
        selector.matches_by(|key| self.get(key))
    }
}

impl<V: AsRef<str>> Serialize for Pairs<V> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.iter())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Pairs<V> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Collector(PhantomData))
    }
}

struct Collector<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for Collector<V> {
    type Value = Pairs<V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Pairs<V>, M::Error> {
        let mut pairs: Vec<(CompactString, V)> = Vec::with_capacity(map.size_hint().unwrap_or(0));
        while let Some(pair) = map.next_entry()? {
            pairs.push(pair);
        }
        pairs.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(Pairs(pairs.into()))
    }
}
