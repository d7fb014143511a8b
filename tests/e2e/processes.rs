//! Processes under test, and changes to the control plane.

use kubegale::report::Verdict;
use serial_test::parallel;

use crate::{assert_check, check, run_beside_others};

#[tokio::test]
#[parallel]
async fn settings_reach_the_control_plane_and_its_calls_are_counted() {
    let run = run_beside_others(
        "
cluster:
  kube-controller-manager: {flags: {concurrent-replicaset-syncs: 2}}
  kube-apiserver: {featureGates: {PodObservedGenerationTracking: false}}
  kube-scheduler:
    config:
      profiles:
        - plugins: {score: {disabled: [name: '*'], enabled: [name: NodeResourcesFit]}}
          pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
workloads: {web: {replicas: 0, cpu: 1}}
phases: [{name: up, steps: [scale: {workload: web, to: 20}]}, {name: idle, steps: [sleep: 2s]}]
expect:
  - {that: apiCalls.writes == 20, component: kube-scheduler, resource: pods/binding}
  - {that: apiCalls.writes == 20, component: kube-controller-manager, verb: POST, resource: pods, during: up}
  - {that: apiCalls.latency.p99 < 5s, component: fake-node}
  - {that: apiCalls.count == 0, component: fake-node, during: idle}
  - errorLogs.count == 0",
    )
    .await;
    run.assert_passed();
    let history = std::fs::read_to_string(run.dir().join("history.jsonl")).unwrap();
    let used = (0..3).filter(|number| history.contains(&format!(r#""node":"workers-{number}""#)));
    assert_eq!(used.count(), 1, "the scheduler was told to pack");
    let flags = format!("{:?}", run.report().setup.components);
    assert!(flags.contains("syncs=2") && flags.contains("Tracking=false"), "{flags}");
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn each_way_to_end_is_judged() {
    let run = run_beside_others(
        r#"
processes:
  crashing: {command: [sh, -c, 'trap "kill -SEGV $$" TERM; sleep 600 & wait']}
  panicking: {command: [sh, -c, 'trap "echo panic: closed twice; exit 2" TERM; sleep 600 & wait']}
  deaf: {command: [sh, -c, 'trap "" TERM; sleep 600']}
  late: {command: [sh, -c, 'sleep 1; exit 5']}
phases:
  - {name: stop, steps: [sleep: 500ms, stop: crashing, stop: panicking, stop: deaf, start: late]}
expect: [{that: errorLogs.count == 0, component: fake-node}]"#,
    )
    .await;

    assert_check(&run, "crashing keeps", Verdict::Fail, "SIGSEGV");
    assert_check(&run, "panicking keeps", Verdict::Fail, "panic: closed twice");
    assert_check(&run, "deaf keeps", Verdict::Fail, "was killed");
    assert_check(&run, "late keeps", Verdict::Fail, "ended by itself (exit status: 5)");
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_flood_of_errors_is_counted_in_a_small_history() {
    let run = run_beside_others(
        r#"
processes:
  loud: {command: [sh, -c, 'seq -f "level=error msg=\"item %.0f failed\"" 1000000; sleep 600']}
expect: [{that: errorLogs.count == 0, component: loud}]"#,
    )
    .await;
    assert_eq!(check(&run, "errorLogs").value, Some(1e6));
    assert!(run.dir().join("history.jsonl").metadata().unwrap().len() < 1 << 20);
}
