//! Nodes with `traffic: kubelet`.

use std::{collections::BTreeMap, fs};

use kubegale::{Backend, report::Verdict, scenario::Scenario};
use serde_json::json;
use serial_test::parallel;

use crate::{assert_check, options, run_side_by_side, tally::tally};

/// The counts by their names, and the lines of the watches.
fn parts(tally: &str) -> (BTreeMap<&str, u32>, Vec<&str>) {
    let (watches, counts): (Vec<_>, Vec<_>) =
        tally.lines().partition(|it| it.starts_with("after "));
    let counts = counts.into_iter().map(|it| it.rsplit_once(' ').unwrap());
    (counts.map(|(name, count)| (name, count.parse().unwrap())).collect(), watches)
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn the_calls_are_within_a_tenth_of_a_real_kubelets_and_the_watches_are_the_same() {
    // The limit on calls turns the audit log on.
    let scenario = "version: 1
name: traffic
nodes: {worker: {count: 1, traffic: kubelet}}
phases: [{name: play, steps: [run: {command: [./play], within: 5m}]}]
expect: [errorLogs.count == 0, {that: apiCalls.count > 0, component: fake-node}]";
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/kubelet/traffic");
    let scenario = Scenario::from_yaml(scenario).unwrap().relative_to(folder);
    let run =
        kubegale::run(&scenario, &options().backend(Backend::Local).side_by_side()).await.unwrap();
    run.assert_passed();
    let [audit_log, played] = ["logs/audit.log", "logs/run.0.log"]
        .map(|it| fs::read_to_string(run.dir().join(it)).unwrap());
    let ours = tally(&audit_log, &played);
    let ((counts, watches), (real_counts, real_watches)) =
        (parts(&ours), parts(include_str!("../kubelet/traffic/kubelet.tally")));
    assert_eq!(watches, real_watches);
    assert!(counts.keys().eq(real_counts.keys()) && counts.len() >= 10, "{ours}");
    for (name, real) in real_counts {
        assert!(
            counts[name].abs_diff(real) * 10 <= real,
            "{name}: {real} in the recording\n{ours}"
        );
    }
}

#[tokio::test]
#[parallel]
async fn beside_shared_nodes_a_pod_waits_for_what_its_nodes_own_watch_has_yet_to_show() {
    let pod = |group: &str| {
        let container = json!({"name": "main", "image": "i", "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "user"}}}]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": group}, "spec": {"nodeName": format!("{group}-0"), "containers": [container]}})
    };
    let secret = |key: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {key: "guest"}});
    let waiting = ".status.containerStatuses[0].state.waiting.reason == CreateContainerConfigError";
    let scenario = json!({
        "version": 1,
        "name": "mixed",
        "nodes": {"own": {"count": 1, "traffic": "kubelet"}, "shared": {"count": 1}},
        "phases": [{"name": "all", "steps": [
            {"apply": {"objects": [secret("other"), pod("own"), pod("shared")]}},
            {"wait": {"kind": "Pod", "namespace": "default", "count": 2, "until": waiting, "within": "60s"}},
            {"apply": {"objects": [secret("user")]}},
            {"wait": {"kind": "Pod", "namespace": "default", "count": 2, "until": "Ready", "within": "60s"}},
        ]}],
        "expect": [
            "errorLogs.count == 0",
            {"that": "apiCalls.count >= 1", "component": "fake-node", "resource": "serviceaccounts/token"},
        ],
    });
    let run = run_side_by_side(&Scenario::from_yaml(scenario.to_string()).unwrap()).await;
    run.assert_passed();
    assert_check(&run, "apiCalls.count", Verdict::Pass, "limit >= 1");
}

#[tokio::test]
#[parallel]
async fn the_calls_of_a_node_that_asks_by_annotation_are_counted() {
    let scenario = "version: 1
name: annotated
phases:
  - name: all
    steps:
      - apply: {until: Ready, objects: [{apiVersion: v1, kind: Node, metadata: {name: big, annotations: {kubegale.io/traffic: kubelet}}}]}
      - apply: {until: Ready, within: 60s, objects: [{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: main, image: i}]}}]}
expect: [{that: apiCalls.count == 0, component: fake-node, resource: serviceaccounts/token}]";
    let run = run_side_by_side(&Scenario::from_yaml(scenario).unwrap()).await;
    assert_check(&run, "apiCalls.count", Verdict::Fail, "limit == 0");
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_node_of_an_older_release_that_was_silent_starts_no_pod_whose_account_has_gone() {
    let scenario = "version: 1
name: silent
kubernetes: '1.29'
nodes: {n: {count: 1}}
phases:
  - name: all
    steps:
      - patch: {kind: Node, name: n-0, with: {metadata: {annotations: {kubegale.io/traffic: kubelet}}}}
      - apply: {until: Ready, within: 60s, objects: [{apiVersion: v1, kind: Pod, metadata: {name: early}, spec: {containers: [{name: main, image: i}]}}]}
      - stopHeartbeats: {}
      - apply:
          objects:
            - {apiVersion: v1, kind: ServiceAccount, metadata: {name: gone}}
            - {apiVersion: v1, kind: Pod, metadata: {name: late}, spec: {nodeName: n-0, serviceAccountName: gone, containers: [{name: main, image: i}]}}
      - delete: {kind: ServiceAccount, name: gone}
      - restoreNodes: {}
      - wait: {kind: Pod, name: late, until: Ready, timeout: 35s}";
    let scenario = Scenario::from_yaml(scenario).unwrap();
    let run =
        kubegale::run(&scenario, &options().backend(Backend::Local).side_by_side()).await.unwrap();
    assert_check(&run, "apply Pod until Ready", Verdict::Pass, "1 object");
    assert_check(&run, "every pod is accounted for", Verdict::Fail, "failed to fetch token");
}
