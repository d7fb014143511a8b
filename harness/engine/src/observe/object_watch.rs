//! Records what the API server shows of a step's objects.

use std::{
    cell::RefCell,
    collections::HashSet,
    sync::{Mutex, PoisonError},
};

use kubegale_model::{
    history::{Event, Sighting},
    plan::OpId,
    scenario::{Until, is_secret},
};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{
    Recorder,
    feed::{Reading, follow},
    statuses::Statuses,
    watches::watch_apart,
};
use crate::{
    backend::ControlPlane,
    client::{
        Api, Kind, Sparse,
        objects::{Header, Meta, Object},
    },
    error::Result,
    os::worker::Worker,
};

/// The objects that a step waits for, and the state that it waits for.
pub(crate) struct ObjectWatch {
    pub(crate) kind: Kind,
    pub(crate) path: String,
    pub(crate) op: OpId,
    pub(crate) scope: Scope,
    pub(crate) until: Until,
}

/// Which of the objects at its path a watch records.
pub(crate) enum Scope {
    All,
    /// Those with these keys.
    Only(HashSet<String>),
    /// Each object that is not among the `known` UIDs and reaches the state counts as the next
    /// of the `awaited` keys, since a controller gives a replacement any name.
    Replacements(Mutex<Replacements>),
}

pub(crate) struct Replacements {
    known: HashSet<String>,
    awaited: std::vec::IntoIter<String>,
}

impl Scope {
    pub(crate) fn replacements(known: HashSet<String>, awaited: Vec<String>) -> Self {
        Self::Replacements(Replacements { known, awaited: awaited.into_iter() }.into())
    }
}

impl ObjectWatch {
    /// Returns once what there is has been recorded. It watches until the worker is dropped.
    pub(crate) async fn open(
        self,
        control_plane: &ControlPlane,
        recorder: &Recorder,
    ) -> Result<Worker> {
        let resource = self.kind.resource.clone();
        watch_apart(control_plane, recorder, &resource, async move |api, recorder, open| {
            self.watch(api, recorder, open).await
        })
        .await
    }

    /// A whole pod takes 50 kB as a `Value`, so only what the state depends on is read.
    async fn watch(&self, api: &Api, recorder: &Recorder, open: oneshot::Sender<()>) -> ! {
        if self.until != Until::GONE && self.until != Until::EXISTS {
            let statuses = RefCell::<Statuses>::default();
            let read = |it: Sparse| {
                let object = self.key_of(it.meta())?;
                // Most of an object's metadata is `managedFields`, which only a field can ask for.
                let it = it.keep(|part| part != "metadata" || self.until.field().is_some());
                let mut seen = self.sight(object, &it.metadata, &it.value, recorder)?;
                let earlier = &recorder.earlier_statuses;
                if let Some(version) =
                    statuses.borrow_mut().stale_since(&it, &self.kind, &self.until, earlier)
                {
                    (seen.version, seen.is_stale) = (version, true);
                }
                self.reading(seen)
            };
            follow(api, &self.path, recorder, open, read).await;
        }
        let read = |Header { metadata }| {
            let finalizers = Some(&metadata.finalizers).filter(|it| !it.is_empty());
            self.reading(self.sight(
                self.key_of(&metadata)?,
                &metadata,
                &json!({"metadata": {"finalizers": finalizers}}),
                recorder,
            )?)
        };
        follow(api, &self.path, recorder, open, read).await
    }

    /// `None` if the object is outside the scope.
    fn key_of(&self, metadata: &Meta) -> Option<String> {
        let key = self.kind.key(&metadata.namespace, &metadata.name);
        (!matches!(&self.scope, Scope::Only(keys) if !keys.contains(&key))).then_some(key)
    }

    fn sight(
        &self,
        mut object: String,
        metadata: &Meta,
        value: &Value,
        recorder: &Recorder,
    ) -> Option<Sighting> {
        let (is_met, mut shown) = self.until.look_at(value);
        if let Scope::Replacements(replacements) = &self.scope {
            let Replacements { known, awaited } =
                &mut *replacements.lock().unwrap_or_else(PoisonError::into_inner);
            if !is_met || metadata.is_deleting() || !known.insert(metadata.uid.clone()) {
                return None;
            }
            object = awaited.next()?;
        }
        if is_secret(&self.kind.kind) && self.until != Until::GONE {
            shown = if is_met { "it is in that state" } else { "it is not in that state" }.into();
        }
        let version = metadata.version();
        Some(Sighting {
            op: self.op,
            object,
            version,
            is_met,
            is_gone: false,
            shown,
            is_stale: false,
            labels: recorder.labels(metadata.labels.iter()),
        })
    }

    fn reading(&self, seen: Sighting) -> Reading {
        let gone = Sighting {
            labels: seen.labels.clone(),
            ..removal(self.op, seen.object.clone(), &self.until)
        };
        Some((Event::ObjectSeen(seen), Some(Event::ObjectSeen(gone))))
    }
}

pub(crate) fn absence(op: OpId, object: String, until: &Until) -> Event {
    Event::ObjectSeen(removal(op, object, until))
}

/// An object's removal is its last word, whatever its version.
fn removal(op: OpId, object: String, until: &Until) -> Sighting {
    let (is_met, shown) = (*until == Until::GONE, "it is gone".into());
    Sighting {
        op,
        object,
        version: u64::MAX,
        is_met,
        is_gone: true,
        is_stale: false,
        shown,
        labels: Default::default(),
    }
}
