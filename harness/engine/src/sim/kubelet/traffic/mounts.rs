//! The Secrets, ConfigMaps and tokens that a kubelet keeps fresh for each of its pods.

use std::{collections::HashMap, sync::Arc, time::Duration};

use kubegale_model::history::PodPhase;
use serde::Deserialize;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{Clients, cache::Cached, tokens};
use crate::{
    client::{
        Change,
        objects::{Meta, Object},
    },
    sim::kubelet::{
        pods::{Reference, Source, Volumes, of_env, of_env_from},
        task::Task,
    },
};

/// A kubelet takes about this long to admit a pod. In that time the Node authorizer learns of the
/// pod too, and so does not refuse the first calls.
pub(super) const ADMISSION: Duration = Duration::from_millis(20);
/// Volumes are read again each minute, but the environment only when a container starts.
const LONGEST_IDLE: Duration = Duration::from_mins(5);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Pod {
    #[serde(alias = "1")]
    metadata: Meta,
    #[serde(alias = "2")]
    spec: Spec,
    #[serde(alias = "3")]
    status: Status,
}

impl Object for Pod {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(alias = "1")]
    volumes: Volumes,
    #[serde(alias = "2", deserialize_with = "crate::client::objects::or_default")]
    containers: Vec<Container>,
    #[serde(alias = "20")]
    init_containers: Vec<Container>,
    #[serde(alias = "8")]
    service_account_name: String,
    #[serde(alias = "15")]
    image_pull_secrets: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    #[serde(alias = "1")]
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    #[serde(alias = "7", deserialize_with = "of_env")]
    env: Vec<Reference>,
    #[serde(alias = "19", deserialize_with = "of_env_from")]
    env_from: Vec<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    #[serde(alias = "1")]
    phase: PodPhase,
}

pub(super) struct Mounts {
    pub(super) admitted_at: Instant,
    pub(super) is_deleting: bool,
    /// An error until the pod has them all.
    pub(super) tokens: watch::Receiver<Result<(), String>>,
    files: Vec<Arc<Cached>>,
    /// Held until the pod has run for a while.
    environment: Vec<Arc<Cached>>,
    tasks: Vec<Task>,
}

pub(super) fn follow(pods: &mut HashMap<String, Mounts>, change: Change<Pod>, clients: &Clients) {
    let changed = match change {
        Change::Listed(all) => {
            pods.retain(|uid, _| all.iter().any(|it| it.metadata.uid == *uid));
            all
        }
        Change::Applied(pod) => vec![pod],
        Change::Deleted(pod) => return drop(pods.remove(&pod.uid)),
        Change::Broke(_) | Change::Watching => return,
    };
    for pod in changed {
        pods.entry(pod.metadata.uid.clone())
            .or_insert_with(|| Mounts::new(&pod, clients))
            .see(&pod);
    }
}

impl Mounts {
    fn new(Pod { metadata, spec, .. }: &Pod, clients: &Clients) -> Self {
        let hold = |source, name: &str| clients.cache.hold(source, &metadata.namespace, name);
        let files = spec.volumes.references.iter().map(|it| hold(it.source, &it.name));
        let pull_secrets = spec.image_pull_secrets.iter().filter(|it| !it.name.is_empty());
        let containers = spec.containers.iter().chain(&spec.init_containers);
        let environment = containers.flat_map(|it| it.env.iter().chain(&it.env_from));
        let (tokens, renewal) = tokens::keep(
            &clients.general,
            metadata,
            &spec.service_account_name,
            &spec.volumes.tokens,
        );
        Self {
            admitted_at: Instant::now() + ADMISSION,
            is_deleting: false,
            tokens,
            files: files.chain(pull_secrets.map(|it| hold(Source::Secret, &it.name))).collect(),
            environment: environment.map(|it| hold(it.source, &it.name)).collect(),
            tasks: renewal.into_iter().collect(),
        }
    }

    fn see(&mut self, pod: &Pod) {
        self.is_deleting = pod.metadata.is_deleting();
        if pod.status.phase.is_terminal() {
            (self.files, self.environment, self.tasks) = Default::default();
        } else if pod.status.phase == PodPhase::Running && !self.environment.is_empty() {
            let idle = std::mem::take(&mut self.environment);
            self.tasks.push(Task::spawn(async move {
                sleep(LONGEST_IDLE).await;
                drop(idle);
            }));
        }
    }
}
