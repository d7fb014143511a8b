//! The fake cloud, under the stand-in autoscaler and under steps.

use kubegale::{report::Verdict, scenario::Scenario};
use serial_test::{parallel, serial};

use crate::{check, run, run_side_by_side};

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn pods_get_the_nodes_that_they_need_and_a_misfit_fails_promptly() {
    let run = run(&Scenario::from_yaml(include_str!("spread.yaml")).unwrap()).await;
    let report = run.report();
    let amiss = Vec::from_iter(
        report.checks.iter().filter(|it| it.verdict != Verdict::Pass).map(|it| &it.name),
    );
    assert_eq!(
        amiss,
        ["misfit: scale huge to 1 within 300s", "every pod is accounted for"],
        "{:#?}",
        report.checks
    );
    let misfit = check(&run, "misfit");
    assert!(
        misfit.verdict == Verdict::Fail
            && misfit.message.contains("no group can take kubegale/huge-")
            && misfit.message.contains("Insufficient cpu"),
        "{misfit:?}"
    );
    assert!(report.phases[1].seconds < 60.0);
    assert!(check(&run, "autoscaler keeps running").message.contains("stand-in"));
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn the_books_stay_right_through_trouble() {
    run(&Scenario::from_yaml(include_str!("trouble.yaml")).unwrap()).await.assert_passed();
}

#[tokio::test]
#[parallel]
async fn steps_resize_a_group_and_reclaim_its_nodes() {
    let scenario = Scenario::from_yaml(
        "
version: 1
name: resize
nodes: {pool: {count: 1, max: 5, boot: 1s}}
phases:
  - name: p
    steps:
      - resize: {group: pool, to: 4, within: 20s}
      - wait: {group: pool, ready: 4, hold: 1s}
      - trouble: {group: pool, reclaim: 2}
      - wait: {group: pool, ready: 2, hold: 1s, timeout: 1s}
      - restart: cloud
      - resize: {group: pool, to: 1, within: 20s}
      - wait: {kind: Node, name: pool-2, until: '.spec.providerID == kubegale://pool-2', within: 5s}
      - trouble: {group: pool, quota: 1}
      - resize: {group: pool, to: 2}
expect: [nodes.max == 4, errorLogs.count == 0]",
    );
    let run = run_side_by_side(&scenario.unwrap()).await;
    let amiss = Vec::from_iter(run.report().checks.iter().filter(|it| it.verdict != Verdict::Pass));
    assert!(
        matches!(amiss[..], [refused] if refused.verdict == Verdict::Fail && refused.message.ends_with("quota of 1")),
        "{amiss:#?}"
    );
    assert!(check(&run, "resize pool to 4").value > Some(0.9));
}
