//! The simulators: what stands in for kubelets, metrics servers, volume provisioners and a cloud.

pub(crate) mod autoscaler;
pub(crate) mod behaviours;
pub(crate) mod bootstrap;
pub(crate) mod certificates;
pub(crate) mod cloud;
pub(crate) mod kubelet;
mod load_balancers;
mod metrics_api;
pub(crate) mod rules;
mod sink;
mod volumes;
mod webhook_stub;

use std::sync::OnceLock;

use cloud::Cloud;
use kubegale_model::{
    base::{
        Profile,
        names::{FAKE_NODE, SCHEDULER},
    },
    scenario::{Behaviour, NodeTraffic, Provider, Scenario, Series, Step},
};
use kubelet::{Blueprint, FakeNodes};
use metrics_api::MetricsApi;
pub(crate) use sink::{EventSink, Sink, watch_for_stalls};
use tracing::Dispatch;
use webhook_stub::WebhookStub;

use crate::{
    backend,
    backend::{Changes, ControlPlane, log_of},
    client::{
        Identity,
        names::{DAEMON, KWOK_NODE, RUN},
    },
    error::{Error, Result},
    options::Options,
    os::worker::{Worker, log_to},
};

/// What a cluster is for. Only the simulators that this calls for are started.
pub(crate) struct Needs<'a> {
    pub(crate) scenario: &'a Scenario,
    /// For the nodes that the daemon adopts as well.
    pub(crate) behaviour: Behaviour,
    pub(crate) seed: u64,
    pub(crate) metrics: Metrics,
    pub(crate) volumes: bool,
    /// Whether somebody may ask for a pod's log, or for a shell in it.
    pub(crate) kubelet_server: bool,
    pub(crate) recorder: Option<Sink>,
}

/// What is needed of the metrics APIs.
pub(crate) enum Metrics {
    None,
    /// Somebody's own program may ask for them.
    OnDemand,
    /// They must offer these, beside CPU and memory.
    Series(Vec<Series>),
}

pub(crate) struct Simulators {
    pub(crate) metrics_api: Option<MetricsApi>,
    /// Those that nothing needs to reach.
    workers: Vec<Worker>,
    webhook_stub: OnceLock<WebhookStub>,
    cloud: Option<Cloud>,
    pub(crate) nodes: Option<FakeNodes>,
    pub(crate) blueprint: Blueprint,
}

impl Simulators {
    pub(crate) fn new(control_plane: &ControlPlane) -> Self {
        let (run, release) =
            (control_plane.connection.tenancy.run(), control_plane.facts.components.last());
        let mut blueprint = Blueprint::new(run.is_some(), release.map_or("", |it| &it.version));
        run.into_iter().for_each(|run| blueprint.mark("labels", RUN, run));
        Self {
            metrics_api: None,
            workers: Vec::new(),
            webhook_stub: OnceLock::new(),
            cloud: None,
            nodes: None,
            blueprint,
        }
    }

    /// Starts the simulators, and waits until pods can be scheduled.
    pub(crate) async fn start(
        &mut self,
        control_plane: &mut ControlPlane,
        needs: &Needs<'_>,
        changes: Changes<'_>,
        options: &Options,
    ) -> Result<()> {
        let count: u32 = needs.scenario.nodes.values().map(|group| group.count).sum();
        options
            .stage(format!("registering {count} fake node{}", if count == 1 { "" } else { "s" }));
        let (api, health) = (control_plane.connection.api.clone(), control_plane.health.clone());
        let log = log_to(&log_of(FAKE_NODE, &control_plane.logs))?;
        let ControlPlane { connection, admin, .. } = &*control_plane;
        backend::check_release(needs.scenario, &connection.release)?;
        if !connection.tenancy.is_owner() {
            backend::settle_in(connection, options, needs.seed).await?;
            let identities = [FAKE_NODE, "heartbeat"].map(|name| admin.counted_as(name));
            if needs.volumes {
                let (identity, run) =
                    (admin.counted_as("volumes"), connection.tenancy.run().map(str::to_owned));
                self.workers.push(volumes::start(identity, run, &health, log.clone())?);
            }
            self.start_nodes(control_plane, needs, options, identities, log).await?;
            return bootstrap::untainted(&api, &connection.tenancy.selector(), count as usize)
                .await;
        }
        apply_profile(control_plane, needs.scenario, changes.profile).await?;
        let identities = bootstrap::identities(&api, &control_plane.admin).await?;
        control_plane.observer = identities.observer;
        if let Some(authority) =
            control_plane.kubelet_authority.as_ref().filter(|_| needs.kubelet_server)
        {
            let identity = control_plane.observer.counted_as("kubelet-server");
            let (port, worker) = kubelet::server::start(identity, authority, &health, log.clone())?;
            self.blueprint.kubelet_port = Some(port);
            self.workers.push(worker);
        }
        self.start_nodes(
            control_plane,
            needs,
            options,
            [identities.fake_node, identities.heartbeat],
            log.clone(),
        )
        .await?;
        if needs.scenario.cloud_groups().next().is_some()
            && needs.scenario.provider() != Some(Provider::Kwok)
        {
            let settings = cloud::Settings {
                scenario: needs.scenario,
                identity: identities.cloud,
                blueprint: self.blueprint.clone(),
                faults: options.faults.clone(),
                recorder: needs.recorder.clone(),
            };
            self.cloud = Some(Cloud::start(settings, &api, &health, log.clone()).await?);
        }
        if needs.volumes {
            self.workers.push(volumes::start(identities.volumes, None, &health, log.clone())?);
        }
        if options.load_balancers {
            let identity = control_plane.admin.counted_as("load-balancers");
            self.workers.push(load_balancers::start(identity, &health, log.clone())?);
        }
        bootstrap::device_classes(&api, needs.scenario).await?;
        let settings = metrics_api::Settings {
            identity: identities.metrics_api,
            route: control_plane.route_to_us.clone(),
            faults: options.faults.clone(),
            seed: needs.seed,
            is_eager: matches!(needs.metrics, Metrics::Series(_)),
            recorder: needs.recorder.clone(),
        };
        let metrics_api = async {
            let series = match &needs.metrics {
                Metrics::None => return Ok(None),
                Metrics::OnDemand => Vec::new(),
                Metrics::Series(series) => series.clone(),
            };
            let started = MetricsApi::start(settings, &api, &health, log).await?;
            started.offer(&api, series).await.map(|()| Some(started))
        };
        (self.metrics_api, ()) = tokio::try_join!(
            metrics_api,
            bootstrap::schedulable(&api, count, changes.scheduler_name())
        )?;
        Ok(())
    }

