//! The existing back end: a cluster that is someone else's, in which we are a guest.

use std::path::PathBuf;

use futures::future::BoxFuture;
use kubegale_model::{
    base::{names::API_SERVER, yaml},
    history::{ClusterFacts, ComponentFacts},
    scenario::{Nodes, Until},
};
use serde_json::{Value, json};

use super::{
    Capabilities, ControlPlane, Driver, Request, ShardLogs, Tenancy, logs_dir, run_id, run_lease,
};
use crate::{
    client::{
        Call, Connection, Identity,
        manifest::{Bundle, Manifest},
        names::{NAMESPACE, SYSTEM_NAMESPACE},
        objects::{List, Node},
    },
    error::{Error, Result},
    options::Options,
    os::{private_dir, process::ProcessGroup, wait::eventually},
};

/// The user's way in.
pub(crate) struct Access {
    pub(super) kubeconfig: PathBuf,
    pub(super) identity: Identity,
}

impl Access {
    pub(super) async fn read(options: &Options) -> Result<Self> {
        let kubeconfig = options.kubeconfig.clone().ok_or_else(|| {
            Error::bad_input(
                "the existing back end needs --kubeconfig: the ambient one is never used",
            )
        })?;
        let identity = Identity::from_kubeconfig(&kubeconfig, options.context.clone()).await;
        Ok(Self {
            kubeconfig,
            identity: identity
                .map_err(|error| Error::bad_input(format!("--kubeconfig: {error}")))?
                .as_guest(),
        })
    }
}

impl Driver for Access {
    fn capabilities() -> Capabilities {
        Capabilities { is_ours: false, controls_components: false, runs_here: false }
    }

    fn start<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<ControlPlane>> {
        Box::pin(enter(self, request))
    }
}

/// Makes sure that none of our names is taken, and creates only the run's Lease.
async fn enter(
    access: &Access,
    Request { scenario, logs, options, .. }: Request<'_>,
) -> Result<ControlPlane> {
    options.stage("looking at the cluster");
    let api = access.identity.connect()?;
    let version: Value = api.must(Call::get("/version")).await?;
    let present: List<Node> = api.must(Call::get("/api/v1/nodes")).await?;
    let ours: std::collections::HashSet<String> =
        Nodes::all().among(&scenario.nodes).into_iter().collect();
    let mut taken = present
        .items
        .iter()
        .find(|node| ours.contains(&node.metadata.name))
        .map(|node| format!("a node {}", node.metadata.name));
    for name in [NAMESPACE, SYSTEM_NAMESPACE] {
        if api.send(&Call::get(format!("/api/v1/namespaces/{name}"))).await.is_ok() {
            taken = Some(format!("a namespace {name}"));
        }
    }
    if let Some(what) = taken {
        return Err(Error::environment(format!(
            "the cluster already has {what}. If a run that is over left it, `kubegale clean --kubeconfig FILE` removes it"
        )));
    }
    let (group, run) = (ProcessGroup::new(private_dir::create()?.0, &[])?, run_id());
    let version =
        version["gitVersion"].as_str().unwrap_or_default().trim_start_matches('v').to_owned();
    let facts = ClusterFacts {
        components: vec![ComponentFacts { name: API_SERVER.into(), version, flags: Vec::new() }],
        details: [("run label".to_owned(), run.clone())].into(),
        ..ClusterFacts::default()
    };
    let (admin, logs) =
        ((access.identity.clone(), access.kubeconfig.clone()), logs_dir(logs, &group)?);
    let shard_logs = options.daemon.as_ref().map(|(_, shards)| ShardLogs::new(*shards));
    let entered = ControlPlane::new(admin, Tenancy::Guest(run.clone()), facts, logs, group)?;
    let identity = access.identity.counted_as("run-lease");
    let renewer = run_lease::acquire(identity, &run, entered.group.dir(), &entered.health).await?;
    Ok(ControlPlane { shard_logs, _lease_renewer: Some(renewer), ..entered })
}

/// Makes our namespaces, and has the daemon run as pods if the options say so.
pub(crate) async fn settle_in(connection: &Connection, options: &Options, seed: u64) -> Result<()> {
    let Connection { api, tenancy, .. } = connection;
    let namespace =
        |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let mut objects = vec![namespace(NAMESPACE), namespace(SYSTEM_NAMESPACE)];
    if let Some((image, shards)) = &options.daemon {
        let shipped = yaml::manifest(include_bytes!("../../manifests/daemon/daemon.yaml"))
            .expect("a test reads this file");
        objects.extend(
            shipped
                .into_iter()
                .map(|(_, object)| object)
                .filter(|object| object["kind"] != "Namespace"),
        );
        for set in objects.iter_mut().filter(|object| object["kind"] == "StatefulSet") {
            set["spec"]["replicas"] = json!(shards);
            let pod = &mut set["spec"]["template"];
            pod["metadata"]["labels"][crate::client::names::RUN] = json!(tenancy.run());
            let container = &mut pod["spec"]["containers"][0];
            container["image"] = json!(image);
            container["args"] = json!([
                "node",
                "--in-cluster",
                "--server-address=:10247",
                format!("--shard=$(INDEX)/{shards}"),
                format!("--manage-nodes-with-label-selector={}", tenancy.selector()),
                format!("--seed={seed}"),
            ]);
        }
    }
    connection.write(&Bundle::of(objects.into_iter().map(Manifest::ours))).await?;
    if options.daemon.is_none() {
        return Ok(());
    }
    let call = Call::get(format!(
        "/apis/apps/v1/namespaces/{SYSTEM_NAMESPACE}/statefulsets/kubegale-node"
    ));
    let is_up = async || {
        let set: Value = api.fetch(&call).await.map_err(|error| error.to_string())?;
        let (is_met, shown) = Until::default_for("apps", "StatefulSet").look_at(&set);
        is_met.then_some(()).ok_or(shown)
    };
    eventually("the daemon's pods", is_up).await
}
