//! What a node with `traffic: kubelet` has to itself: an identity, a connection and watches.
//!
//! The daemon's shared watch still drives each pod's state machine. But no write for a pod is made
//! before the node's own watch has shown the cause.

mod cache;
mod certificate;
mod mounts;
mod tokens;

use std::{
    collections::HashMap,
    fmt,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use cache::Cache;
pub(super) use cache::Keys;
use futures::future::join_all;
use mounts::{Mounts, Pod};
use serde::de::DeserializeOwned;
use tokio::{
    sync::{Mutex, Semaphore, watch},
    time::{sleep_until, timeout},
};
use tracing::{error, warn};

use super::{CONCURRENCY, Settings, pods::Source, stats::Stats, task::Task};
use crate::client::{Api, Change, Identity, RateLimit, Unread, objects::Object};

/// How long a pod waits for the node's own watches and tokens before that is called a failure.
const PATIENCE: Duration = Duration::from_secs(30);
const STANDING_WATCHES: usize = 5;

/// A kubelet's default for its calls, and again for its Events.
fn rate_limit() -> RateLimit {
    RateLimit::new(50, 100)
}

/// A kubelet's three clients, on one connection.
pub(super) struct Clients {
    pub(super) general: Api,
    pub(super) events: Api,
    /// It has no rate limit.
    pub(super) heartbeat: Api,
    cache: Cache,
}

struct State {
    node: String,
    clients: OnceLock<Clients>,
    /// By UID, as the node's own watch has shown them.
    pods: watch::Sender<HashMap<String, Mounts>>,
    status_turn: Mutex<()>,
    event_turn: Mutex<()>,
}

/// One node's side of the API. It does nothing once the [`Task`] that came with it is dropped.
#[derive(Clone)]
pub(super) struct Kubelet(Arc<State>);

/// Starts kubelets, with the daemon's own right to have their certificates issued.
#[derive(Clone)]
pub(super) struct Starter {
    identity: Identity,
    api: Api,
    stats: Arc<Stats>,
    slots: Arc<Semaphore>,
    has_signer: bool,
    /// Before 1.31, a kubelet could not leave the headless ones out.
    services: &'static str,
}

impl Starter {
    pub(super) fn new(settings: &Settings, api: &Api, stats: &Arc<Stats>) -> Self {
        Self {
            identity: settings.identity.clone(),
            has_signer: settings.has_signer,
            services: match settings.blueprint.is_at_least(31) {
                true => "/api/v1/services?fieldSelector=spec.clusterIP%21%3DNone",
                false => "/api/v1/services",
            },
            api: api.clone(),
            stats: Arc::clone(stats),
            slots: Semaphore::new(CONCURRENCY).into(),
        }
    }

    pub(super) fn start(&self, node: &str) -> (Kubelet, Task) {
        crate::os::raise_open_file_limit();
        let kubelet = Kubelet(Arc::new(State {
            node: node.to_owned(),
            clients: OnceLock::new(),
            pods: watch::Sender::default(),
            status_turn: Mutex::default(),
            event_turn: Mutex::default(),
        }));
        (kubelet.clone(), Task::spawn(self.clone().run(Running(kubelet))))
    }

    async fn run(self, running: Running) {
        let State { node, clients, pods, .. } = &*running.0.0;
        if !self.has_signer {
            return error!(
                "node {node} asks for a kubelet's traffic, which this cluster was not started for: give a node group `traffic: kubelet`"
            );
        }
        let connect = async || {
            let _slot = self.slots.acquire().await;
            let identity =
                self.identity.with_certificate(&certificate::obtain(&self.api, node).await?);
            let (heartbeat, limit) = (identity.connect_multiplexed()?, rate_limit());
            let general = heartbeat.limited(limit.clone());
            let cache = Cache::new(identity, &general, limit);
            Ok(Clients { general, events: heartbeat.limited(rate_limit()), heartbeat, cache })
        };
        // Boxed, so that a running kubelet has no room for its start.
        let connected =
            Box::pin(self.stats.set_up(format!("a certificate for {node}"), connect)).await;
        let clients = clients.get_or_init(|| connected);
        let standing =
            Standing { node, api: &clients.general, stats: &self.stats, open: AtomicUsize::new(0) };
        let unread = [
            format!("/api/v1/nodes?fieldSelector=metadata.name%3D{node}"),
            self.services.to_owned(),
            "/apis/storage.k8s.io/v1/csidrivers".to_owned(),
            "/apis/node.k8s.io/v1/runtimeclasses".to_owned(),
        ];
        let own_pods = standing.watch(
            format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}"),
            |change: Change<Pod>| pods.send_modify(|pods| mounts::follow(pods, change, clients)),
        );
        let others = join_all(unread.map(|path| standing.watch(path, drop::<Change<Unread>>)));
        futures::future::join(own_pods, others).await;
    }
}

