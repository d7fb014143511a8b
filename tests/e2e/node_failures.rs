//! Nodes that fail, drain, go and come back, under the real controllers.

use kubegale::{Run, report::Verdict, scenario::Scenario};
use serde_json::Value;
use serial_test::{parallel, serial};

use crate::{check, run, run_side_by_side};

fn scenario(rest: &str) -> Scenario {
    let head = "version: 1\nname: node-failures\nnodes: {a: {count: 2}, b: {count: 2}}";
    Scenario::from_yaml(format!("{head}{rest}")).unwrap()
}

async fn run_yaml(rest: &str) -> Run {
    run(&scenario(rest)).await
}

async fn run_yaml_beside_others(rest: &str) -> Run {
    run_side_by_side(&scenario(rest)).await
}

/// Each state of a pod that the API server showed, in order.
fn pod_states(run: &Run) -> Vec<Value> {
    let history = std::fs::read_to_string(run.dir().join("history.jsonl")).unwrap();
    let records = history.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    records.filter_map(|record| record["event"].get("podSeen").cloned()).collect()
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn every_pod_is_ready_again_after_its_node_was_silent() {
    let run = run_yaml(
        "
workloads: {web: {replicas: 40}}
phases:
  - name: lapse
    steps:
      - stopHeartbeats: {group: a}
      - sleep: 65s
      - restoreNodes: {}
      - wait: {workload: web, ready: 40, within: 20s}
expect: [podStartup.count == 40, podDeletion.count == 0, errorLogs.count == 0]",
    )
    .await;
    run.assert_passed();
    let states = pod_states(&run);
    for node in ["a-0", "a-1", "b-0", "b-1"] {
        let went_unready =
            |pod: &Value| pod["node"] == node && pod["phase"] == "Running" && pod["ready"] != true;
        assert_eq!(states.iter().any(went_unready), node.starts_with('a'), "{node}");
    }
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn pods_leave_a_node_that_is_not_ready() {
    let scenario = "
workloads: {web: {replicas: 8, evictAfter: 1s}}
phases:
  - {name: fail, steps: [markNotReady: {names: [b-0]}, wait: {workload: web, ready: 8, within: 60s}]}
  - {name: mend, steps: [restoreNodes: {}]}
expect: [podDeletion.count >= 1, errorLogs.count == 0]";
    run_yaml(scenario).await.assert_passed();
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_drain_keeps_to_the_disruption_budget() {
    let run = run_yaml(
        "
workloads:
  web: {replicas: 12, disruptionBudget: 1, behaviour: {ready: 300ms}}
phases:
  - {name: drain, steps: [drain: {group: a, within: 60s}, wait: {workload: web, ready: 12}]}
  - name: swap
    steps:
      - removeNodes: {group: a}
      - cordon: {group: b}
      - restoreNodes: {group: a}
      - scale: {workload: web, to: 14, within: 30s}
expect: [errorLogs.count == 0]",
    )
    .await;
    run.assert_passed();
    let (mut ready, mut fewest) = (std::collections::HashSet::new(), None);
    let states = pod_states(&run);
    for pod in &states {
        match pod["ready"] == true && pod["deleting"] != true {
            true => ready.insert(&pod["uid"]),
            false => ready.remove(&pod["uid"]),
        };
        fewest = fewest.or((ready.len() == 12).then_some(12)).map(|fewest| ready.len().min(fewest));
    }
    assert_eq!(fewest, Some(11));
    assert!(states.last().unwrap()["node"].as_str().unwrap().starts_with("a-"));
}

#[tokio::test]
#[parallel]
async fn a_drain_that_the_budget_forbids_fails() {
    let run = run_yaml_beside_others(
        "
workloads: {web: {replicas: 2, disruptionBudget: 0}}
phases: [{name: stuck, steps: [drain: {within: 2s, timeout: 3s}]}]",
    )
    .await;
    let drain = check(&run, "drain");
    assert_eq!((drain.verdict, drain.evidence.len()), (Verdict::Fail, 2), "{drain:?}");
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_pod_deleted_during_its_start_delay_goes_away() {
    let run = run_yaml_beside_others(
        "
workloads: {web: {replicas: 0, behaviour: {start: 1h..1h}}}
phases:
  - {name: up, steps: [scale: {workload: web, to: 5, timeout: 3s}]}
  - {name: down, steps: [scale: {workload: web, to: 0, within: 10s}]}
expect: [podDeletion.count == 5, errorLogs.count == 0]",
    )
    .await;
    for name in ["down:", "podDeletion", "errorLogs"] {
        assert_eq!(check(&run, name).verdict, Verdict::Pass, "{:?}", check(&run, name));
    }
    assert!(pod_states(&run).iter().all(|pod| pod["phase"] != "Running"));
}

#[tokio::test]
#[parallel]
async fn pods_that_are_declared_never_ready_are_reported_apart() {
    let run = run_yaml_beside_others(
        "
workloads:
  fine: {replicas: 3, behaviour: {lifecycle: instant, events: true}}
  unready: {replicas: 0, behaviour: {neverReady: true}}
  unpulled: {replicas: 1, behaviour: {imagePullFailure: true}}
phases: [{name: up, steps: [scale: {workload: unready, to: 2, within: 20s}]}]
expect: [podStartup.max < 20s, podStartup.count == 3, errorLogs.count == 0]",
    )
    .await;
    run.assert_passed();
    assert!(check(&run, "accounted").message.ends_with("3 declared never ready"));
}
