//! Registers the daemon's own nodes, and follows all nodes to tend the chosen ones.

mod blueprint;
mod choice;
mod devices;
mod heartbeat;
mod object;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

pub(crate) use blueprint::Blueprint;
pub(crate) use choice::Choice;
pub use choice::Shard;
use choice::{Chooser, has_real_kubelet};
use futures::{StreamExt, TryStreamExt, stream, stream::FuturesUnordered};
use heartbeat::Heartbeats;
use kubegale_model::scenario::Nodes;
pub(super) use object::Host;
pub(crate) use object::{Failure, Node};
use serde_json::json;
use tokio::sync::{Semaphore, mpsc, watch};
use tracing::{error, info, warn};

use super::{
    CONCURRENCY, Settings,
    stats::Stats,
    task::Task,
    traffic::{Kubelet, Starter},
};
use crate::{
    client::{
        Api, Call, Change,
        names::{DAEMON, DEVICES, FAKE},
        objects::List,
    },
    error::{Context, Error, Result},
    os::wait::eventually,
};

const NODES: &str = "/api/v1/nodes";

/// A node that an earlier daemon registered is kept, and takes the new capacity.
pub(super) async fn register(api: &Api, settings: &Settings) -> Result<()> {
    let register = async |name: String| {
        let (group, _) = name.rsplit_once('-').unwrap_or_default();
        let manifest = settings.blueprint.node(&name, group, &settings.groups[group]);
        let call = Call::create(NODES, &manifest).unread();
        // An API server with little room turns a burst of registrations away.
        let admitted = async || match api.send(&call).await {
            Err(error) if error.code() == Some(429) => Err(error),
            answer => Ok(answer),
        };
        match eventually(&format!("room to register {name}"), admitted).await? {
            Err(error) if error.code() == Some(409) => {
                let node: Node = api.must(Call::get(format!("{NODES}/{name}"))).await?;
                match node.metadata.labels.contains_key(FAKE) && !has_real_kubelet(&node) {
                    true => {
                        let capacity = &manifest["status"]["capacity"];
                        let patch =
                            json!({"status": {"capacity": capacity, "allocatable": capacity}});
                        api.send(&Call::patch(format!("{NODES}/{name}/status"), &patch))
                            .await
                            .map(drop)
                            .could_not(format!("resize the node {name}"))
                    }
                    false => Err(Error::bad_input(format!(
                        "there is a node called {name}, and it is not kubegale's"
                    ))),
                }
            }
            answer => answer.map(drop).could_not(format!("register the node {name}")),
        }
    };
    let nodes = stream::iter(Nodes::all().among(&settings.groups));
    nodes.map(register).buffer_unordered(CONCURRENCY).try_collect().await
}

/// Takes this daemon's mark off its nodes, so that an earlier one that still runs has them back.
pub(super) async fn release(api: &Api, settings: &Settings) -> Result<()> {
    let mut nodes = api.must::<List<Node>>(Call::get(NODES)).await?.items;
    nodes.retain(|node| {
        node.annotation(DAEMON) == Some(&settings.blueprint.claim) && !has_real_kubelet(node)
    });
    let patch = json!({"metadata": {"annotations": {DAEMON: null}}});
    let release = async |node: Node| {
        let call = Call::patch(format!("{NODES}/{}/status", node.metadata.name), &patch).unread();
        api.send(&call).await.map(drop).could_not(call)
    };
    stream::iter(nodes).map(release).buffer_unordered(CONCURRENCY).try_collect().await
}

pub(super) async fn run(
    api: &Api,
    lease_api: &Api,
    settings: &Settings,
    hosts: mpsc::UnboundedSender<(String, Option<Host>)>,
    stats: &Arc<Stats>,
) -> ! {
    let own = Nodes::all().among(&settings.groups).into_iter().collect();
    let (taken_on, mut newcomers) = mpsc::unbounded_channel();
    let mut fleet = Fleet {
        chooser: Chooser {
            choice: &settings.choice,
            own,
            claim: &settings.blueprint.claim,
            shard: settings.shard,
        },
        settings,
        api,
        stats,
        kubelets: Starter::new(settings, api, stats),
        device_slots: Semaphore::new(CONCURRENCY).into(),
        tended: HashMap::new(),
        refused: HashSet::new(),
        hosts,
        taken_on,
    };
    let watch = api.watch(NODES, |_, change| {
        stats.follow_watch("nodes", &change);
        fleet.apply(change);
        stats.nodes.set(fleet.tended.len() as i64);
    });
    let heartbeats = Heartbeats::new(api, lease_api, settings, stats);
    let work = async {
        let mut at_work = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(node) = newcomers.recv() => at_work.push(heartbeats.tend(node)),
                Some(()) = at_work.next() => {}
            }
        }
    };
    tokio::select! {
        never = watch => never,
        never = work => never,
    }
}

