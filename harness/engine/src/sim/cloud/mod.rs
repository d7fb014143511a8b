//! The fake cloud: groups of nodes that can be resized, by steps or by a cluster autoscaler.

pub(crate) mod grpc;
mod instance_group;
#[cfg(test)]
mod replay;
mod service;
pub(crate) mod wire;

use std::{
    collections::HashSet,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{StreamExt, stream};
use grpc::{Access, Code, Refusal};
use instance_group::{InstanceGroup, State};
use kubegale_model::{
    base::Fault,
    history::{CloudAnswer, Event},
    scenario::{Resize, Scenario, Trouble},
};
use service::Provider;
use tokio::time::sleep;
use tracing::{Dispatch, error, info, warn};

use crate::{
    client::{
        Api, ApiError, Call, Identity,
        names::{KWOK_NODE, NODE_GROUP},
        objects::{List, Node},
        selector,
    },
    error::{Context, Error, Result},
    os::{health::Health, pki::Authority, tls, worker::Worker},
    sim::{Sink, kubelet::Blueprint},
};

const TICK: Duration = Duration::from_millis(25);
const AT_ONCE: usize = 16;
const NODES: &str = "/api/v1/nodes";

pub(crate) struct Settings<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) identity: Identity,
    pub(crate) blueprint: Blueprint,
    pub(crate) faults: Vec<Fault>,
    pub(crate) recorder: Option<Sink>,
}

struct Shared {
    provider: Mutex<Provider>,
    /// Held while Nodes are listed, made or deleted, so that no list is out of date when it is read.
    cluster: tokio::sync::Mutex<()>,
    recorder: Option<Sink>,
}

impl Shared {
    fn provider(&self) -> MutexGuard<'_, Provider> {
        self.provider.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, answers: impl IntoIterator<Item = CloudAnswer>) {
        if let Some(recorder) = &self.recorder {
            answers
                .into_iter()
                .for_each(|answer| _ = recorder.record(Event::CloudAnswered(answer)));
        }
    }

    async fn recount(&self, api: &Api, is_restart: bool) -> Result<(), ApiError> {
        let _turn = self.cluster.lock().await;
        let nodes: List<Node> =
            api.fetch(&Call::get(selector::narrowed(NODES, NODE_GROUP, ""))).await?;
        let mut provider = self.provider();
        if is_restart {
            provider.restart();
        }
        for pool in &mut provider.groups {
            let members = nodes
                .items
                .iter()
                .map(|node| &node.metadata)
                .filter(|it| it.labels.get(NODE_GROUP) == Some(&pool.name));
            pool.recount(&Vec::from_iter(members.map(|it| it.name.as_str())));
        }
        Ok(())
    }

    /// Makes and deletes the Nodes whose time has come. Returns whether every call succeeded.
    async fn carry_out(&self, api: &Api) -> bool {
        let (_turn, now, mut calls) = (self.cluster.lock().await, Instant::now(), Vec::new());
        {
            let provider = self.provider();
            for (index, InstanceGroup { name: group, spec, instances, .. }) in
                provider.groups.iter().enumerate()
            {
                calls.extend(instances.iter().filter_map(|(name, state)| match *state {
                    State::Booting(at) if at <= now => Some((
                        index,
                        name.clone(),
                        true,
                        Call::create(NODES, &provider.blueprint.node(name, group, spec)),
                    )),
                    State::Stopping(at) if at <= now => Some((
                        index,
                        name.clone(),
                        false,
                        Call::delete(format!("{NODES}/{name}"), None),
                    )),
                    _ => None,
                }));
            }
        }
        let sends =
            Vec::from_iter(calls.into_iter().map(|(index, name, was_made, call)| async move {
                match api.send(&call.clone().unread()).await {
                    Err(error) if error.will_pass() => {
                        warn!("{call}: {error}")
                    }
                    Err(error) if !matches!(error.code(), Some(404 | 409)) => {
                        error!("{call}: {error}")
                    }
                    _ => {
                        self.provider().groups[index].carried_out(&name, was_made);
                        return true;
                    }
                }
                false
            }));
        !stream::iter(sends).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await.contains(&false)
    }
}

struct Server {
    shared: Arc<Shared>,
    api: Api,
    logged: Mutex<HashSet<String>>,
}

