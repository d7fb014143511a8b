//! The step `delete`.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use kubegale_model::{
    history::{Event, Moment, Verb},
    scenario::{Delete, Until},
};

use super::choice::{list, listable_kinds, locate};
use crate::{
    client::{
        ApiError, Call, Connection, Kind, Owned,
        manifest::{Bundle, Writer},
        objects::{Header, Meta},
        selector,
    },
    error::{Context, Error, Result},
    exec::{Runner, context::OpContext},
    observe::{Scope, absence},
    os::worker::Worker,
};

#[derive(Clone)]
pub(super) struct Victim {
    pub(super) kind: Arc<Kind>,
    namespace: String,
    name: String,
    uid: String,
}

impl Victim {
    pub(super) fn new(kind: &Arc<Kind>, Meta { namespace, name, uid, .. }: Meta) -> Self {
        Self { kind: Arc::clone(kind), namespace, name, uid }
    }

    pub(super) fn key(&self) -> String {
        self.kind.key(&self.namespace, &self.name)
    }
}

pub(super) struct Deletion {
    /// Each unit is one request of the step's pace, and its objects are deleted in order.
    units: Vec<Vec<Victim>>,
    /// By unit, the objects that go with its own.
    dependents: HashMap<usize, Vec<Victim>>,
}

pub(super) async fn choose(
    runner: &Runner<'_>,
    connection: &Connection,
    delete: &Delete,
    bundle: Option<&Bundle>,
) -> Result<Deletion> {
    let units = match bundle {
        Some(bundle) => in_manifests(runner, connection, bundle).await?,
        None => {
            let (kind, path) =
                locate(connection, &delete.objects(), &connection.tenancy.selector()).await?;
            let (kind, chosen) =
                (Arc::new(kind), list::<Header>(connection, &delete.objects(), &path).await?);
            chosen.into_iter().map(|it| vec![Victim::new(&kind, it.metadata)]).collect()
        }
    };
    let dependents =
        if delete.dependents { dependents(connection, &units).await? } else { HashMap::new() };
    Ok(Deletion { units, dependents })
}

/// The objects of `bundle` that exist, in the opposite order to that in which they are applied.
async fn in_manifests(
    runner: &Runner<'_>,
    connection: &Connection,
    bundle: &Bundle,
) -> Result<Vec<Vec<Victim>>> {
    let (mut writer, mut units, mut missing) = (Writer::new(connection), Vec::new(), Vec::new());
    for wave in bundle.waves().into_iter().rev() {
        let (mut kinds, mut present) = (HashSet::new(), HashMap::new());
        writer.survey(&wave, |it| _ = kinds.insert(Arc::clone(&it.kind))).await?;
        for kind in kinds {
            let path = selector::narrowed(&kind.collection(""), &connection.tenancy.selector(), "");
            let found = connection
                .api
                .list(&path, |it: Header| Some(Victim::new(&kind, it.metadata)))
                .await;
            let found = found.could_not(format!("list each {}", kind.kind))?;
            present.extend(found.into_iter().map(|it| ((kind.group().to_owned(), it.key()), it)));
        }
        for index in 0..wave.units() {
            let mut unit = Vec::new();
            for placed in writer.locate_unit(&wave, index)?.into_iter().rev() {
                match present.remove(&(placed.kind.group().to_owned(), placed.key.clone())) {
                    Some(victim) => unit.push(victim),
                    None => missing.push(placed.key),
                }
            }
            if !unit.is_empty() {
                units.push(unit);
            }
        }
    }
    if let Some(first) = missing.first().filter(|_| !units.is_empty()) {
        let more = if missing.len() > 1 {
            format!(" and {} more", missing.len() - 1)
        } else {
            String::new()
        };
        runner.recorder.record(Event::Skipped(format!(
            "the delete of {first}{more}: there is no such object"
        )));
    }
    Ok(units)
}

