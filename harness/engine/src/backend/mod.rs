//! Starts or enters a control plane. Nothing outside this folder asks which back end it is.

mod components;
mod existing;
mod gateway;
mod guest_limits;
mod kind;
mod kind_claim;
mod local;
mod local_files;
mod proxies;
pub(crate) mod read_path;
mod release_flags;
mod run_lease;
mod shard_logs;
mod sweep;
pub(crate) mod toolchain;
mod tuning;

use std::{
    collections::BTreeMap,
    fs,
    net::{IpAddr, Ipv4Addr},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use components::Components;
pub(crate) use existing::settle_in;
use futures::future::BoxFuture;
pub(crate) use guest_limits::drop_checks;
use kubegale_model::{
    base::{
        Backend, Profile, Version,
        names::{API_SERVER, FAKE_NODE},
        unknown_name,
    },
    history::ClusterFacts,
    plan::Effect,
    scenario::Scenario,
};
use shard_logs::ShardLogs;
pub use sweep::clean;
use toolchain::{KUBECTL, Pins, Toolchain};
pub(crate) use tuning::Changes;

use crate::{
    client::{Api, Call, Connection, Identity, Tenancy},
    error::{Context, Error, Result},
    options::Options,
    os::{health::Health, process::ProcessGroup, sandbox::Sandbox, worker::Worker},
    proxy::Proxy,
};

/// The name of the audit log among the logs.
pub(crate) const AUDIT: &str = "audit";

/// What a back end lets a run do.
#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    /// The cluster is the run's alone, so its flags can be set and its logs read.
    pub(crate) is_ours: bool,
    /// Its components are our children, so steps can end and pause them.
    pub(crate) controls_components: bool,
    /// It takes this machine's memory and inherits our limits.
    pub(crate) runs_here: bool,
}

/// A back end that has found all that it needs.
pub(crate) trait Driver: Send + Sync {
    fn capabilities() -> Capabilities
    where
        Self: Sized;

    /// Starts or enters the control plane, and puts nothing in it.
    fn start<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<ControlPlane>>;
}

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) changes: Changes<'a>,
    /// Where the logs go. By default they go with the cluster.
    pub(crate) logs: Option<&'a Path>,
    pub(crate) options: &'a Options,
}

impl Options {
    pub(crate) fn capabilities(&self) -> Capabilities {
        match self.backend {
            Backend::Existing => existing::Access::capabilities(),
            Backend::Kind => kind::Programs::capabilities(),
            _ => local::Programs::capabilities(),
        }
    }

    /// Downloads what the back end needs.
    pub(crate) async fn driver(&self) -> Result<Box<dyn Driver>> {
        let toolchain = Toolchain::new(self)?.settled().await?;
        Ok(match self.backend {
            Backend::Existing => Box::new(existing::Access::read(self).await?),
            _ if self.daemon.is_some() => {
                return Err(Error::bad_input(
                    "the daemon runs as pods only on an existing cluster",
                ));
            }
            Backend::Kind => Box::new(kind::Programs::find(&toolchain).await?),
            _ => Box::new(local::Programs::find(&toolchain).await?),
        })
    }

    /// `None` if no process of the scenario needs one.
    pub(crate) async fn sandbox_for(&self, scenario: &Scenario) -> Result<Option<Sandbox>> {
        if scenario.replaced_workloads().is_empty() {
            return Ok(None);
        }
        Toolchain::new(self)?.sandbox().await.map(Some)
    }

    pub(crate) fn profile_for(&self, scenario: &Scenario) -> Profile {
        // Whatever an existing cluster has, we have lifted no limit in it.
        let unchanged = (!self.capabilities().is_ours).then_some(Profile::Stock);
        unchanged.or(self.profile).or(scenario.profile).unwrap_or_default()
    }
}

