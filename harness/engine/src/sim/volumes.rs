//! Stands in for every provisioner: gives each claim a volume that exists only in the API.
//!
//! A guest leaves real provisioners their work. It serves only the classes that its run made and
//! that name ours, and only to the run's claims.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, channel::mpsc};
use kubegale_model::base::{digest, units::Quantity};
use serde_json::{Value, json};
use tracing::{Dispatch, error, warn};

use crate::{
    client::{
        Api, ApiError, Call, Change, Identity,
        names::{FAKE, RUN, storage_class_prefix},
        objects::{Dynamic, Meta},
    },
    error::Result,
    os::{health::Health, worker::Worker},
};

const VOLUMES: &str = "/api/v1/persistentvolumes";
const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";
/// The scheduler's annotation on a claim that waited for its first consumer.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const ZONE: &str = "topology.kubernetes.io/zone";

async fn send(api: &Api, call: &Call) -> Result<(), ApiError> {
    match api.send(call).await {
        Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(error),
        _ => Ok(()),
    }
}

enum News {
    Claim(Dynamic),
    Gone(Meta),
}

/// `guest` is the run's label, on an existing cluster.
pub(super) fn start(
    identity: Identity,
    guest: Option<String>,
    health: &Health,
    log: Dispatch,
) -> Result<Worker> {
    Worker::spawn("volume binder", health, log, move || async move {
        let (api, (queue, news)) = (identity.connect()?, mpsc::unbounded());
        let watch = api.watch("/api/v1/persistentvolumeclaims", |_, change: Change<Dynamic>| {
            let news = match change {
                Change::Listed(claims) => claims.into_iter().map(News::Claim).collect(),
                Change::Applied(claim) => vec![News::Claim(claim)],
                Change::Deleted(claim) => vec![News::Gone(claim)],
                Change::Broke(_) | Change::Watching => Vec::new(),
            };
            news.into_iter().for_each(|it| _ = queue.unbounded_send(it));
        });
        let work = news.for_each_concurrent(8, async |news| {
            let (News::Claim(Dynamic { metadata: claim, .. }) | News::Gone(claim)) = &news;
            while let Err(error) = follow(&api, &news, guest.as_deref()).await {
                if !error.will_pass() {
                    return error!("claim {}/{}: {error}", claim.namespace, claim.name);
                }
                warn!("claim {}/{}: {error}", claim.namespace, claim.name);
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        tokio::select! {
            never = watch => never,
            () = work => Ok(()),
        }
    })
}

fn volume_name(claim: &Meta) -> String {
    format!("pvc-{}", claim.uid)
}

async fn follow(api: &Api, news: &News, guest: Option<&str>) -> Result<(), ApiError> {
    let (News::Claim(Dynamic { metadata, .. }) | News::Gone(metadata)) = news;
    let volume = volume_name(metadata);
    // Real provisioners name their volumes as we do.
    let is_ours = async || match guest {
        Some(run) => Ok(get(api, VOLUMES, Some(&volume)).await?["metadata"]["labels"][RUN] == run),
        None => Ok::<_, ApiError>(true),
    };
    match news {
        News::Gone(_) if is_ours().await? => {
            send(api, &Call::delete(format!("{VOLUMES}/{volume}"), None)).await
        }
        News::Claim(_) if metadata.is_deleting() => Ok(()),
        News::Claim(claim) if claim.value["spec"]["volumeName"].is_null() => {
            provide(api, claim, guest).await
        }
        News::Claim(claim) if has_grown(&claim.value) && is_ours().await? => {
            expand(api, claim).await
        }
        _ => Ok(()),
    }
}

/// `Null` if there is no such object.
async fn get(api: &Api, collection: &str, name: Option<&str>) -> Result<Value, ApiError> {
    let Some(name) = name.filter(|it| !it.is_empty()) else { return Ok(Value::Null) };
    match api.fetch(&Call::get(format!("{collection}/{name}"))).await {
        Err(error) if error.code() == Some(404) => Ok(Value::Null),
        answer => answer,
    }
}

/// Makes a volume that is reserved for the claim. The controller manager then binds the two.
async fn provide(
    api: &Api,
    Dynamic { metadata, value }: &Dynamic,
    guest: Option<&str>,
) -> Result<(), ApiError> {
    let (spec, selected) = (&value["spec"], metadata.annotations.get(SELECTED_NODE));
    let class = get(api, CLASSES, spec["storageClassName"].as_str()).await?;
    let is_ours = |run| class["provisioner"] == FAKE && class["metadata"]["labels"][RUN] == run;
    if !guest.is_none_or(is_ours)
        || class["provisioner"] == "kubernetes.io/no-provisioner"
        || (class["volumeBindingMode"] == "WaitForFirstConsumer" && selected.is_none())
    {
        return Ok(());
    }
    if let Some(run) = guest
        && !is_claim_of_run(api, metadata, &class, run).await?
    {
        return Ok(());
    }
    let place = topology(&class, &get(api, "/api/v1/nodes", selected).await?, &metadata.uid);
    let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": place}]}});
    let labels =
        BTreeMap::from_iter([(FAKE, "true")].into_iter().chain(guest.map(|run| (RUN, run))));
    let volume = json!({
        "metadata": {"name": volume_name(metadata), "labels": labels},
        "spec": {
            "claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": metadata.namespace, "name": metadata.name, "uid": metadata.uid},
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"],
            "hostPath": {"path": format!("/kubegale/{}", metadata.uid)},
            "nodeAffinity": (!place.is_empty()).then_some(affinity),
        },
    });
    send(api, &Call::create(VOLUMES, &volume)).await
}

/// A claim of the cluster's owner can name a class that the run applied.
async fn is_claim_of_run(
    api: &Api,
    claim: &Meta,
    class: &Value,
    run: &str,
) -> Result<bool, ApiError> {
    let class_name = class["metadata"]["name"].as_str().unwrap_or_default();
    if class_name.starts_with(&storage_class_prefix(run)) {
        return Ok(true);
    }
    // A program with its own `serviceAccount` writes its claims as they are.
    let namespace = get(api, "/api/v1/namespaces", Some(&claim.namespace)).await?;
    Ok(namespace["metadata"]["labels"][RUN] == run)
}

/// The volume's zone, as node selector requirements: that of the scheduler's node, or else one of
/// those that its class allows.
fn topology(class: &Value, node: &Value, uid: &str) -> Vec<Value> {
    let any_of = |list: &Value| {
        let all = list.as_array()?;
        all.get(digest(0, uid) as usize % all.len().max(1)).cloned()
    };
    let term = any_of(&class["allowedTopologies"]).unwrap_or_default();
    let allowed = term["matchLabelExpressions"].as_array().into_iter().flatten();
    let mut place = BTreeMap::from_iter(
        allowed.filter_map(|it| Some((it["key"].as_str()?, any_of(&it["values"])?))),
    );
    if let Some(labels) = node["metadata"]["labels"].as_object() {
        place = place
            .into_keys()
            .chain([ZONE])
            .filter_map(|key| Some((key, labels.get(key)?.clone())))
            .collect();
    }
    place
        .into_iter()
        .map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}))
        .collect()
}

/// The API server lets a claim ask for more only if its class allows that.
fn has_grown(claim: &Value) -> bool {
    let size = |text: &Value| Some(text.as_str()?.parse::<Quantity>().ok()?.nanos());
    let wanted = size(&claim["spec"]["resources"]["requests"]["storage"]);
    wanted
        .zip(size(&claim["status"]["capacity"]["storage"]))
        .is_some_and(|(wanted, has)| wanted > has)
}

async fn expand(api: &Api, Dynamic { metadata, value }: &Dynamic) -> Result<(), ApiError> {
    let wanted = &value["spec"]["resources"]["requests"]["storage"];
    let Some(volume) = value["spec"]["volumeName"].as_str() else { return Ok(()) };
    let (Meta { namespace, name, .. }, capacity) =
        (metadata, json!({"capacity": {"storage": wanted}}));
    send(api, &Call::merge_patch(format!("{VOLUMES}/{volume}"), &json!({"spec": capacity})))
        .await?;
    let status = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}/status");
    send(api, &Call::merge_patch(status, &json!({"status": capacity}))).await
}
