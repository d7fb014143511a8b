//! For each Greeting, writes a ConfigMap with its text, and then marks it Ready.
//!
//! In a pod, it also serves a webhook and a metric, and elects a leader. Variables turn those on.
//!
//! `BUG` gives it one of the defects that its scale test must catch: `hot-loop`, `errors` or `crash`.
//! `ready-first` shows only under `explore`, and `list-all` only under `sweep`.

mod leader;
mod server;

use std::{env, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
    runtime::{
        Controller,
        controller::{Action, Config},
        watcher,
    },
};
use prometheus_client::metrics::counter::Counter;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info};

struct Context {
    client: Client,
    greetings: ApiResource,
    bug: String,
    greeted: Counter,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    let (client, greeted) = (Client::try_default().await?, Counter::default());
    server::start(&greeted).await?;
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        ended = operate(client, greeted) => ended,
        _ = terminate.recv() => Ok(()),
    }
}

async fn operate(client: Client, greeted: Counter) -> anyhow::Result<()> {
    let lost = match env::var("LEASE") {
        Ok(name) => leader::acquire(&client, &name).await?.left_future(),
        Err(_) => std::future::pending().right_future(),
    };
    let greetings = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "Greeting"));
    let all = Api::all_with(client.clone(), &greetings);
    info!("watching Greetings");
    let controller = Controller::new_with(all, watcher::Config::default(), greetings.clone())
        .with_config(Config::default().concurrency(16))
        .run(
            reconcile,
            retry,
            Arc::new(Context {
                client,
                greetings,
                greeted,
                bug: env::var("BUG").unwrap_or_default(),
            }),
        )
        .for_each(async |_| {});
    tokio::select! { () = controller => Ok(()), error = lost => Err(error) }
}

async fn reconcile(greeting: Arc<DynamicObject>, context: Arc<Context>) -> kube::Result<Action> {
    let Context { client, greetings, bug, greeted } = &*context;
    let (name, namespace) = (greeting.name_any(), greeting.namespace().unwrap_or_default());
    let generation = greeting.metadata.generation;
    let is_unlucky = name.ends_with("-13");
    if greeting.data["status"]["observedGeneration"].as_i64() == generation
        && !(bug == "hot-loop" && is_unlucky)
    {
        return Ok(Action::await_change());
    }
    assert!(!(bug == "crash" && is_unlucky), "cannot greet {name}");
    if bug == "errors" && is_unlucky {
        error!(name, "could not look up the guest's title");
    }

    let map = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "ownerReferences": [greeting.controller_owner_ref(greetings)]},
        "data": {"text": format!("Hello, {}!", greeting.data["spec"]["name"].as_str().unwrap_or("you"))},
    });
    let maps: Api<ConfigMap> = Api::namespaced(client.clone(), &namespace);
    if bug == "list-all" {
        Api::<DynamicObject>::all_with(client.clone(), greetings)
            .list(&ListParams::default())
            .await?;
    }
    let (apply, map) = (PatchParams::apply("example-operator"), Patch::Apply(map));
    if bug != "ready-first" {
        maps.patch(&name, &apply, &map).await?;
    }

    // A status that differs each time wakes the operator again, which is the usual hot loop.
    let status = json!({
        "observedGeneration": generation,
        "seenVersion": greeting.resource_version(),
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    let api: Api<DynamicObject> = Api::namespaced_with(client.clone(), &namespace, greetings);
    api.patch_status(&name, &PatchParams::default(), &Patch::Merge(json!({"status": status})))
        .await?;
    // A crash before this leaves a Greeting that is Ready, and is never looked at again.
    if bug == "ready-first" {
        maps.patch(&name, &apply, &map).await?;
    }
    greeted.inc();
    Ok(Action::await_change())
}

fn retry(greeting: Arc<DynamicObject>, error: &kube::Error, _: Arc<Context>) -> Action {
    error!(name = greeting.name_any(), "could not reconcile: {error}");
    Action::requeue(Duration::from_secs(1))
}