/// Refuses a scenario that needs what the back end cannot do.
pub(crate) fn check_fit(scenario: &Scenario, options: &Options) -> Result<()> {
    let (capabilities, mut outage) = (options.capabilities(), None);
    if !capabilities.controls_components {
        kubegale_model::plan::for_each_op(scenario, |op| {
            if op.effect.as_ref().and_then(Effect::on_component).is_some() {
                outage.get_or_insert_with(|| op.label.clone());
            }
        });
    }
    if let Some(step) = outage {
        return Err(Error::bad_input(format!(
            "{} needs the local back end, where the components are kubegale's children, for `{step}`",
            scenario.name
        )));
    }
    for target in options.proxied_in(scenario) {
        if scenario.targets().all(|it| it != target) {
            return Err(Error::bad_input(unknown_name("target", target, scenario.targets())));
        }
        if !capabilities.controls_components {
            return Err(Error::bad_input(format!(
                "{} needs the local back end, for a proxy between {target} and the API server",
                scenario.name
            )));
        }
    }
    if scenario.end_state.is_some() && !capabilities.is_ours {
        return Err(Error::bad_input(format!(
            "{}: `endState` needs a cluster that is the run's alone",
            scenario.name
        )));
    }
    // Older schedulers cannot read the profile's configuration.
    let release = options.kubernetes.as_deref().and_then(Version::parse);
    release.iter().try_for_each(|it| check_release(scenario, it))?;
    let is_old = release.is_some_and(|it| it < Version::new(1, 25, 0));
    if options.profile_for(scenario) == Profile::Large && is_old {
        return Err(Error::bad_input(format!(
            "{}: the profile `large` needs Kubernetes 1.25 or later",
            scenario.name
        )));
    }
    if capabilities.is_ours { Ok(()) } else { guest_limits::check(scenario, options) }
}

/// Refuses node groups that need an API which `release` lacks.
pub(crate) fn check_release(scenario: &Scenario, release: &Version) -> Result<()> {
    for (name, group) in &scenario.nodes {
        for (key, is_used, minor) in [
            ("devices", !group.devices.is_empty(), 34),
            ("traffic: kubelet", group.has_kubelet_traffic(), 20),
        ] {
            if is_used && release.major_and_minor() < Version::new(1, minor, 0).major_and_minor() {
                return Err(Error::bad_input(format!(
                    "{}: `{key}` of the group {name} needs Kubernetes 1.{minor} or later",
                    scenario.name
                )));
            }
        }
    }
    Ok(())
}

