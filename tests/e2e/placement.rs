//! The built-in measures of where pods go, and of what follows from that.

use kubegale::{
    report::Verdict::{Fail, Pass},
    scenario::Scenario,
};
use serial_test::parallel;

use crate::{assert_check, check, run_side_by_side};

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn zones_at_45_42_and_13_fail_a_skew_of_1() {
    let scenario = Scenario::from_yaml("
version: 1
name: skew
nodes:
  a: {count: 1, zone: a, pods: 45, cpu: 10}
  b: {count: 1, zone: b, pods: 42, cpu: 10}
  c: {count: 1, zone: c, pods: 13, cpu: 5}
workloads: {web: {replicas: 0, cpu: 100m}}
phases:
  - name: up
    steps:
      - apply: {namespace: kubegale, objects: [{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {kubegale.io/workload: web}, ports: [port: 80]}}]}
      - scale: {workload: web, to: 100}
expect:
  - {that: topologySkew.final <= 1, workload: web}
  - requestedShare.cpu.final == 40%
  - endpointLatency.count == 100
  - endpointLatency.max < 1m
  - preemptedPods.count == 0
  - {that: podStartup.count == 100, namespace: kubegale, selector: kubegale.io/workload=web}");
    let run = run_side_by_side(&scenario.unwrap()).await;
    assert_check(&run, "topologySkew", Fail, "32 at the end");
    assert_eq!(
        run.report().checks.iter().filter(|it| it.verdict != Pass).count(),
        1,
        "{:#?}",
        run.report().checks
    );
    assert!(
        run.report().phases[0]
            .measures
            .iter()
            .any(|it| it.name == "schedulingThroughput" && it.rate > Some(0.0))
    );
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_victim_is_counted_and_the_node_that_another_program_makes_for_it_is_timed() {
    let scenario = Scenario::from_yaml("
version: 1
name: preemption
nodes: {n: {count: 1, cpu: 2}}
workloads: {web: {replicas: 1, cpu: 2}}
phases:
  - name: p
    steps:
      - apply:
          objects:
            - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
      - sleep: 1s
      - apply:
          until: Ready
          objects:
            - {apiVersion: v1, kind: Pod, metadata: {name: urgent}, spec: {priorityClassName: high, containers: [{name: c, image: i, resources: {requests: {cpu: 2}}}]}}
      - wait: {kind: Pod, namespace: kubegale, until: PodScheduled=False}
      - sleep: 1s
      - apply:
          objects:
            - apiVersion: v1
              kind: Node
              metadata: {name: extra, labels: {kubegale.io/fake: 'true'}, annotations: {kwok.x-k8s.io/node: fake}}
              status: {capacity: {cpu: 2, pods: 9, memory: 1Gi}, allocatable: {cpu: 2, pods: 9, memory: 1Gi}}
      - wait: {workload: web, ready: 1, timeout: 1m}
expect: [preemptedPods.count == 0, nodeScaleUp.max < 1m]");
    let run = run_side_by_side(&scenario.unwrap()).await;
    assert_check(&run, "preemptedPods", Fail, "1 pod, limit == 0\nkubegale/web-");
    assert_check(&run, "nodeScaleUp", Pass, "1 pod");
    assert!(check(&run, "nodeScaleUp").value > Some(0.9));
}
