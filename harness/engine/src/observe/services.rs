//! Records which pods each Service selects, and which its EndpointSlices show as ready.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
};

use kubegale_model::history::{Event, Routing, ServiceChange};
use tokio::sync::oneshot;

use super::{
    Recorder,
    feed::{Reading, follow},
    workloads::pairs,
};
use crate::client::{Api, Tenancy, objects::Dynamic};

pub(super) const SLICE_VERSIONS: [&str; 2] = ["discovery.k8s.io/v1", "discovery.k8s.io/v1beta1"];

pub(super) async fn follow_all(
    api: &Api,
    version: &str,
    tenancy: &Tenancy,
    recorder: &Recorder,
    [services, slices]: [oneshot::Sender<()>; 2],
) -> ! {
    let (path, ready) = (format!("/apis/{version}/endpointslices"), RefCell::default());
    let service = |it: Dynamic| read_service(&it).filter(|_| tenancy.measures(&it.metadata));
    let slice = |it: Dynamic| {
        read_slice(&it, &mut ready.borrow_mut()).filter(|_| tenancy.measures(&it.metadata))
    };
    tokio::select! {
        never = follow(api, "/api/v1/services", recorder, services, service) => never,
        never = follow(api, &path, recorder, slices, slice) => never,
    }
}

fn event(namespace: &str, service: &str, change: Routing) -> Event {
    Event::ServiceChanged(
        ServiceChange { namespace: namespace.to_owned(), service: service.to_owned(), change }
            .into(),
    )
}

fn read_service(Dynamic { metadata, value }: &Dynamic) -> Reading {
    // The controller passes over the selector of an ExternalName.
    let selector =
        pairs(&value["spec"]["selector"]).filter(|_| value["spec"]["type"] != "ExternalName");
    let selects = |labels| event(&metadata.namespace, &metadata.name, Routing::Selects(labels));
    Some((
        selects(selector.map(|(key, it)| (key.to_owned(), it.to_owned())).collect()),
        Some(selects(Default::default())),
    ))
}

/// `ready` has the pods that each slice showed before.
fn read_slice(
    Dynamic { metadata, value }: &Dynamic,
    ready: &mut HashMap<String, BTreeSet<String>>,
) -> Reading {
    let service = metadata.labels.get("kubernetes.io/service-name")?;
    let endpoints = value["endpoints"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["conditions"]["ready"] != false);
    let now = BTreeSet::from_iter(
        endpoints.filter_map(|it| it["targetRef"]["uid"].as_str().map(str::to_owned)),
    );
    let before = ready.insert(metadata.uid.clone(), now.clone()).unwrap_or_default();
    let change =
        |added, removed| event(&metadata.namespace, service, Routing::Endpoints { added, removed });
    let seen = change(
        now.difference(&before).cloned().collect(),
        before.difference(&now).cloned().collect(),
    );
    (now != before).then(|| (seen, Some(change(Vec::new(), Vec::from_iter(now)))))
}
