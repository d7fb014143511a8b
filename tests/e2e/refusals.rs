//! Steps that are meant to be refused, and steps that go on through refusals.

use kubegale::report::Verdict::{Fail, Pass};
use serial_test::parallel;

use crate::{assert_check, check, run_beside_others};

#[tokio::test]
#[parallel]
async fn a_step_that_expects_a_refusal_passes_only_on_that_one() {
    let run = run_beside_others("
workloads: {web: {}}
phases:
  - name: p
    steps:
      - apply:
          objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {secrets: 0}}}]
          until: .status.hard.secrets == 0
      - apply: {objects: [{apiVersion: v1, kind: Secret, metadata: {name: s}}], copies: 2, expectRefusal: exceeded quota*secrets}
      - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, immutable: true}], expectRefusal: quota}
      - patch: {kind: ConfigMap, name: c, with: {data: {a: b}}, expectRefusal: immutable}
      - patch: {kind: cm, name: c, with: {dta: {a: b}}, expectRefusal: immutable}
      - delete: {kind: Namespace, name: default, expectRefusal: may not be deleted}
      - scale: {workload: web, to: 2, expectRefusal: no}").await;
    assert_check(&run, "2 × Secret", Pass, "2 writes refused");
    assert_check(&run, "apply ConfigMap", Fail, "configmap/c was accepted");
    assert_check(&run, "patch ConfigMap", Pass, "1 write refused");
    assert_check(&run, "patch cm", Fail, "refused for another reason");
    assert_check(&run, "delete Namespace", Pass, "1 write refused");
    assert_check(&run, "scale web", Fail, "web was accepted");
    assert_check(&run, "every pod", Pass, "2 started");
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_step_goes_on_through_an_outage_and_its_clock_with_it() {
    let run = run_beside_others("
phases:
  - name: p
    steps:
      - parallel:
          - [kill: kube-apiserver, sleep: 2s, start: kube-apiserver]
          - - sleep: 1s
            - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}], copies: 5, retryRefusals: true}
      - wait: {kind: ConfigMap, name: c-4, within: 1m}").await;
    let apply = check(&run, "apply");
    assert!(
        apply.verdict != Fail && apply.message.contains("retried") && apply.value > Some(1.0),
        "{apply:?}"
    );
    assert_eq!(check(&run, "wait for").samples, Some(1));
}
