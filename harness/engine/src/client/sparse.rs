//! An object of any kind whose parts are decoded only on demand.

use std::collections::BTreeMap;

use compact_str::CompactString;
use kubegale_model::scenario::REVISION;
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::objects::{Dynamic, Meta, Object};

type Parts = BTreeMap<CompactString, Box<RawValue>>;

#[derive(Deserialize)]
#[serde(try_from = "Parts")]
pub(crate) struct Sparse {
    metadata: Meta,
    parts: Parts,
}

impl TryFrom<Parts> for Sparse {
    type Error = serde_json::Error;

    fn try_from(parts: Parts) -> Result<Self, Self::Error> {
        Ok(Self {
            metadata: serde_json::from_str(parts.get("metadata").map_or("{}", |it| it.get()))?,
            parts,
        })
    }
}

impl Object for Sparse {
    const READS_PROTOBUF: bool = false;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Sparse {
    /// The object with only its `wanted` parts, and what any state needs of its metadata.
    pub(crate) fn keep(self, wanted: impl Fn(&str) -> bool) -> Dynamic {
        let Meta { generation, finalizers, annotations, .. } = &self.metadata;
        let mut value = json!({"metadata": {
            "generation": Some(generation).filter(|it| **it > 0),
            "finalizers": Some(finalizers).filter(|it| !it.is_empty()),
            "deletionTimestamp": self.metadata.is_deleting().then_some(""),
        }});
        if let Some(revision) = annotations.get(REVISION) {
            value["metadata"]["annotations"] = json!({REVISION: revision});
        }
        for (key, part) in self.parts.iter().filter(|it| wanted(it.0)) {
            value[key.as_str()] = serde_json::from_str(part.get()).unwrap_or_default();
        }
        Dynamic { metadata: self.metadata, value }
    }
}
