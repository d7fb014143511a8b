//! The resource, custom and external metrics APIs, each served behind a real APIService.

mod demand;
mod named;
mod resources;
mod routes;

mod usage;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use kubegale_model::{
    base::{Fault, unknown_name},
    scenario::{Levels, Load, Series},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use tracing::{Dispatch, info};
use usage::Usage;

use crate::{
    backend::RouteToUs,
    client::{Api, Call, Change, Identity, names::SYSTEM_NAMESPACE},
    error::{Context, Error, Result},
    os::{health::Health, pki::Authority, wait::eventually, worker::Worker},
    sim::Sink,
};

const SERVICE: &str = "metrics-api";
/// How often the samples of a workload with a lag are put by.
const SNAPSHOT_PERIOD: Duration = Duration::from_millis(250);

pub(crate) struct Settings {
    pub(crate) identity: Identity,
    pub(crate) route: RouteToUs,
    pub(crate) faults: Vec<Fault>,
    pub(crate) seed: u64,
    /// Whether to watch pods from the start, as a load needs. If not, the first read begins that.
    pub(crate) is_eager: bool,
    pub(crate) recorder: Option<Sink>,
}

struct Shared {
    usage: Mutex<Usage>,
    /// What discovery lists.
    offered: Mutex<BTreeSet<Series>>,
    is_wanted: watch::Sender<bool>,
    /// Whether the pods, and the nodes, have been listed.
    listed: watch::Sender<[bool; 2]>,
    recorder: Option<Sink>,
}

impl Shared {
    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn offered(&self) -> MutexGuard<'_, BTreeSet<Series>> {
        self.offered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A watch of all pods costs as much as the run's own, so it waits until samples are wanted.
    async fn follow(&self, api: &Api) -> ! {
        let _ = self.is_wanted.subscribe().wait_for(|&it| it).await;
        let note = |index: usize| {
            self.listed.send_if_modified(|it| !std::mem::replace(&mut it[index], true))
        };
        let pods = api.watch("/api/v1/pods", |at, change| {
            let is_list = matches!(change, Change::Listed(_));
            self.usage().follow_pods(change, at);
            if is_list {
                note(0);
            }
        });
        let nodes = api.watch("/api/v1/nodes", |_, change| {
            let is_list = matches!(change, Change::Listed(_));
            self.usage().follow_nodes(change);
            if is_list {
                note(1);
            }
        });
        tokio::select! {
            never = pods => never,
            never = nodes => never,
            never = self.keep_snapshots() => never,
        }
    }

    /// Returns once there are samples to serve.
    async fn wake(&self) {
        self.is_wanted.send_replace(true);
        let _ = self.listed.subscribe().wait_for(|it| *it == [true; 2]).await;
    }

