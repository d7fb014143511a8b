//! The objects and scenarios that the races have in common.

use std::path::Path;

use serde_json::{Value, json};

/// Each Deployment's.
pub(super) const REPLICAS: u32 = 100;
/// What kwokctl gives its nodes.
pub(super) const LEASE_FLAG: &str = "--node-lease-duration-seconds=200";

/// The pinned etcd cannot serve the streaming lists that a new Go client begins with, so each of its
/// informers would waste a try.
pub(super) const NO_STREAMED_LISTS: (&str, &str) = ("KUBE_FEATURE_WatchListClient", "false");

pub(super) fn pod_spec() -> Value {
    json!({
        "automountServiceAccountToken": false,
        "containers": [{"name": "main", "image": "kubegale.invalid/never-pulled"}],
    })
}

pub(super) fn deployment(name: &str, replicas: u32) -> Value {
    let mut spec = pod_spec();
    spec["containers"][0]["resources"] = json!({"requests": {"cpu": "10m"}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "labels": {"group": "bench"}},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name, "group": "bench"}}, "spec": spec},
        },
    })
}

pub(super) fn phase(name: &str, step: Value) -> Value {
    json!({"name": name, "steps": [step]})
}

/// Starts `pods` in Deployments, of which `rate` are made a second.
pub(super) fn up(pods: u32, rate: u32) -> Value {
    let (objects, rate) = ([deployment("web-$COPY", REPLICAS)], format!("{rate}/s"));
    let apply = json!({"objects": objects, "copies": pods / REPLICAS, "namespace": "bench", "namespaces": 10, "rate": rate, "within": "10m"});
    phase("up", json!({"apply": apply}))
}

/// `daemon` tends the nodes, as a process whose use is counted apart.
pub(super) fn scenario(
    nodes: u32,
    daemon: &[String],
    phases: &[Value],
    expect: &[String],
) -> Value {
    json!({
        "version": 1, "name": "bench", "profile": "large",
        "nodes": {"workers": {"count": nodes}},
        "processes": {"daemon": {"command": daemon, "nodeDaemon": true}},
        "phases": phases, "expect": expect,
    })
}

pub(super) fn command(program: &Path, args: &[&str]) -> Vec<String> {
    let args = args.iter().map(|&arg| arg.to_owned());
    [program.to_string_lossy().into_owned()].into_iter().chain(args).collect()
}

pub(super) fn our_daemon(kubegale: &Path) -> Vec<String> {
    command(kubegale, &["node", "--kubeconfig=$KUBECONFIG", "--lifecycle=instant", LEASE_FLAG])
}
