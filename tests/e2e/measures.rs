//! Measures and rules on objects of any kind.

use kubegale::report::Verdict::{Inconclusive, Pass};
use serial_test::parallel;

use crate::{assert_check, check, run_beside_others};

#[tokio::test]
#[parallel]
async fn rules_take_objects_through_a_life_that_outlasts_the_steps_and_measures_follow_them() {
    let run = run_beside_others("
rules:
  - {kind: Widget, condition: Admitted, patch: {metadata: {finalizers: [example.com/hold]}, status: {phase: Queued}}}
  - {kind: Widget, when: Admitted, after: '${{ object.spec.millis }}ms', condition: Done, patch: {status: {phase: Done, took: '${{ object.spec.millis }}'}}}
  - {kind: widgets, when: Done, after: 500ms, delete: true}
  - {kind: Widget, when: deleted, after: 500ms, patch: {metadata: {finalizers: null}}}
measures:
  life: {kind: Widget, to: gone, by: class}
  removal: {kind: Widget, from: deleted, to: gone}
  both: {kind: Widget, where: Admitted}
  queued: {kind: Widget, where: .status.phase == Queued, sum: .spec.millis}
  took: {kind: Widget, sum: .status.took}
phases:
  - name: p
    steps:
      - run: {command: [kubectl, create, --validate=false, -f, widgets.yaml]}
      - sleep: 3s
      - apply:
          objects: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: 'w-${{ copy }}', labels: {class: 'c${{ copy % 2 }}'}}, spec: {millis: '${{ 3000 + copy % 2 * 1000 }}'}}]
          copies: 4
expect:
  - life.count == 4
  - life.max < 1m
  - removal.count == 4
  - {that: both.max == 2, selector: class=c1}
  - queued.max == 14000
  - queued.final == 0
  - took.max >= 4000").await;
    run.assert_passed();
    let life = |class| {
        run.report()
            .measures
            .iter()
            .find(|it| it.name == "life" && it.subject.as_deref() == Some(class))
            .unwrap()
            .mean
    };
    assert!(
        life("class=c0") > Some(3.5) && life("class=c1") > Some(4.5),
        "{:#?}",
        run.report().measures
    );
}

#[tokio::test]
#[parallel]
async fn a_misspelling_is_inconclusive_and_a_crd_that_is_deleted_leaves_no_gap() {
    let run = run_beside_others("
workloads: {web: {replicas: 2}}
rules:
  - {kind: Widget, patch: {status: {phse: Done}}}
  - {kind: Widget, when: Never, delete: true}
measures:
  kind: {kind: Widgit}
  field: {kind: Pod, where: .status.reasn == Evicted}
  evicted: {kind: Pod, where: .status.reason == Evicted}
  widgets: {kind: Widget}
phases:
  - name: p
    steps:
      - apply: {files: [widgets.yaml]}
      - apply: {objects: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}]}
      - sleep: 2s
      - delete: {files: [widgets.yaml]}
      - sleep: 2s
expect: [kind.max == 0, field.max == 0, evicted.max == 0, widgets.max == 1, widgets.final == 0, podStartup.count == 2]").await;
    assert_check(&run, "kind.max", Inconclusive, "unknown kind `Widgit`");
    assert_check(&run, "field.max", Inconclusive, "no `reasn`, but `reason`");
    assert_check(&run, "rule 1", Inconclusive, "status.phse");
    assert_check(&run, "rule 2", Inconclusive, "no object was in its state");
    assert_eq!(
        ["evicted", "widgets.max", "widgets.final", "podStartup"].map(|it| check(&run, it).verdict),
        [Pass; 4],
        "{:#?}",
        run.report().checks
    );
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_patch_that_is_made_from_the_object_undoes_no_later_change() {
    let run = run_beside_others("
rules:
  - {kind: ConfigMap, selector: a=b, after: 3s, patch: {data: {text: '${{ object.data.text }} and the rule'}}}
phases:
  - name: p
    steps:
      - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {a: b}}, data: {text: old}}]}
      - patch: {kind: ConfigMap, name: c, with: {data: {text: new}}}
endState:
  objects: {configmap/c: {.data.text: new and the rule, created: 1}}").await;
    run.assert_passed();
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_watch_of_an_idle_kind_needs_no_version_and_a_misspelt_end_state_cannot_pass() {
    let run = run_beside_others(r#"
phases:
  - name: p
    steps:
      - run: {command: [sh, -c, 'kubectl get --raw "/api/v1/secrets?watch=1&timeoutSeconds=4" | { ! grep ERROR; }']}
endState: {within: 1s, objects: {confgmap/c: {count: 0}}}"#).await;
    assert_check(&run, "p: run", Pass, "");
    assert_check(&run, "end state", Inconclusive, "did you mean `configmap`");
}