/// What a back end has started. Dropping it ends every process and removes its files.
pub(crate) struct ControlPlane {
    pub(crate) connection: Connection,
    pub(crate) admin: Identity,
    /// The identity of the watches that measure.
    pub(crate) observer: Identity,
    pub(crate) kubeconfig: PathBuf,
    pub(crate) health: Health,
    pub(crate) facts: ClusterFacts,
    /// The components that serve their metrics and profiles to us, other than the API server.
    pub(crate) endpoints: Vec<(&'static str, Api)>,
    /// Those that run on this machine, with their process ids.
    pub(crate) pids: Vec<(&'static str, u32)>,
    pub(crate) route_to_us: RouteToUs,
    /// What vouches for the API server when it calls a kubelet, if it can reach one of ours.
    pub(crate) kubelet_authority: Option<String>,
    /// False if it is known that no node can get a certificate.
    pub(crate) has_signer: bool,
    /// Where the API server asks for Services, if the scenario routes any to its processes.
    pub(crate) egress_socket: PathBuf,
    pub(crate) logs: PathBuf,
    /// Present where the components run in a container.
    node_access: Option<kind::NodeAccess>,
    /// Present where the daemon runs as pods.
    shard_logs: Option<ShardLogs>,
    /// Started for the first program that gets the default permissions on an existing cluster.
    gateway: tokio::sync::OnceCell<gateway::Gateway>,
    /// Renews the run's Lease on an existing cluster.
    _lease_renewer: Option<Worker>,
    /// Those that are our children.
    components: Components,
    group: ProcessGroup,
    /// By target. They drop last, so that no component logs their end.
    pub(crate) proxies: BTreeMap<String, Proxy>,
}

impl ControlPlane {
    /// One with no component that we can reach but the API server.
    fn new(
        (admin, kubeconfig): (Identity, PathBuf),
        tenancy: Tenancy,
        facts: ClusterFacts,
        logs: PathBuf,
        group: ProcessGroup,
    ) -> Result<Self> {
        Ok(Self {
            connection: Connection::new(&admin, tenancy, &facts)?,
            observer: admin.counted_as("observer"),
            admin,
            kubeconfig,
            health: Health::default(),
            facts,
            endpoints: Vec::new(),
            pids: Vec::new(),
            route_to_us: RouteToUs::loopback_as("127.0.0.1"),
            kubelet_authority: None,
            has_signer: true,
            egress_socket: group.dir().join(tuning::EGRESS_SOCKET),
            logs,
            node_access: None,
            shard_logs: None,
            gateway: tokio::sync::OnceCell::new(),
            _lease_renewer: None,
            components: Components::default(),
            group,
            proxies: BTreeMap::new(),
        })
    }

    /// Whether [`page`](Self::page) can reach the component.
    pub(crate) fn reaches(&self, component: &str) -> bool {
        component == API_SERVER || self.connection.tenancy.is_owner()
    }

    /// Whether each page costs a command in a container.
    pub(crate) fn has_costly_pages(&self) -> bool {
        self.node_access.is_some()
    }

    /// What a component serves at `path` on its own port, such as its metrics.
    pub(crate) async fn page(&self, component: &str, path: &str) -> Result<Bytes> {
        let own = self.endpoints.iter().find(|it| it.0 == component).map(|it| &it.1);
        match (own.or((component == API_SERVER).then_some(&self.connection.api)), &self.node_access)
        {
            (Some(api), _) => {
                // The API server's metrics grow with the number of resources.
                let call = Call::page(path)
                    .with_response_limit(crate::client::body::MAX_API_RESPONSE_BYTES);
                api.send(&call).await.could_not(call)
            }
            (None, Some(node)) => node.page(&self.group, component, path).await.map(Bytes::from),
            (None, None) => Err(Error::environment(
                "on an existing cluster, only the API server can be reached",
            )),
        }
    }

    /// Brings the files in `logs` up to date.
    pub(crate) async fn refresh_logs(&self) -> Result<()> {
        match &self.node_access {
            Some(node) => node.copy(&self.group, &self.logs).await,
            None => Ok(()),
        }
    }

    /// Adds what the daemon's pods have logged, if there are any, to the fake node's log.
    pub(crate) async fn refresh_shard_logs(&self) -> Result<()> {
        match &self.shard_logs {
            Some(shards) => shards.copy(&self.connection.api, &log_of(FAKE_NODE, &self.logs)).await,
            None => Ok(()),
        }
    }

    /// The `kubectl` of the cluster's release, downloaded if need be.
    pub(crate) async fn kubectl(&self, options: &Options) -> Result<PathBuf> {
        // An existing cluster, or kind's with an image of the user's, need not have the default release.
        let mut pinned = Pins::get().kubernetes.iter().map(|it| &it.version);
        let same = pinned.find(|it| {
            Version::reported(it).major_and_minor() == self.connection.release.major_and_minor()
        });
        let mut options = options.clone();
        options.kubernetes = options.kubernetes.or(same.cloned());
        Toolchain::new(&options)?.settled().await?.find(KUBECTL).await
    }

    /// Removes what the run made in a cluster that is not ours.
    pub(crate) async fn sweep(&self, options: &Options) -> Result<()> {
        self.gateway.get().into_iter().for_each(gateway::Gateway::begin_cleanup);
        sweep::sweep(&self.connection.api, &self.connection.tenancy.selector(), options)
            .await
            .map(drop)
    }
}

/// The administrator of a cluster that we have started.
async fn admin_of(group: &ProcessGroup) -> Result<(Identity, PathBuf)> {
    let file = group.dir().join(KUBECONFIG);
    Ok((Identity::from_kubeconfig(&file, None).await?, file))
}

/// How the API server reaches a server of ours.
#[derive(Clone)]
pub(crate) struct RouteToUs {
    pub(crate) listen_on: IpAddr,
    pub(crate) host: String,
}

impl RouteToUs {
    fn loopback_as(host: &str) -> Self {
        Self { listen_on: Ipv4Addr::LOCALHOST.into(), host: host.to_owned() }
    }
}

const KUBECONFIG: &str = "kubeconfig";

fn run_id() -> String {
    format!("{:08x}", fastrand::u32(..))
}

fn logs_dir(chosen: Option<&Path>, group: &ProcessGroup) -> Result<PathBuf> {
    let dir = chosen.map_or_else(|| group.dir().join("logs"), Path::to_owned);
    fs::create_dir_all(&dir).could_not(format!("create {}", dir.display()))?;
    Ok(dir)
}

pub(crate) fn log_of(component: &str, logs: &Path) -> PathBuf {
    logs.join(format!("{component}.log"))
}
