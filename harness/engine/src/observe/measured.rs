//! Records what the API server shows of the objects that a scenario's own measures follow.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kubegale_model::{
    base::{digest, units::Quantity},
    history::{Event, MeasuredObject, ObjectState},
    scenario::{CustomMeasure, Owner, Until, is_secret, values_at},
};
use serde_json::Value;

use super::{
    Recorder,
    feed::{Reading, follow},
    statuses::Statuses,
    watches::watch_apart,
};
use crate::{
    backend::ControlPlane,
    client::{Kind, Sparse, Tenancy, objects::Dynamic},
    error::Result,
    os::worker::Worker,
};

/// The measures on one kind.
#[derive(Clone)]
pub(crate) struct MeasureWatch {
    pub(crate) kind: Kind,
    measures: Vec<(String, CustomMeasure)>,
    /// The fields of counts that no object has had yet, each with its measure.
    unseen_fields: Arc<Mutex<BTreeSet<(String, String)>>>,
}

#[derive(Default)]
struct Memory {
    /// Digests of each UID, and of what was last recorded of it.
    recorded: HashMap<u64, u64>,
    statuses: Statuses,
    /// The measures whose field was no number.
    doubted: BTreeSet<String>,
}

impl MeasureWatch {
    pub(crate) fn new(kind: Kind, measures: Vec<(String, CustomMeasure)>) -> Self {
        let fields = measures.iter().flat_map(|(name, it)| {
            let fields =
                it.state.as_ref().and_then(Until::field).into_iter().chain(it.sum.as_deref());
            fields.map(|field| (name.clone(), field.to_owned()))
        });
        Self { unseen_fields: Arc::new(Mutex::new(fields.collect())), kind, measures }
    }

    pub(crate) fn unseen_fields(&self) -> MutexGuard<'_, BTreeSet<(String, String)>> {
        self.unseen_fields.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once what there is has been recorded. It watches until the worker is dropped.
    pub(crate) async fn open(
        self,
        control_plane: &ControlPlane,
        recorder: &Recorder,
    ) -> Result<Worker> {
        let (tenancy, resource) =
            (control_plane.connection.tenancy.clone(), self.kind.resource.clone());
        watch_apart(control_plane, recorder, &resource, async move |api, recorder, open| {
            let memory = RefCell::default();
            let parts = self.parts();
            let is_wanted = |part: &str| parts.as_ref().is_none_or(|it| it.contains(part));
            let read = |it: Sparse| {
                self.read(&it.keep(is_wanted), &tenancy, &mut memory.borrow_mut(), recorder)
            };
            follow(api, &self.kind.collection(""), recorder, open, read).await
        })
        .await
    }

    /// The top-level keys that the measures look at. `None` stands for all.
    fn parts(&self) -> Option<BTreeSet<&str>> {
        let mut parts = BTreeSet::new();
        for (_, it) in &self.measures {
            let states = [&it.from, &it.to, &it.state].into_iter().flatten();
            for field in states.map(|it| it.field().unwrap_or(".status")).chain(it.sum.as_deref()) {
                let first =
                    field.split(['.', '[']).nth(1).filter(|it| it.starts_with(char::is_alphabetic));
                parts.insert(first.filter(|_| !field.contains('$') && !starts_at_a_change(it))?);
            }
        }
        Some(parts)
    }

    fn read(
        &self,
        object: &Dynamic,
        tenancy: &Tenancy,
        memory: &mut Memory,
        recorder: &Recorder,
    ) -> Reading {
        let Dynamic { metadata, value } = object;
        self.unseen_fields().retain(|(_, field)| values_at(value, field).is_empty());
        let measures = self
            .measures
            .iter()
            .filter(|(_, it)| tenancy.follows(metadata, it.namespace.as_deref()));
        let states = BTreeMap::from_iter(
            measures
                .map(|(name, it)| (name.clone(), self.state(name, it, object, memory, recorder))),
        );
        let (labels, uid) = (recorder.labels(metadata.labels.iter()), metadata.uid.clone());
        let now = digest(0, &format!("{labels:?}{states:?}{}", metadata.owner_references.len()));
        if states.is_empty() || memory.recorded.insert(digest(0, &uid), now) == Some(now) {
            return None;
        }
        let seen = MeasuredObject {
            uid: uid.clone(),
            owner: metadata.owner_references.first().map(|it| {
                Owner {
                    namespace: if self.kind.namespaced { &metadata.namespace } else { "default" },
                    kind: &it.kind,
                    name: &it.name,
                }
                .to_string()
            }),
            object: self.kind.key(&metadata.namespace, &metadata.name),
            labels,
            states,
        };
        Some((Event::ObjectMeasured(seen.into()), Some(Event::MeasuredObjectGone { uid })))
    }

    fn state(
        &self,
        name: &str,
        measure: &CustomMeasure,
        object: &Dynamic,
        memory: &mut Memory,
        recorder: &Recorder,
    ) -> ObjectState {
        let CustomMeasure { from, to, state, sum, .. } = measure;
        let is_in =
            from.as_ref().or(state.as_ref()).is_none_or(|it| it.look_at_life(&object.value).0);
        let (mut has_arrived, mut shown) =
            to.as_ref().map(|it| it.look_at_life(&object.value)).unwrap_or_default();

        if let Some(to) = to.as_ref().filter(|_| starts_at_a_change(measure))
            && memory
                .statuses
                .stale_since(object, &self.kind, to, &recorder.earlier_statuses)
                .is_some()
            && has_arrived
        {
            (has_arrived, shown) = (false, "its status is from before the change".to_owned());
        }
        if has_arrived || is_secret(&self.kind.kind) {
            shown.clear();
        }
        let amount = sum.as_ref().filter(|_| is_in).map(|field| {
            let total: Option<f64> = values_at(&object.value, field).into_iter().map(number).sum();
            if total.is_none() && memory.doubted.insert(name.to_owned()) {
                let reason =
                    format!("{field} of {} is no number or quantity", object.metadata.name);
                recorder.record(Event::MeasureDoubted { measure: name.to_owned(), reason });
            }
            total.unwrap_or(0.0)
        });
        ObjectState { is_in, has_arrived, amount, shown }
    }
}

/// Such a clock is not stopped by what was said before the change.
fn starts_at_a_change(measure: &CustomMeasure) -> bool {
    measure.from.as_ref().and_then(Until::field).is_some_and(|it| !it.starts_with(".status"))
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| Some(value.as_str()?.parse::<Quantity>().ok()?.nanos() as f64 / 1e9))
}
