//! `kubegale node`, as a process of its own beside a real control plane.

use std::{
    collections::{HashMap, HashSet},
    io::{Read, Write},
    net::TcpStream,
};

use rustix::process::Signal;
use serde_json::Value;
use serial_test::{parallel, serial};

use crate::{
    Desk,
    background::{Background, eventually},
};

const PODS: &str = "/api/v1/namespaces/default/pods";

/// Pods that are written for kwok. Each takes up to 4 s to start, so that a kill catches some.
const WORKLOAD: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1200
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {kubegale.io/behaviour: 'start: 0s..4s'}
    spec:
      nodeSelector: {type: kwok}
      tolerations: [{key: kwok.x-k8s.io/node, operator: Exists, effect: NoSchedule}]
      containers: [{name: main, image: fake}]
";

fn get(daemon: &Background, path: &str) -> String {
    eventually("the daemon's address", || daemon.output().contains("registered"));
    let log = daemon.output();
    let address = log.split_once("http://").unwrap().1.lines().next().unwrap();
    let (mut socket, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut answer).unwrap();
    answer
}

fn pod_writes(daemon: &Background) -> u32 {
    let metrics = get(daemon, "/metrics");
    let lines =
        metrics.lines().filter(|line| line.starts_with("kubegale_writes_total{kind=\"pod_"));
    lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<u32>().unwrap()).sum()
}

/// The address and container of each pod that runs.
fn running(pods: &[Value]) -> HashMap<&Value, [&Value; 2]> {
    let running = pods.iter().filter(|pod| pod["status"]["phase"] == "Running");
    let facts = running.map(|pod| (&pod["metadata"]["uid"], &pod["status"]));
    facts.map(|(uid, status)| (uid, [&status["podIP"], &status["containerStatuses"][0]])).collect()
}

#[test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
fn a_daemon_that_is_restarted_over_1200_pods_disturbs_none() {
    let desk = Desk::with("");
    let (_cluster, kubectl) = desk.cluster("--nodes 0");
    // The same seed has each daemon search for addresses from the same place.
    let start =
        || desk.spawn("node --kubeconfig config --nodes 12 --seed 1 --server-address 127.0.0.1:0");

    let mut first = start();
    kubectl.feed("apply -f -", WORKLOAD);
    eventually("a part of the pods", || pod_writes(&first) > 1200);
    assert_eq!(first.end(Signal::KILL), None);
    let before = kubectl.list(PODS);
    assert!((1..1200).contains(&running(&before).len()), "the kill came too early or too late");

    let mut second = start();
    kubectl.run("rollout status deployment/web --timeout=4m");
    let after = kubectl.list(PODS);
    let now_running = running(&after);
    assert!(running(&before).iter().all(|(uid, facts)| now_running[uid] == *facts));
    assert!(now_running.values().all(|[_, container]| container["restartCount"] == 0));
    assert_eq!(
        HashSet::<_>::from_iter(now_running.values().map(|[address, _]| address)).len(),
        1200
    );
    assert_eq!(second.end(Signal::TERM), Some(0));

    let mut third = start();
    eventually("the pods to be taken on", || {
        get(&third, "/metrics").contains("kubegale_pods 1200\n")
    });
    assert!(
        get(&third, "/readyz").contains("200 OK") && get(&third, "/healthz").contains("200 OK")
    );
    assert_eq!((pod_writes(&third), kubectl.list(PODS) == after), (0, true));
    kubectl.run("delete deployment/web --cascade=foreground --timeout=4m");
    assert_eq!(kubectl.list(PODS).len(), 0);
    assert_eq!(third.end(Signal::INT), Some(0));
    for log in [first, second, third].map(|daemon| daemon.output()) {
        assert!(!log.contains(" ERROR "), "{log}");
    }
}

