//! Steps side by side, in the background and in loops.

use kubegale::report::Verdict::Pass;
use serial_test::parallel;

use crate::{assert_check, check, run_beside_others};

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_background_branch_ends_with_its_phase_and_mends_what_it_broke() {
    let run = run_beside_others("
workloads: {web: {replicas: 4}, more: {replicas: 0}, all: {replicas: 0}}
processes: {operator: {command: [sleep, '600']}}
phases:
  - name: storm
    steps:
      - background: [repeat: {for: 1h, steps: [churn: {workload: web, share: 50%, within: 1m}, sleep: 500ms]}]
      - background: [kill: operator, sleep: 1h, start: operator]
      - background: [scale: {workload: more, to: 200, rate: 2/s}]
      - background: [run: {command: [sleep, '600']}]
      - background: [scale: {workload: all, to: 9, rate: 1/s, within: 1m}]
      - background:
          - apply:
              objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: 'c${{ copy }}'}}]
              copies: 5000
              rate: 5/s
              arrivals: poisson
      - sleep: 6s
  - name: after
    steps: [stop: operator, wait: {workload: web, ready: 4, within: 1m}]").await;
    run.assert_passed();
    assert_check(&run, "operator keeps running", Pass, "2 starts");
    assert_check(&run, "(background, round 1)", Pass, "pods");
    assert_check(&run, "scale all", Pass, "9 pods");
    for name in ["scale more", "run sleep", "apply 5000"] {
        assert_check(&run, name, Pass, "the phase's end cut it short");
    }
    assert!(check(&run, "apply 5000").samples < Some(500) && run.report().phases[0].seconds < 60.0);
    assert_eq!(run.detail().lanes.len(), 7);
}

#[tokio::test]
#[parallel]
async fn a_selector_reaches_nodes_that_were_made_later_and_fails_if_it_finds_none() {
    let run = run_beside_others(
        "
phases:
  - name: p
    steps:
      - parallel:
          - wait: {kind: Node, count: 6, until: Ready, within: 1m}
          - - sleep: 1s
            - cordon: {names: [workers-0]}
            - apply:
                objects:
                  - {apiVersion: v1, kind: Node, metadata: {name: late-$COPY, labels: {pool: late}}}
                copies: 3
      - cordon: {selector: pool=late, count: 2}
      - wait: {kind: Node, name: late-1, until: .spec.unschedulable == true, within: 1m}
      - removeNodes: {selector: 'pool in (late)'}
      - wait: {kind: Node, selector: pool=late, until: gone, within: 1m}
      - removeNodes: {selector: kubernetes.io/hostname=workers-1}
      - restoreNodes: {selector: kubernetes.io/hostname=workers-1}
      - wait: {group: workers, ready: 3, within: 1m}
      - drain: {selector: pool=late}",
    )
    .await;
    let failed = Vec::from_iter(
        run.report().checks.iter().filter(|it| it.verdict != Pass).map(|it| &it.name),
    );
    assert_eq!(failed, ["p: drain all nodes with pool=late"]);
}