/// What the garbage collector will delete: each object whose owners all go.
async fn dependents(
    connection: &Connection,
    units: &[Vec<Victim>],
) -> Result<HashMap<usize, Vec<Victim>>> {
    let namespaces = BTreeSet::from_iter(units.iter().flatten().map(|it| it.namespace.as_str()));
    let namespace =
        if namespaces.len() == 1 { namespaces.first().copied().unwrap_or_default() } else { "" };
    let mut owned = Vec::new();
    for kind in listable_kinds(connection)
        .await?
        .into_iter()
        .filter(|it| it.namespaced || namespace.is_empty())
        .map(Arc::new)
        .collect::<Vec<_>>()
    {
        let with_owners = |Owned { metadata, owners }| {
            (!owners.is_empty()).then(|| (owners, Victim::new(&kind, metadata)))
        };
        let found = connection.api.list(&kind.collection(namespace), with_owners).await;
        owned.extend(found.could_not(format!("look for dependents among each {}", kind.kind))?);
    }
    let own = units
        .iter()
        .enumerate()
        .flat_map(|(index, unit)| unit.iter().map(move |it| (it.uid.clone(), index)));
    let (mut going, mut dependents): (HashMap<String, usize>, HashMap<usize, Vec<Victim>>) =
        (own.collect(), HashMap::new());
    loop {
        let before = owned.len();
        owned.retain(|(owners, victim)| {
            let units: Option<Vec<usize>> =
                owners.iter().map(|it| going.get(it).copied()).collect();
            let Some(last) = units.and_then(|it| it.into_iter().max()) else { return true };
            if going.insert(victim.uid.clone(), last).is_none() {
                dependents.entry(last).or_default().push(victim.clone());
            }
            false
        });
        if owned.len() == before {
            return Ok(dependents);
        }
    }
}

pub(super) async fn delete(
    context: &OpContext<'_>,
    Deletion { units, dependents }: Deletion,
) -> Result<()> {
    if context.op.expected_refusal.is_none() {
        let all = Vec::from_iter(units.iter().chain(dependents.values()).flatten());
        context.keep(watch_until_gone(context, &all).await?);
    }
    let (units, dependents) = (&units, &dependents);
    let delete_unit = |index: usize, due| async move {
        for dependent in dependents.get(&index).map_or(&[][..], Vec::as_slice) {
            let key = dependent.key();
            context.request(&key, None, due, true);
            context.written(&key, 0);
            // It went before its watch began.
            if !context
                .read_state(|state| state.progress(context.id).is_some_and(|it| it.has_seen(&key)))
            {
                context.record(absence(context.id, key, &Until::GONE));
            }
        }
        for victim in &units[index] {
            delete_one(context, victim, due).await?;
        }
        Ok(())
    };
    context.paced(units.len(), delete_unit).await?;
    context.set_under_way();
    Ok(())
}

pub(super) async fn watch_until_gone(
    context: &OpContext<'_>,
    victims: &[&Victim],
) -> Result<Vec<Worker>> {
    let (mut by_kind, mut watches) = (HashMap::<&Kind, (&str, HashSet<String>)>::new(), Vec::new());
    for victim in victims {
        let (namespace, keys) =
            by_kind.entry(&victim.kind).or_insert((&victim.namespace, HashSet::new()));
        if *namespace != victim.namespace {
            *namespace = "";
        }
        keys.insert(victim.key());
    }
    for (kind, (namespace, keys)) in by_kind {
        watches.push(
            context
                .open_watch(kind, kind.collection(namespace), Scope::Only(keys), Until::GONE)
                .await?,
        );
    }
    Ok(watches)
}

pub(super) async fn delete_one(
    context: &OpContext<'_>,
    victim: &Victim,
    due: Moment,
) -> Result<()> {
    let (api, object, path) =
        (&context.connection.api, victim.key(), victim.kind.path(&victim.namespace, &victim.name));
    context.request(&object, Some(Verb::Delete), due, true);
    let options = serde_json::json!({"propagationPolicy": "Background", "preconditions": {"uid": victim.uid}});
    match api.send(&Call::delete(&path, Some(&options)).unread()).await {
        answer if context.op.expected_refusal.is_some() => {
            return context.answered(&object, answer.map(|_| 0));
        }
        Ok(_) => {}
        // A webhook can refuse with these codes too, so the object itself is asked.
        Err(error) if matches!(error.code(), Some(404 | 409)) => {
            match api.fetch(&Call::get(path)).await {
                Ok(Header { metadata }) if metadata.uid == victim.uid && metadata.is_deleting() => {
                }
                Ok(Header { metadata }) if metadata.uid == victim.uid => {
                    return Err(error).could_not(format!("delete {object}"));
                }
                Err(error) if error.code() != Some(404) => {
                    return Err(error).could_not(format!("read {object}"));
                }
                _ => context.record(absence(context.id, object.clone(), &Until::GONE)),
            }
        }
        Err(ApiError::Refused { code: 400 | 403..=405 | 422, message }) => {
            return Err(Error::bad_input(format!("{object}: {message}")));
        }
        Err(error) => return Err(error).could_not(format!("delete {object}")),
    }
    context.written(&object, 0);
    Ok(())
}
