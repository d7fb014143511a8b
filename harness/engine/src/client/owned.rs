//! An object of any kind, as the garbage collector sees it.

use serde::Deserialize;

use super::objects::{Meta, Object};

/// [`Meta`] has no UIDs of owners, since every pod that is held would pay for them.
#[derive(Deserialize)]
#[serde(from = "Sent")]
pub(crate) struct Owned {
    /// Only its name, namespace and UID are read.
    pub(crate) metadata: Meta,
    /// Their UIDs.
    pub(crate) owners: Vec<String>,
}

#[derive(Deserialize)]
struct Sent {
    #[serde(alias = "1")]
    metadata: SentMeta,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SentMeta {
    #[serde(alias = "1")]
    name: String,
    #[serde(alias = "3")]
    namespace: String,
    #[serde(alias = "5")]
    uid: String,
    #[serde(alias = "13")]
    owner_references: Vec<SentOwner>,
}

#[derive(Deserialize)]
struct SentOwner {
    #[serde(alias = "4")]
    uid: String,
}

impl From<Sent> for Owned {
    fn from(Sent { metadata: sent }: Sent) -> Self {
        let mut metadata = Meta::default();
        (metadata.name, metadata.namespace, metadata.uid) = (sent.name, sent.namespace, sent.uid);
        Self { metadata, owners: sent.owner_references.into_iter().map(|it| it.uid).collect() }
    }
}

impl Object for Owned {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
