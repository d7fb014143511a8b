//! The daemon alone, against any cluster. This is `kubegale node`, and no stable API.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use ipnet::Ipv4Net;
use kubegale_model::{
    base::Profile,
    scenario::{Behaviour, NodeGroup, NodeTraffic},
};
use serde::{Deserialize, de::IgnoredAny};
use tokio::{net::TcpListener, time::timeout};
use tracing::{info, instrument::WithSubscriber, warn};

use super::{
    Blueprint, Choice, Heartbeat, POD_NETWORK, Settings, Shard, endpoints, nodes, serve,
    stats::Stats,
};
use crate::{
    client::{Call, Identity, selector},
    error::{Context, Error, Result},
};

/// kwok's, so that its probes and scrape settings carry over.
const DEFAULT_PORT: u16 = 10247;
/// How long the first call, and the clean-up at the end, may take.
const PATIENCE: Duration = Duration::from_secs(10);

#[doc(hidden)]
#[derive(Debug)]
pub struct Daemon {
    /// `None` inside a pod, for its ServiceAccount.
    pub kubeconfig: Option<PathBuf>,
    pub shard: Shard,
    pub context: Option<String>,
    /// The name and the nodes of the group to register.
    pub own: Option<(String, NodeGroup)>,
    pub all_nodes: bool,
    pub single_node: Option<String>,
    pub label_selector: Option<String>,
    pub annotation_selector: Option<String>,
    pub behaviour: Behaviour,
    pub traffic: NodeTraffic,
    pub pod_network: Option<Ipv4Net>,
    pub server_address: Option<SocketAddr>,
    pub seed: Option<u64>,
    pub lease_duration: Option<Duration>,
}

impl Daemon {
    /// Logs to standard error, and runs until `stop` resolves.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let log =
            tracing_subscriber::fmt().with_target(false).with_writer(std::io::stderr).finish();
        self.run_logged(stop).with_subscriber(log).await
    }

    async fn run_logged(self, stop: impl Future<Output = ()>) -> Result<()> {
        let mut stop = std::pin::pin!(stop);
        let (listener, settings) = tokio::select! {
            prepared = async { Ok::<_, Error>((self.listen().await?, self.settings().await?)) } => prepared?,
            () = &mut stop => return Ok(()),
        };
        let address = listener.local_addr().could_not("listen")?;
        info!("seed {}; health and metrics at http://{address}", settings.seed);
        let stats = Arc::<Stats>::default();
        let hint = async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            if stats.is_ready() && stats.nodes.get() == 0 {
                warn!("no node to tend yet: create one that is chosen, or pass --nodes N");
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            failure = serve(&settings, &stats, tokio::sync::mpsc::unbounded_channel().1, || ()) => match failure? {},
            failure = endpoints::serve(listener, Arc::clone(&stats)) => match failure? {},
            () = hint => {}
            () = stop => {}
        }
        match timeout(PATIENCE, nodes::release(&settings.identity.connect()?, &settings)).await {
            Ok(Ok(())) => info!("stopped; the nodes and their pods stay"),
            Ok(Err(error)) => warn!("stopped, but {error}"),
            Err(_) => warn!("stopped before every node was released"),
        }
        Ok(())
    }

    async fn listen(&self) -> Result<TcpListener> {
        if let Some(address) = self.server_address {
            return TcpListener::bind(address).await.could_not(format!("listen on {address}"));
        }
        let ports = [DEFAULT_PORT, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        TcpListener::bind(&ports[..]).await.could_not("listen on loopback")
    }

    fn choice(&self) -> Result<Choice> {
        let parse = |flag: &str, text: &Option<String>| {
            selector::parse(text.as_deref().unwrap_or_default()).map_err(|problem| {
                Error::bad_input(format!("--manage-nodes-with-{flag}-selector: {problem}"))
            })
        };
        let (labels, annotations) = (
            parse("label", &self.label_selector)?,
            parse("annotation", &self.annotation_selector)?,
        );
        // As in kwok, an empty value counts as no flag.
        let name = self.single_node.clone().filter(|name| !name.is_empty());
        let is_narrowed = name.is_some() || !labels.selects_all() || !annotations.selects_all();
        match (self.all_nodes, is_narrowed) {
            (true, true) => Err(Error::bad_input(
                "--manage-all-nodes does not go with the other --manage flags",
            )),
            (false, false) => Ok(Choice::Fake),
            _ => Ok(Choice::Matching { name, labels, annotations }),
        }
    }

    async fn settings(&self) -> Result<Settings> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            git_version: String,
        }

        let choice = self.choice()?;
        let network = self.pod_network.unwrap_or(POD_NETWORK);
        let pod_network = self.shard.part_of(network).ok_or_else(|| {
            Error::bad_input(format!("--cidr {network} is too small for so many shards"))
        })?;
        let (flag, identity) = match &self.kubeconfig {
            Some(file) => {
                ("--kubeconfig", Identity::from_kubeconfig(file, self.context.clone()).await)
            }
            None => ("--in-cluster", Identity::of_this_pod()),
        };
        let (api, identity) = identity
            .map(|identity| identity.as_guest())
            .and_then(|identity| Ok((identity.connect()?, identity)))
            .map_err(|error| Error::bad_input(format!("{flag}: {error}")))?;
        // A server that is out of reach, or rights that are missing, end it now and not in a loop.
        let first_calls = async {
            for resource in ["nodes", "pods"] {
                api.must::<IgnoredAny>(Call::get(format!("/api/v1/{resource}?limit=1"))).await?;
            }
            api.must::<Version>(Call::get("/version")).await
        };
        let version = timeout(PATIENCE, first_calls).await.could_not("reach the API server")??;
        Ok(Settings {
            replaced: Default::default(),
            lease_identity: identity.clone(),
            fewest_pods: 1,
            identity,
            groups: BTreeMap::from_iter(self.own.clone()),
            blueprint: Blueprint::new(true, &version.git_version),
            choice,
            behaviour: self.behaviour.clone(),
            traffic: self.traffic,
            has_signer: true,
            pod_network,
            heartbeat: self
                .lease_duration
                .map_or(Heartbeat::of(Profile::Stock), Heartbeat::like_a_kubelet),
            shard: self.shard,
            only_registers: false,
            faults: Vec::new(),
            fault_one_in: None,
            seed: self.seed.unwrap_or_else(|| fastrand::u32(..).into()),
        })
    }
}