/// Ends the watches and tokens of the pods with the kubelet, whoever still has a handle on it.
struct Running(Kubelet);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.0.pods.send_replace(HashMap::new());
    }
}

/// The watches that a kubelet always has.
struct Standing<'a> {
    node: &'a str,
    api: &'a Api,
    stats: &'a Stats,
    open: AtomicUsize,
}

impl Standing<'_> {
    async fn watch<T: Object + DeserializeOwned>(
        &self,
        path: String,
        mut listen: impl FnMut(Change<T>),
    ) -> ! {
        let mut is_new = true;
        let follow = |change| match change {
            Change::Broke(error) => {
                let problem = format!(
                    "node {}: the watch of {}: {error}",
                    self.node,
                    path.split('?').next().unwrap_or_default()
                );
                warn!("{problem}");
                self.stats.note_obstacle(problem);
            }
            Change::Watching => {
                if std::mem::take(&mut is_new)
                    && self.open.fetch_add(1, Ordering::Relaxed) + 1 == STANDING_WATCHES
                {
                    self.stats.count_set_up();
                }
            }
            change => listen(change),
        };
        self.api.reflect(&path, follow).await
    }
}

impl Kubelet {
    /// `None` until it has its certificate.
    pub(super) fn clients(&self) -> Option<&Clients> {
        self.0.clients.get()
    }

    /// Waits until the node's own watch has shown the pod, and its deletion if it `is_deleting`.
    pub(super) async fn sees(&self, uid: &str, is_deleting: bool) -> Option<&Clients> {
        let mut pods = self.0.pods.subscribe();
        let seen =
            pods.wait_for(|all| all.get(uid).is_some_and(|it| it.is_deleting || !is_deleting));
        let admitted_at = timeout(PATIENCE, seen).await.ok()?.ok()?[uid].admitted_at;
        if admitted_at > tokio::time::Instant::now() {
            sleep_until(admitted_at).await;
        }
        self.clients()
    }

    /// A kubelet writes one status at a time.
    pub(super) async fn status_turn(&self) -> impl Sized {
        self.0.status_turn.lock().await
    }

    /// And one Event.
    pub(super) async fn event_turn(&self) -> impl Sized {
        self.0.event_turn.lock().await
    }

    /// Waits until the pod has its tokens, or says why it lacks them.
    pub(super) async fn tokens_of(&self, uid: &str) -> Result<(), String> {
        let tokens = self.0.pods.borrow().get(uid).map(|it| it.tokens.clone());
        let Some(mut tokens) = tokens else { return Ok(()) };
        let _ = timeout(PATIENCE, tokens.wait_for(Result::is_ok)).await.map(drop);
        tokens.borrow().clone()
    }

    /// The keys of a Secret or a ConfigMap as its watch shows them, or `None` if there is no such object.
    pub(super) async fn keys_of(
        &self,
        source: Source,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<Keys>>, String> {
        let cached = self
            .clients()
            .ok_or("the node has no certificate yet")?
            .cache
            .hold(source, namespace, name);
        let mut state = cached.state.clone();
        let _ = timeout(PATIENCE, state.wait_for(Result::is_ok)).await.map(drop);
        state.borrow().clone()
    }
}

impl PartialEq for Kubelet {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Kubelet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the kubelet of {}", self.0.node)
    }
}
