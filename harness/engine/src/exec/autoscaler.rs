//! Sets a process up as a cluster autoscaler: a real one by flags and files, or the stand-in.

use std::{fs, path::Path, process::Command, time::Duration};

use kubegale_model::scenario::{Provider, Scenario};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::Environment;
use crate::{
    client::{
        Identity,
        manifest::{Bundle, Manifest},
        names::{KWOK_NODE, NODE_GROUP, SYSTEM_NAMESPACE},
    },
    error::{Context, Error, Result},
    os::{
        private_dir::write_secret,
        process::Exit,
        worker::{Worker, log_to},
    },
    sim::{autoscaler, cloud::grpc::Access},
};

/// By default it elects a leader, listens on every address, and takes ten minutes to scale down.
const FLAGS: [&str; 12] = [
    "--leader-elect=false",
    "--address=127.0.0.1:0",
    "--v=1",
    "--expander=least-waste",
    "--kube-client-qps=100",
    "--kube-client-burst=200",
    "--scan-interval=1s",
    "--scale-down-unneeded-time=2s",
    "--scale-down-delay-after-add=2s",
    "--scale-down-delay-after-failure=2s",
    "--unremovable-node-recheck-timeout=2s",
    "--node-delete-delay-after-taint=500ms",
];

/// How long an instance may take to register before it is given up.
fn provision_time(scenario: &Scenario) -> Duration {
    scenario.cloud_groups().filter_map(|(_, group)| group.boot).max().unwrap_or_default()
        + Duration::from_secs(15)
}

fn access(environment: &Environment) -> Result<&Access> {
    Ok(&environment.simulators.cloud()?.access)
}

/// Adds our flags, which the user's own then override. `dir` is the process's private folder.
pub(super) async fn configure(
    command: &mut Command,
    provider: Provider,
    dir: &Path,
    scenario: &Scenario,
    environment: &Environment,
) -> Result<()> {
    command.args(FLAGS).arg(format!("--kubeconfig={}", dir.join("kubeconfig").display()));
    command.arg(format!("--max-node-provision-time={}ms", provision_time(scenario).as_millis()));
    if provider == Provider::Kwok {
        command
            .arg("--cloud-provider=kwok")
            .env("KWOK_PROVIDER_MODE", "local")
            .env("POD_NAMESPACE", SYSTEM_NAMESPACE);
        return environment
            .connection()
            .write(&Bundle::of(kwok_config(scenario, environment).map(Manifest::ours)))
            .await;
    }
    let Access { address, authority, credential } = access(environment)?;
    let mut config = json!({"address": address});
    for (key, contents) in
        [("cacert", authority), ("cert", &credential.certificate), ("key", &credential.key)]
    {
        write_secret(&dir.join(key), contents)?;
        config[key] = json!(dir.join(key).to_string_lossy());
    }
    fs::write(dir.join("cloud.yaml"), config.to_string())
        .could_not("write the autoscaler's configuration")?;
    command
        .arg("--cloud-provider=externalgrpc")
        .arg(format!("--cloud-config={}", dir.join("cloud.yaml").display()));
    Ok(())
}

/// The two ConfigMaps that the kwok provider reads.
fn kwok_config(scenario: &Scenario, environment: &Environment) -> [Value; 2] {
    let templates = scenario.cloud_groups().map(|(name, group)| {
        let mut node = environment.simulators.blueprint.node(name, name, group);
        (node["apiVersion"], node["kind"]) = (json!("v1"), json!("Node"));
        // The provider copies these to every node. Without them, our daemon gives each its own.
        node["status"]["addresses"].take();
        node["metadata"]["labels"]
            .as_object_mut()
            .and_then(|labels| labels.remove("kubernetes.io/hostname"));
        let annotations = &mut node["metadata"]["annotations"];
        annotations[KWOK_NODE] = json!("fake");
        for (key, count) in [("min-count", group.min), ("max-count", group.max)] {
            annotations[format!("cluster-autoscaler.kwok.nodegroup/{key}")] =
                json!(count.unwrap_or(0).to_string());
        }
        node
    });
    let templates =
        json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(templates)});
    let config = json!({
        "apiVersion": "v1alpha1",
        "readNodesFrom": "configmap",
        "configmap": {"name": "kwok-provider-templates"},
        "nodegroups": {"fromNodeLabelKey": NODE_GROUP},
        "nodes": {"skipTaint": true},
    });
    [("config", config), ("templates", templates)].map(|(key, contents)| {
        let metadata = json!({"name": format!("kwok-provider-{key}"), "namespace": SYSTEM_NAMESPACE});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {key: contents.to_string()}})
    })
}

/// The stand-in, on a thread of its own.
pub(super) struct StandIn {
    // Dropped first, so that it ends as if killed, with no clean-up.
    _worker: Worker,
    stop: Option<oneshot::Sender<()>>,
}

impl StandIn {
    /// `on_exit` hears how it ends.
    pub(super) async fn start(
        kubeconfig: &Path,
        log: &Path,
        scenario: &Scenario,
        environment: &Environment,
        on_exit: impl FnOnce(Exit) + Send + 'static,
    ) -> Result<Self> {
        let (identity, access) =
            (Identity::from_kubeconfig(kubeconfig, None).await?, access(environment)?.clone());
        let ((stop, stopped), provision_time) = (oneshot::channel(), provision_time(scenario));
        let worker = Worker::spawn(
            "stand-in autoscaler",
            &environment.control_plane.health,
            log_to(log)?,
            move || async move {
                let ending = autoscaler::run(identity, access, provision_time, stopped).await;
                let ending = ending.inspect_err(|error: &Error| tracing::error!("{error}"));
                on_exit(Exit::Other(ending.map_or("a fatal error", |()| "it was stopped").into()));
                std::future::pending().await
            },
        )?;
        Ok(Self { _worker: worker, stop: Some(stop) })
    }

    pub(super) fn stop(&mut self) {
        self.stop.take();
    }
}