#[test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
fn two_shards_can_stand_in_for_a_scenarios_daemon() {
    let shard = |index| {
        let program = env!("CARGO_BIN_EXE_kubegale");
        format!(
            "{{nodeDaemon: true, command: ['{program}', node, --kubeconfig, $KUBECONFIG, --shard, {index}/2]}}"
        )
    };
    let scenario = format!(
        "
version: 1
name: shards
nodes: {{workers: {{count: 4, pods: 5}}}}
workloads: {{web: {{replicas: 20}}}}
processes: {{even: {}, odd: {}}}
expect:
  - {{that: apiCalls.writes == 20, component: even, resource: pods/status}}
  - {{that: apiCalls.writes == 20, component: odd, resource: pods/status}}
  - errorLogs.count == 0",
        shard(0),
        shard(1)
    );
    Desk::side_by_side(&scenario).expect(0, "run s.yaml");
}

#[test]
#[parallel]
fn only_the_chosen_nodes_are_touched_and_never_a_real_one() {
    let desk = Desk::side_by_side("");
    let (_cluster, kubectl) = desk.cluster("--nodes 0");
    for (name, pool, manager) in
        [("chosen", "a", "me"), ("other", "b", "me"), ("real", "a", "kubelet")]
    {
        let node = format!(
            "{{apiVersion: v1, kind: Node, metadata: {{name: {name}, labels: {{pool: {pool}}}}}}}"
        );
        kubectl.feed(&format!("create --field-manager={manager} -f -"), &format!("---\n{node}"));
        kubectl.run(&format!(
            r#"run {name} --image=fake --overrides={{"spec":{{"nodeName":"{name}"}}}}"#
        ));
    }
    let daemon = desk.spawn(
        "node --kubeconfig config --manage-all-nodes=false --manage-nodes-with-label-selector=pool=a \
         --cidr 10.9.0.1/24 --node-lease-duration-seconds 200 --server-address 127.0.0.1:0",
    );
    kubectl.run("wait --for=condition=Ready pod/chosen node/chosen --timeout=60s");
    let leases = || kubectl.list("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases");
    eventually("a Lease", || !leases().is_empty());
    assert_eq!(leases()[0]["spec"]["leaseDurationSeconds"], 200);
    let pods = kubectl.list(PODS);
    assert!(pods[0]["status"]["podIP"].as_str().unwrap().starts_with("10.9.0."));
    for object in pods[1..].iter().chain(&kubectl.list("/api/v1/nodes")[1..]) {
        assert!(!object.to_string().contains("kubegale"), "{object}");
    }
    assert!(daemon.output().contains("node real has a real kubelet"), "{}", daemon.output());
}

#[test]
#[parallel]
fn a_daemon_that_may_not_look_for_secrets_says_so() {
    let program = env!("CARGO_BIN_EXE_kubegale");
    let desk = Desk::side_by_side(&format!(
        "
version: 1
name: blind
processes:
  daemon: {{nodeDaemon: true, serviceAccount: default/blind, command: ['{program}', node, --kubeconfig, $KUBECONFIG, --nodes, '1']}}
phases:
  - name: run
    steps:
      - apply:
          objects:
            - {{apiVersion: v1, kind: ServiceAccount, metadata: {{name: blind}}}}
            - {{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: blind}}, rules: [{{apiGroups: ['', coordination.k8s.io], verbs: ['*'], resources: [nodes, nodes/status, pods, pods/status, leases, events]}}]}}
            - {{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: blind}}, roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: blind}}, subjects: [{{kind: ServiceAccount, name: blind, namespace: default}}]}}
      - start: daemon
      - apply:
          within: 30s
          objects: [{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{tolerations: [operator: Exists], containers: [{{name: c, image: x, envFrom: [secretRef: {{name: s}}]}}]}}}}]
expect: [{{that: errorLogs.count == 0, component: daemon}}]"
    ));
    let stdout = desk.expect(1, "run s.yaml").stdout;
    assert!(stdout.contains("may not `get` secrets"), "{stdout}");
}