    async fn keep_snapshots(&self) -> ! {
        loop {
            tokio::time::sleep(SNAPSHOT_PERIOD).await;
            self.usage().remember(Instant::now());
        }
    }
}

pub(crate) struct MetricsApi {
    shared: Arc<Shared>,
    /// The part of an APIService's spec that leads to us.
    directions: Value,
    _worker: Worker,
}

impl MetricsApi {
    /// Returns once a request has come through the API server.
    pub(crate) async fn start(
        settings: Settings,
        admin: &Api,
        health: &Health,
        log: Dispatch,
    ) -> Result<Self> {
        let Settings { identity, route, faults, seed, is_eager, recorder } = settings;
        let authority = Authority::new("kubegale-metrics-ca")?;
        let credential =
            authority.issue(SERVICE, None, &[&format!("{SERVICE}.{SYSTEM_NAMESPACE}.svc")])?;
        let tls =
            crate::os::tls::acceptor(&credential, &proxy_authority(admin).await?, "http/1.1")?;
        // Listening comes first, since the API server logs an error for each failed probe.
        let listening = format!("listen on {}", route.listen_on);
        let listener = std::net::TcpListener::bind((route.listen_on, 0)).could_not(&listening)?;
        let address = listener.local_addr().could_not(&listening)?;

        let shared = Arc::new(Shared {
            usage: Mutex::new(Usage::new(faults, seed)),
            offered: Mutex::default(),
            is_wanted: watch::Sender::new(is_eager),
            listed: watch::Sender::default(),
            recorder,
        });
        let state = Arc::clone(&shared);
        let worker = Worker::spawn("metrics API", health, log, move || async move {
            info!(%address, "serving the metrics API");
            let api = identity.connect()?;
            tokio::select! {
                result = crate::os::tls::serve_https(listener, tls, routes::router(Arc::clone(&state))) => result,
                never = state.follow(&api) => never,
            }
        })?;

        // Endpoints cannot hold a loopback address, but an ExternalName can.
        let service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": SERVICE, "namespace": SYSTEM_NAMESPACE},
            "spec": {"type": "ExternalName", "externalName": route.host},
        });
        admin.apply(&service).await?;
        let directions = json!({
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "caBundle": BASE64_STANDARD.encode(authority.certificate()),
            "service": {"name": SERVICE, "namespace": SYSTEM_NAMESPACE, "port": address.port()},
        });
        let this = Self { shared, directions, _worker: worker };
        this.register(admin, resources::VERSION).await.map(|()| this)
    }

    async fn register(&self, admin: &Api, api_version: &str) -> Result<()> {
        let (group, version) = api_version.split_once('/').unwrap_or_default();
        let mut api_service =
            json!({"metadata": {"name": format!("{version}.{group}")}, "spec": self.directions});
        (api_service["spec"]["group"], api_service["spec"]["version"]) =
            (json!(group), json!(version));
        // A create, since old releases panic at a server-side apply of this kind.
        admin
            .must::<Value>(Call::create(
                "/apis/apiregistration.k8s.io/v1/apiservices",
                &api_service,
            ))
            .await?;
        let (trial, what) = (
            Call::get(format!("/apis/{api_version}")),
            format!("the API server to reach our {group}"),
        );
        eventually(&what, || admin.send(&trial)).await.map(drop)
    }

    /// Registers the APIs that `series` need and that are not there yet. Clients log an error
    /// about an API that lists nothing, so none is registered before it has a metric.
    pub(crate) async fn offer(
        &self,
        admin: &Api,
        series: impl IntoIterator<Item = Series>,
    ) -> Result<()> {
        let apis = || {
            BTreeSet::from_iter(
                self.shared.offered().iter().filter_map(|it| Some(named::place_of(it)?.0)),
            )
        };
        let before = apis();
        self.shared.offered().extend(series);
        futures::future::try_join_all(
            apis().difference(&before).map(|api| self.register(admin, api)),
        )
        .await
        .map(drop)
    }

    /// Takes all of `load` but its amounts, and returns the amounts so far.
    pub(crate) fn begin(&self, load: &Load) -> Result<Levels> {
        let mut usage = self.shared.usage();
        match load.container.as_ref().zip(usage.containers(&load.workload)) {
            Some((name, known)) if !known.contains(name) => Err(Error::bad_input(format!(
                "{}: {}",
                load.workload,
                unknown_name("container", name, known.iter().map(String::as_str))
            ))),
            _ => Ok(usage.begin(load, Instant::now())),
        }
    }

    pub(crate) fn set_levels(&self, workload: &str, levels: Levels) {
        self.shared.usage().set_levels(workload, levels);
    }
}

/// The authority of the certificate that the API server shows when it proxies a request.
async fn proxy_authority(api: &Api) -> Result<String> {
    #[derive(Deserialize)]
    struct ConfigMap {
        data: BTreeMap<String, String>,
    }

    let call =
        Call::get("/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication");
    let mut map: ConfigMap =
        eventually("the API server's proxy settings", || api.fetch(&call)).await?;
    let authority = map.data.remove("requestheader-client-ca-file");
    authority
        .ok_or_else(|| Error::environment("the API server is not set up to proxy to other APIs"))
}
