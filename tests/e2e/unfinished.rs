//! What never happens fails, and the report says why.

use std::time::Duration;

use kubegale::{
    report::Verdict,
    scenario::{NodeGroup, Scale, Scenario, Workload},
};
use serial_test::parallel;

use crate::{check, options, run_side_by_side};

#[tokio::test]
#[parallel]
async fn a_delete_that_is_refused_or_held_up_is_not_done() {
    let scenario = crate::with_nodes(
        "
phases:
  - name: p
    steps:
      - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/theirs]}}]}
      - delete: {kind: ConfigMap, name: held, timeout: 2s}
      - delete: {kind: Namespace, name: default, within: 5s}",
    );
    let error = kubegale::run(&scenario, &options().side_by_side()).await.unwrap_err();
    assert!(error.to_string().contains("may not be deleted"), "{error}");
    let run = error.partial_run().unwrap();
    let (held, refused) = (check(run, "delete ConfigMap"), check(run, "delete Namespace"));
    assert!(
        held.verdict == Verdict::Fail && held.evidence[0].contains("example.com/theirs"),
        "{held:?}"
    );
    assert_eq!(refused.verdict, Verdict::Inconclusive);
}

#[tokio::test]
#[parallel]
async fn a_pod_that_fits_nowhere_is_blamed_on_its_request() {
    let scenario = Scenario::new("misfit")
        .nodes("workers", NodeGroup::new(3))
        .workload("web", Workload::new(0).cpu("64".parse().unwrap()))
        .phase("up", [Scale::new("web", 1).timeout(Duration::from_secs(3))])
        .expect("podStartup.max < 5s".parse().unwrap());
    let run = run_side_by_side(&scenario).await;
    let startup = check(&run, "podStartup");
    assert_eq!(startup.verdict, Verdict::Fail);
    assert!(startup.evidence[0].contains("Insufficient cpu"), "{startup:?}");
}
