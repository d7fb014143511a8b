//! The fake node daemon: it stands in for the kubelets of many nodes.

mod endpoints;
mod nodes;
mod pods;
pub(crate) mod server;
pub(crate) mod standalone;
mod stats;
mod task;
mod time;
mod traffic;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use ipnet::Ipv4Net;
use kubegale_model::{
    base::{Fault, Profile},
    scenario::{Behaviour, NodeGroup, NodeTraffic},
};
use nodes::Host;
pub use nodes::Shard;
pub(crate) use nodes::{Blueprint, Choice, Failure};
use pods::POD_NETWORK;
pub(crate) use pods::{Actual, SLOWNESS, pod_network_for};
use stats::Stats;
use tokio::sync::{mpsc, oneshot};
use tracing::{Dispatch, info};
#[cfg(test)]
pub(crate) use {nodes::Node, pods::Pod};

use super::watch_for_stalls;
use crate::{
    client::Identity,
    error::{Error, Result},
    os::{
        health::Health,
        wait::{BOOT_PATIENCE, when_woken},
        worker::Worker,
    },
    sim::Sink,
};

/// The most calls of each kind that the daemon has under way.
const CONCURRENCY: usize = 32;

/// How often a node renews its Lease, and for how long.
#[derive(Clone, Copy)]
pub(crate) struct Heartbeat {
    pub(crate) period: Duration,
    lease: Duration,
    /// How often it posts a status that has not changed.
    pub(crate) report_period: Duration,
}

impl Heartbeat {
    fn like_a_kubelet(lease: Duration) -> Self {
        Self { period: lease / 4, lease, report_period: Duration::from_mins(5) }
    }

    /// At a kubelet's periods, 5,000 nodes make over 500 writes a second. `large` makes a twelfth.
    pub(crate) fn of(profile: Profile) -> Self {
        match profile {
            Profile::Large => Self {
                period: Duration::from_mins(2),
                lease: Duration::from_mins(4),
                report_period: Duration::from_hours(1),
            },
            _ => Self::like_a_kubelet(Duration::from_secs(40)),
        }
    }
}

pub(crate) struct Settings {
    pub(crate) identity: Identity,
    /// Leases have a client of their own, so that no heartbeat queues behind a pod.
    pub(crate) lease_identity: Identity,
    /// The daemon's own nodes.
    pub(crate) groups: BTreeMap<String, NodeGroup>,
    pub(crate) blueprint: Blueprint,
    pub(crate) choice: Choice,
    pub(crate) shard: Shard,
    /// Whether other daemons tend its nodes.
    pub(crate) only_registers: bool,
    /// For what neither a pod nor its node says.
    pub(crate) behaviour: Behaviour,
    /// For the nodes that do not say.
    pub(crate) traffic: NodeTraffic,
    /// False if it is known that no node can get a certificate.
    pub(crate) has_signer: bool,
    pub(crate) pod_network: Ipv4Net,
    pub(crate) heartbeat: Heartbeat,
    pub(crate) faults: Vec<Fault>,
    pub(crate) fault_one_in: Option<u32>,
    /// So many pods are sure to come, and so a fault that hits one of them hits something.
    pub(crate) fewest_pods: u32,
    /// The workloads whose containers are processes.
    pub(crate) replaced: BTreeSet<String>,
    pub(crate) seed: u64,
}

/// Calls `registered` once the daemon's own nodes exist. It ends only if they cannot be made.
async fn serve(
    settings: &Settings,
    stats: &Arc<Stats>,
    containers: mpsc::UnboundedReceiver<(String, Actual)>,
    registered: impl FnOnce(),
) -> Result<!> {
    let (api, lease_api) = (settings.identity.connect()?, settings.lease_identity.connect()?);
    let (hosts, host_news) = mpsc::unbounded_channel();
    let register = async {
        nodes::register(&api, settings).await?;
        info!(
            "registered {} nodes",
            settings.groups.values().map(|group| group.count).sum::<u32>()
        );
        stats.is_registered.store(true, Ordering::Relaxed);
        registered();
        std::future::pending().await
    };
    tokio::select! {
        failure = register => failure,
        never = when_woken(nodes::run(&api, &lease_api, settings, hosts, stats)), if !settings.only_registers => Ok(never),
        never = pods::run(&api, settings, host_news, containers, stats), if !settings.only_registers => Ok(never),
    }
}

/// The daemon of a cluster that we own, on a thread of its own.
pub(crate) struct FakeNodes {
    /// Takes news of the containers that are processes, by the UID of their pod.
    pub(crate) containers: mpsc::UnboundedSender<(String, Actual)>,
    stats: Arc<Stats>,
    _worker: Worker,
}

impl FakeNodes {
    /// Returns once every node is registered. `recorder` hears only of the daemon's stalls: what
    /// it does is judged by what the API server shows.
    pub(crate) async fn start(
        settings: Settings,
        recorder: Option<Sink>,
        health: &Health,
        log: Dispatch,
    ) -> Result<Self> {
        let (registered, registration) = oneshot::channel();
        let stats = Arc::<Stats>::default();
        let (containers, news) = mpsc::unbounded_channel();
        let shared = Arc::clone(&stats);
        let worker = Worker::spawn("fake node daemon", health, log, move || async move {
            tokio::select! {
                result = serve(&settings, &shared, news, || _ = registered.send(())) => result.map(drop),
                never = watch_for_stalls(recorder.as_deref()) => never,
            }
        })?;
        match registration.await {
            Ok(()) => Ok(Self { containers, stats, _worker: worker }),
            Err(_) => Err(health.failed().await),
        }
    }

    /// Waits until the nodes of `groups` have their own watches and their ResourceSlices.
    pub(crate) async fn set_up<'g>(
        &self,
        groups: impl Iterator<Item = &'g NodeGroup>,
    ) -> Result<()> {
        let each = |it: &NodeGroup| {
            usize::from(it.has_kubelet_traffic()) + usize::from(!it.devices.is_empty())
        };
        let wanted: usize = groups.map(|it| it.count as usize * each(it)).sum();
        let mut done = self.stats.set_ups.subscribe();
        while *done.borrow_and_update() < wanted {
            if tokio::time::timeout(BOOT_PATIENCE, done.changed()).await.is_err() {
                let cause =
                    self.stats.obstacle.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
                return Err(Error::environment(format!(
                    "the fake nodes could not be set up: {cause}"
                )));
            }
        }
        Ok(())
    }

    /// Waits for the calls under way, so that any error in their answers is in the log.
    pub(crate) async fn drain(&self) {
        let mut calls = self.stats.calls_under_way.subscribe();
        let _ =
            tokio::time::timeout(Duration::from_secs(5), calls.wait_for(|&count| count == 0)).await;
    }
}
