//! Teaches the redactor each Secret of the run, whoever creates it.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, future::join_all, stream::FuturesUnordered};
use kubegale_model::{base::Redactor, scenario::learn_secret_data};
use tokio::{sync::watch, time::timeout};
use tracing::Dispatch;

use crate::{
    backend::ControlPlane,
    client::{
        Api, Change,
        objects::{Dynamic, Header},
    },
    error::Result,
    os::worker::Worker,
};

/// The API server can be paused or dead when the run ends.
const FINAL_LIST_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct SecretWatch {
    api: Api,
    redactor: Redactor,
    /// The collections of Secrets that belong to the run.
    paths: watch::Receiver<BTreeSet<String>>,
    _worker: Worker,
}

impl SecretWatch {
    /// On an existing cluster, it reads only the Secrets in the run's namespaces, and those with the run's label.
    pub(crate) fn start(control_plane: &ControlPlane, redactor: &Redactor) -> Result<Self> {
        let tenancy = &control_plane.connection.tenancy;
        let selector =
            String::from_iter(form_urlencoded::byte_serialize(tenancy.selector().as_bytes()));
        let (path_sender, paths) =
            watch::channel(BTreeSet::from([format!("/api/v1/secrets?labelSelector={selector}")]));
        let (identity, is_owner) = (control_plane.observer.clone(), tenancy.is_owner());
        let (worker_redactor, worker_paths) = (redactor.clone(), paths.clone());
        let worker = Worker::spawn(
            "watch of Secrets",
            &control_plane.health,
            Dispatch::none(),
            move || async move {
                let (api, namespaces) =
                    (identity.connect()?, format!("/api/v1/namespaces?labelSelector={selector}"));
                let add_namespaces = |_, change: Change<Header>| {
                    for namespace in into_objects(change) {
                        let path =
                            format!("/api/v1/namespaces/{}/secrets", namespace.metadata.name);
                        path_sender.send_if_modified(|paths| paths.insert(path));
                    }
                };
                tokio::select! {
                    never = api.watch(&namespaces, add_namespaces), if !is_owner => never,
                    never = watch_collections(&api, worker_paths, &worker_redactor) => never,
                }
            },
        )?;
        Ok(Self {
            api: control_plane.observer.connect()?,
            redactor: redactor.clone(),
            paths,
            _worker: worker,
        })
    }

    /// Learns the Secrets whose events are still on their way.
    pub(crate) async fn catch_up(&self) {
        let paths = self.paths.borrow().clone();
        let learn = |secret: Dynamic| {
            learn_secret_data(&self.redactor, &secret.value);
            None::<()>
        };
        let lists = paths.iter().map(|path| self.api.list(path, learn));
        let _ = timeout(FINAL_LIST_TIMEOUT, join_all(lists)).await;
    }
}

fn into_objects<T>(change: Change<T>) -> Vec<T> {
    match change {
        Change::Listed(objects) => objects,
        Change::Applied(object) => vec![object],
        Change::Deleted(_) | Change::Broke(_) | Change::Watching => Vec::new(),
    }
}

async fn watch_collections(
    api: &Api,
    mut paths: watch::Receiver<BTreeSet<String>>,
    redactor: &Redactor,
) -> ! {
    let watch_collection = async |path: String| {
        let learn = |_, change: Change<Dynamic>| {
            into_objects(change)
                .iter()
                .for_each(|secret| learn_secret_data(redactor, &secret.value))
        };
        api.watch(&path, learn).await
    };
    let (mut watched_paths, mut watches) = (BTreeSet::new(), FuturesUnordered::new());
    loop {
        let current_paths = paths.borrow_and_update().clone();
        watches.extend(current_paths.difference(&watched_paths).cloned().map(&watch_collection));
        watched_paths = current_paths;
        tokio::select! {
            Some(never) = watches.next() => never,
            Ok(()) = paths.changed() => {}
        }
    }
}