    async fn start_nodes(
        &mut self,
        control_plane: &ControlPlane,
        needs: &Needs<'_>,
        options: &Options,
        [identity, lease_identity]: [Identity; 2],
        log: Dispatch,
    ) -> Result<()> {
        let has_own_daemon = needs.scenario.processes.values().any(|process| process.node_daemon);
        let only_registers = has_own_daemon || options.daemon.is_some();
        if has_own_daemon {
            self.blueprint.mark("annotations", KWOK_NODE, "fake");
        }
        if only_registers {
            self.blueprint.mark("annotations", DAEMON, "");
        }
        let settings = kubelet::Settings {
            identity,
            lease_identity,
            groups: needs.scenario.nodes.clone(),
            blueprint: self.blueprint.clone(),
            choice: if control_plane.connection.tenancy.is_owner() {
                kubelet::Choice::Applied
            } else {
                kubelet::Choice::None
            },
            shard: kubelet::Shard::default(),
            only_registers,
            behaviour: needs.behaviour.clone(),
            traffic: NodeTraffic::Shared,
            has_signer: control_plane.has_signer,
            pod_network: kubelet::pod_network_for(needs.scenario.nodes.values()),
            heartbeat: kubelet::Heartbeat::of(options.profile_for(needs.scenario)),
            faults: options.faults.clone(),
            fault_one_in: options.fault_one_in,
            fewest_pods: fewest_pods(needs.scenario),
            replaced: needs.scenario.replaced_workloads(),
            seed: needs.seed,
        };
        // A thread that tends no pod delays none when it stalls.
        let recorder = needs.recorder.clone().filter(|_| !only_registers);
        let nodes = FakeNodes::start(settings, recorder, &control_plane.health, log).await?;
        self.nodes
            .insert(nodes)
            .set_up(needs.scenario.nodes.values().filter(|_| !only_registers))
            .await
    }

    pub(crate) fn cloud(&self) -> Result<&Cloud> {
        self.cloud
            .as_ref()
            .ok_or_else(|| Error::bad_input("no group of nodes belongs to the cloud"))
    }

    /// It is started on first use.
    pub(crate) fn webhook_stub(
        &self,
        control_plane: &ControlPlane,
        recorder: &Sink,
    ) -> Result<&WebhookStub> {
        if let Some(stub) = self.webhook_stub.get() {
            return Ok(stub);
        }
        let stub = WebhookStub::start(&control_plane.route_to_us, recorder, &control_plane.health)?;
        Ok(self.webhook_stub.get_or_init(|| stub))
    }
}

/// Makes the changes of a profile that are no flags, and notes them for the report.
async fn apply_profile(
    control_plane: &mut ControlPlane,
    scenario: &Scenario,
    profile: Profile,
) -> Result<()> {
    let ControlPlane { connection, facts, .. } = control_plane;
    if profile == Profile::Large {
        let heartbeat = kubelet::Heartbeat::of(profile);
        let [lease, status] = [heartbeat.period, heartbeat.report_period].map(|it| it.as_secs());
        facts.details.insert("node Leases".into(), format!("renewed every {lease} s"));
        facts
            .details
            .insert("node status".into(), format!("if unchanged, posted every {status} s"));
        if scenario.cluster.get(SCHEDULER).is_none_or(|it| it.config.is_none()) {
            facts.details.insert(
                "scheduler scoring".into(),
                "1% of the nodes or 100, by their free resources alone".into(),
            );
        }
    }
    let queues = connection.discovery.find("flowcontrol.apiserver.k8s.io/v1", "FlowSchema").await;
    if profile != Profile::Stock && queues.is_some() {
        let change = bootstrap::bound_bursts(&connection.api).await?;
        facts.details.insert("priority and fairness".into(), change.into());
    }
    Ok(())
}

/// Each of the scenario's own workloads at its largest.
fn fewest_pods(scenario: &Scenario) -> u32 {
    let largest = scenario.workloads.iter().map(|(name, workload)| {
        let scaled = scenario.steps().filter_map(|step| match step {
            Step::Scale(scale) if scale.workload == *name => Some(scale.to),
            _ => None,
        });
        scaled.fold(workload.replicas, u32::max)
    });
    largest.fold(0, u32::saturating_add)
}
