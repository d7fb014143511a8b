//! Finds the objects that a step chooses.

use kubegale_model::{
    base::{digest, units::Percent},
    scenario::Objects,
};
use serde::de::DeserializeOwned;

use crate::{
    client::{
        ApiError, Call, Connection, Kind,
        objects::{List, Object},
        selector,
    },
    error::{Context, Error, Result},
};

/// The kind of `objects`, and the path that lists them. `ours` narrows it further.
pub(super) async fn locate(
    connection: &Connection,
    objects: &Objects,
    ours: &str,
) -> Result<(Kind, String)> {
    let kind = connection.discovery.named(&objects.kind).await?;
    let namespace = objects.namespace.as_deref().or(objects.name.as_ref().map(|_| "default"));
    let labels = [objects.selector.as_deref().unwrap_or_default(), ours].join(",");
    let fields =
        objects.name.as_ref().map(|name| format!("metadata.name={name}")).unwrap_or_default();
    let path = selector::narrowed(
        &kind.collection(namespace.unwrap_or_default()),
        labels.trim_matches(','),
        &fields,
    );
    Ok((kind, path))
}

pub(super) async fn list<T: Object + DeserializeOwned>(
    connection: &Connection,
    objects: &Objects,
    path: &str,
) -> Result<Vec<T>> {
    match connection.api.fetch::<List<T>>(&Call::get(path).for_kind::<T>()).await {
        Err(ApiError::Refused { code: 400 | 405, message }) => {
            Err(Error::bad_input(format!("{objects}: {message}")))
        }
        list => Ok(list.could_not(format!("list {objects}"))?.items),
    }
}

/// Keeps `share` of `items`, rounded up. The seed and each item's name decide which.
pub(super) fn keep_share<T>(
    items: &mut Vec<T>,
    share: Percent,
    seed: u64,
    name: impl Fn(&T) -> String,
) {
    items.sort_by_cached_key(|it| fastrand::Rng::with_seed(digest(seed, &name(it))).u64(..));
    items.truncate((items.len() * usize::from(share.0)).div_ceil(100));
}

/// The kinds whose objects can be listed and deleted, each once. Events only tell of other objects.
pub(super) async fn listable_kinds(connection: &Connection) -> Result<Vec<Kind>> {
    let discovered = connection.discovery.discover().await?;
    if let Some(failure) = discovered.failures.first() {
        return Err(Error::environment(format!("could not discover all kinds: {failure}")));
    }
    let mut kinds = discovered.preferred();
    kinds.retain(|it| {
        !it.is_subresource()
            && !it.is_built_in_kind("Event")
            && ["list", "watch", "delete"].iter().all(|verb| it.verbs.iter().any(|it| it == verb))
    });
    Ok(kinds)
}
