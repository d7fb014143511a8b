//! The API endpoint of the programs that have no `serviceAccount`, on an existing cluster.
//!
//! It forwards the requests that `policy` allows with the user's credentials, which the programs
//! never get. RBAC could not take its place: it cannot grant "all but Secrets" or keep pods off real
//! nodes, its bindings vanish from a terminating namespace before the finalizers do, and without the
//! audit log its denials are invisible.

mod admission;
mod handler;
mod policy;

use std::{
    collections::{HashMap, HashSet},
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use handler::Handler;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kubegale_model::history::Event;
use serde_json::{Value, json};
use tracing::Dispatch;

use super::ControlPlane;
use crate::{
    client::Identity,
    error::{Context, Result},
    os::{health::Health, pki::Authority, tls, worker::Worker},
};

const HOST: Ipv4Addr = Ipv4Addr::LOCALHOST;
/// One denial decides the verdict, so a program that retries without end need not grow the history.
const MAX_RECORDED_DENIALS: usize = 100;

#[derive(Default)]
struct State {
    /// The name of each program, by its bearer token.
    clients: HashMap<String, String>,
    /// The client and the request line of each recorded denial.
    denials: HashSet<(String, String)>,
    is_cleaning_up: bool,
}

struct Shared {
    state: Mutex<State>,
    record_event: Box<dyn Fn(Event) + Send + Sync>,
}

impl Shared {
    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record_denial(&self, client: &str, request: &str, reason: &str) {
        let (client, request, mut state) =
            (client.to_owned(), request.to_owned(), self.lock_state());
        if state.denials.len() < MAX_RECORDED_DENIALS
            && state.denials.insert((client.clone(), request.clone()))
        {
            (self.record_event)(Event::RequestDenied { client, request, reason: reason.into() });
        }
    }
}

pub(crate) struct Gateway {
    port: u16,
    /// In PEM.
    authority: String,
    shared: Arc<Shared>,
    _worker: Worker,
}

impl Gateway {
    fn start(admin: Identity, run: String, shared: Arc<Shared>, health: &Health) -> Result<Self> {
        const ACTION: &str = "listen on loopback for the API gateway";
        let authority = Authority::new("kubegale-gateway-ca")?;
        let credential = authority.issue("kubegale-gateway", None, &[&HOST.to_string()])?;
        let acceptor = tls::open_acceptor(&credential)?;
        let listener = TcpListener::bind((HOST, 0)).could_not(ACTION)?;
        listener.set_nonblocking(true).could_not(ACTION)?;
        let (port, handler_state) =
            (listener.local_addr().could_not(ACTION)?.port(), Arc::clone(&shared));
        let worker = Worker::spawn("API gateway", health, Dispatch::none(), move || async move {
            let handler = Arc::new(Handler::new(&admin, run, handler_state)?);
            let listener = tokio::net::TcpListener::from_std(listener).could_not(ACTION)?;
            tls::serve(listener, acceptor, move |stream| {
                let service = service_fn(move |request| Arc::clone(&handler).handle(request));
                http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service)
                    .with_upgrades()
            })
            .await
        })?;
        Ok(Self { port, authority: authority.certificate(), shared, _worker: worker })
    }

    /// Accepts `token` as that of the program `client`. Returns the `cluster` of its kubeconfig.
    pub(crate) fn register_client(&self, client: &str, token: &str) -> Value {
        self.shared.lock_state().clients.insert(token.to_owned(), client.to_owned());
        json!({
            "server": format!("https://{HOST}:{}", self.port),
            "certificate-authority-data": BASE64_STANDARD.encode(&self.authority),
        })
    }

    /// From now on, no program can create a cluster-scoped object that the cleanup would miss.
    pub(super) fn begin_cleanup(&self) {
        self.shared.lock_state().is_cleaning_up = true;
    }
}

impl ControlPlane {
    /// `None` if the cluster is the run's own. `record_event` receives each distinct denial.
    pub(crate) async fn get_or_start_gateway(
        &self,
        record_event: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Option<&Gateway>> {
        let Some(run) = self.connection.tenancy.guest_run() else { return Ok(None) };
        let start = async || {
            let shared = Shared { state: Mutex::default(), record_event: Box::new(record_event) };
            let admin = self.admin.counted_as("gateway");
            Gateway::start(admin, run.to_owned(), shared.into(), &self.health)
        };
        self.gateway.get_or_try_init(start).await.map(Some)
    }
}