struct Tended {
    /// The line to its heartbeat.
    updates: watch::Sender<Arc<Node>>,
    /// What the pods were last told of it.
    told: Option<Host>,
    kubelet: Option<(Kubelet, Task)>,
    devices: Option<Task>,
}

struct Fleet<'a> {
    chooser: Chooser<'a>,
    settings: &'a Settings,
    api: &'a Api,
    stats: &'a Arc<Stats>,
    kubelets: Starter,
    device_slots: Arc<Semaphore>,
    tended: HashMap<String, Tended>,
    /// The real nodes that the choice covers. Each gets one warning.
    refused: HashSet<String>,
    hosts: mpsc::UnboundedSender<(String, Option<Host>)>,
    taken_on: mpsc::UnboundedSender<watch::Receiver<Arc<Node>>>,
}

impl Fleet<'_> {
    fn apply(&mut self, change: Change<Node>) {
        match change {
            Change::Listed(nodes) => {
                let listed: HashSet<&String> =
                    nodes.iter().map(|node| &node.metadata.name).collect();
                let gone = self.tended.keys().filter(|name| !listed.contains(name)).cloned();
                Vec::from_iter(gone).iter().for_each(|name| self.let_go(name));
                nodes.into_iter().for_each(|node| self.see(node));
            }
            Change::Applied(node) => self.see(node),
            Change::Deleted(node) => self.let_go(&node.name),
            Change::Broke(_) | Change::Watching => {}
        }
    }

    fn see(&mut self, mut node: Node) {
        let name = node.metadata.name.clone();
        if self.chooser.yields(&node) && self.tended.contains_key(&name) {
            info!("node {name} has passed to a later daemon");
        }
        if !self.chooser.selects(&node) || self.chooser.yields(&node) {
            return self.let_go(&name);
        }
        if self.chooser.must_leave(&node) {
            if self.refused.insert(name.clone()) {
                warn!("node {name} has a real kubelet, and is left alone");
            }
            return self.let_go(&name);
        }
        let Tended { updates, told, kubelet, devices } =
            self.tended.entry(name.clone()).or_insert_with(|| {
                let (updates, for_tender) = watch::channel(Arc::default());
                let _ = self.taken_on.send(for_tender);
                Tended { updates, told: None, kubelet: None, devices: None }
            });
        if node.has_own_traffic(self.settings.traffic) {
            node.kubelet =
                Some(kubelet.get_or_insert_with(|| self.kubelets.start(&name)).0.clone());
        } else {
            *kubelet = None;
        }
        if devices.is_none()
            && let Some(Ok(wanted)) = node.annotation(DEVICES).map(devices::read)
        {
            let (slots, stats) = (Arc::clone(&self.device_slots), Arc::clone(self.stats));
            *devices = Some(Task::spawn(devices::publish(
                self.api.clone(),
                slots,
                stats,
                node.metadata.clone(),
                wanted,
            )));
        }
        if let Some(problem) =
            node.problem().filter(|it| Some(it) != updates.borrow().problem().as_ref())
        {
            error!("node {name}: {problem}");
        }
        // Its pods wait until the claim shows, so that the daemon before us has let them go.
        let is_claimed = node.annotation(DAEMON) == Some(self.chooser.claim);
        let host = node.host(&self.settings.behaviour).filter(|_| is_claimed);
        if host != *told {
            told.clone_from(&host);
            let _ = self.hosts.send((name, host));
        }
        updates.send_replace(Arc::new(node));
    }

    fn let_go(&mut self, name: &str) {
        if self.tended.remove(name).is_some() {
            let _ = self.hosts.send((name.to_owned(), None));
        }
    }
}