impl grpc::Service for Server {
    async fn answer(&self, method: &str, request: &[u8]) -> Result<Vec<u8>, Refusal> {
        // Most calls come again in each of the autoscaler's loops, and are logged only once.
        let line = format!("{method} {}", BASE64_STANDARD.encode(request));
        let is_new =
            self.logged.lock().unwrap_or_else(PoisonError::into_inner).insert(line.clone());
        if is_new || method.ends_with("creaseSize") {
            info!("cloud call: {line}");
        }
        let slowness = self.shared.provider().slowness(method, request);
        if let Some(time) = slowness {
            sleep(time).await;
        }
        if method == "Refresh" {
            self.shared
                .recount(&self.api, false)
                .await
                .map_err(|error| (Code::Unavailable, error.to_string()))?;
        }
        let answer = {
            let mut provider = self.shared.provider();
            let answer = provider.answer(method, request, Instant::now());
            self.shared.record(provider.said.drain(..));
            answer
        };
        if method == "Cleanup" && !self.shared.carry_out(&self.api).await {
            return Err((Code::Unavailable, "some nodes could not be deleted yet".into()));
        }
        answer
    }
}

pub(crate) struct Cloud {
    shared: Arc<Shared>,
    pub(crate) access: Access,
    _worker: Worker,
}

impl Cloud {
    /// Call it once the groups' first nodes are registered.
    pub(crate) async fn start(
        settings: Settings<'_>,
        admin: &Api,
        health: &Health,
        log: Dispatch,
    ) -> Result<Self> {
        let Settings { scenario, identity, mut blueprint, faults, recorder } = settings;
        // So that the daemon adopts them.
        blueprint.mark("annotations", KWOK_NODE, "fake");
        let provider = Provider::new(scenario.cloud_groups(), blueprint, faults).into();
        let shared = Arc::new(Shared { provider, cluster: ().into(), recorder });
        shared.recount(admin, false).await.could_not("count the cloud's nodes")?;

        let issuer = Authority::new("kubegale-cloud-ca")?;
        let (authority, credential) =
            (issuer.certificate(), issuer.issue("autoscaler", None, &[])?);
        let tls = tls::acceptor(
            &issuer.issue("cloud", None, &["127.0.0.1"])?,
            &authority,
            grpc::PROTOCOL,
        )?;
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).could_not("listen on loopback")?;
        let address = listener
            .set_nonblocking(true)
            .and_then(|()| listener.local_addr())
            .could_not("listen on loopback")?;
        let state = Arc::clone(&shared);
        let worker = Worker::spawn("fake cloud", health, log, move || async move {
            let listener = tokio::net::TcpListener::from_std(listener).could_not("listen")?;
            let server = Arc::new(Server {
                shared: state,
                api: identity.connect()?,
                logged: Mutex::default(),
            });
            tokio::select! {
                result = grpc::serve(listener, tls, Arc::clone(&server)) => result,
                never = keep_up(&server) => never,
            }
        })?;
        Ok(Self { shared, access: Access { address, authority, credential }, _worker: worker })
    }

    pub(crate) async fn restart(&self, admin: &Api) -> Result<()> {
        self.shared.recount(admin, true).await.could_not("count the cloud's nodes")
    }

    /// Counts first, since steps and users can remove nodes too.
    async fn change<T>(
        &self,
        admin: &Api,
        group: &str,
        change: impl FnOnce(&mut InstanceGroup) -> Result<T>,
    ) -> Result<T> {
        self.shared.recount(admin, false).await.could_not("count the cloud's nodes")?;
        let mut provider = self.shared.provider();
        let pool = provider.groups.iter_mut().find(|it| it.name == group);
        change(pool.ok_or_else(|| Error::bad_input(format!("the cloud has no group {group}")))?)
    }

    pub(crate) async fn resize(
        &self,
        admin: &Api,
        Resize { group, to, .. }: &Resize,
    ) -> Result<()> {
        self.change(admin, group, |pool| {
            let (instances, refusal) = pool.resize(*to as usize, Instant::now());
            self.shared.record([CloudAnswer::Increased {
                group: group.clone(),
                instances,
                refusal: refusal.map(|it| it.1),
            }]);
            Ok(())
        })
        .await
    }

    /// Returns the nodes that it reclaims.
    pub(crate) async fn set_trouble(&self, admin: &Api, trouble: &Trouble) -> Result<Vec<String>> {
        self.change(admin, &trouble.group, |pool| {
            let (running, count) =
                (pool.names(|state| state == State::Running), trouble.reclaim.unwrap_or(0));
            let reclaimed = running.get(..count as usize).ok_or_else(|| {
                Error::bad_input(format!(
                    "{count} nodes of {} cannot be reclaimed: it has {}",
                    pool.name,
                    running.len()
                ))
            })?;
            pool.trouble.clone_from(trouble);
            pool.stop(reclaimed, Instant::now());
            Ok(reclaimed.to_vec())
        })
        .await
    }
}

async fn keep_up(Server { shared, api, .. }: &Server) -> ! {
    loop {
        let pause = if shared.carry_out(api).await { TICK } else { Duration::from_secs(1) };
        sleep(pause).await;
    }
}
