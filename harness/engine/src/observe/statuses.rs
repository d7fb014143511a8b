//! Tells a status from before a change of its object from one that answers the change.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use kubegale_model::{base::digest, scenario::Until};

use crate::client::{Kind, is_built_in, objects::Dynamic};

/// An object's status, with what the object was when that status was first seen.
#[derive(Clone, Copy)]
struct Status {
    digest: u64,
    /// A digest of what a controller acts on.
    intent: u64,
    version: u64,
    generation: u64,
}

impl Status {
    fn of(Dynamic { metadata, value }: &Dynamic, is_built_in: bool) -> Self {
        let parts = value.as_object().into_iter().flatten();
        let parts = parts.filter(|(key, _)| !["metadata", "status"].contains(&key.as_str()));
        let mut intent = parts.fold(0, |sum, (_, part)| digest(sum, &part.to_string()));
        // Operators are steered by labels and annotations too.
        if !is_built_in {
            intent = digest(intent, &format!("{:?}{:?}", metadata.labels, metadata.annotations));
        }
        let digest = digest(0, &value["status"].to_string());
        Self { digest, intent, version: metadata.version(), generation: metadata.generation }
    }
}

/// The status of each object, by its UID.
#[derive(Default)]
pub(super) struct Statuses(HashMap<String, Status>);

impl Statuses {
    /// Returns the status as it was first seen, and as it is now.
    fn follow(&mut self, object: &Dynamic, is_built_in: bool) -> (Status, Status) {
        let now = Status::of(object, is_built_in);
        let first = self.0.entry(object.metadata.uid.clone()).or_insert(now);
        if first.digest != now.digest {
            *first = now;
        }
        (*first, now)
    }

    /// The version at which the status was first seen, if it has stayed the same while the object
    /// was changed, and `until` rests on it.
    pub(super) fn stale_since(
        &mut self,
        object: &Dynamic,
        kind: &Kind,
        until: &Until,
        earlier: &EarlierStatuses,
    ) -> Option<u64> {
        // Nothing writes a status in answer to the spec of a Node, or of a CRD that is established.
        let is_built_in = is_built_in(kind.group());
        if is_built_in && ["Node", "CustomResourceDefinition"].contains(&kind.kind.as_str()) {
            return None;
        }
        let uid = &object.metadata.uid;
        if !self.0.contains_key(uid)
            && let Some(status) = earlier.before_change_of_spec(object)
        {
            self.0.insert(uid.clone(), status);
        }
        let (first, now) = self.follow(object, is_built_in);
        let is_stale = first.intent != now.intent
            && until.may_rest_on_old_status(&object.value, first.generation);
        is_stale.then_some(first.version)
    }
}

/// The statuses that custom resources had before a step wrote to them, for the waits of later steps.
#[derive(Clone, Default)]
pub(crate) struct EarlierStatuses(Arc<Mutex<Statuses>>);

impl EarlierStatuses {
    pub(crate) fn note(&self, object: &Dynamic) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).follow(object, false);
    }

    fn before_change_of_spec(&self, Dynamic { metadata, .. }: &Dynamic) -> Option<Status> {
        let statuses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        statuses.0.get(&metadata.uid).copied().filter(|it| it.generation != metadata.generation)
    }
}
