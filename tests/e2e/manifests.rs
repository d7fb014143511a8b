//! Users' manifests, and the steps on objects of any kind.

use kubegale::{ErrorKind, report::Verdict};
use serial_test::{parallel, serial};

use crate::{check, options, run_beside_others, run_with_nodes, with_nodes};

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_chart_is_installed_changed_and_removed() {
    let run = run_with_nodes(
        "
mayLeaveOut: [everything.example.com]
phases:
  - name: install
    steps:
      - apply: {files: [shop.yaml], namespace: shop, within: 60s}
      - wait: {kind: job, namespace: shop, until: Complete, within: 30s}
      - wait: {kind: pvc, count: 2, until: .status.phase == Bound, hold: 1s}
  - {name: grow, steps: [scale: {workload: shop/deployment/web, to: 10, within: 30s}]}
  - {name: roll, steps: [rollout: {workload: shop/deployment/web, within: 60s}]}
  - {name: churn, steps: [churn: {workload: shop/deployment/web, share: 25%, rate: 5/s, within: 30s}]}
  - name: custom
    steps:
      - patch: {kind: Till, subresource: status, with: {status: {replicas: 3}}, until: .status.replicas >= 3}
      - scale: {workload: shop/till/front, to: 3, within: 10s}
      - wait: {kind: tills.example.com, name: front, namespace: shop, until: .spec.replicas == 3}
  - name: remove
    steps:
      - delete: {kind: Deployment, namespace: shop, within: 30s}
      - wait: {kind: Pod, selector: app=web, until: gone, within: 30s}
expect:
  - {that: podStartup.count == 7, during: install}
  - {that: podStartup.min >= 500ms, workload: shop/deployment/web}
  - {that: podStartup.count == 6, during: grow}
  - {that: podStartup.count == 10, during: roll}
  - {that: podDeletion.count == 3, during: churn}
  - {that: podDeletion.count == 10, during: remove}
  - {that: objectLatency.min >= 500ms, kind: Deployment, during: install}
  - errorLogs.count == 0",
    )
    .await;
    run.assert_passed();
    let [skipped] = &run.report().skipped[..] else { panic!("{:?}", run.report().skipped) };
    assert!(skipped.starts_with("the webhook everything.example.com"), "{skipped}");
}

#[tokio::test]
#[parallel]
async fn what_does_not_happen_fails_and_says_what_was_seen() {
    let run = run_beside_others(
        "
phases:
  - name: make
    steps:
      - apply:
          objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c, finalizers: [example.com/hold]}}]
          copies: 6
          namespaces: 3
      - wait: {kind: cm, name: c-4, namespace: default-1, until: exists}
  - {name: stuck, steps: [delete: {kind: cm, name: c-0, namespace: default-0, timeout: 2s}]}
  - {name: nothing, steps: [patch: {kind: cm, selector: no=match, with: {data: {a: b}}}]}
  - name: blip
    steps:
      - apply: {files: [shop.yaml], until: exists}
      - wait: {kind: Job, name: migrate, until: .status.active == 1, hold: 1m}
expect: [{that: objectLatency.max < 1s, during: stuck}]",
    )
    .await;
    assert_eq!(check(&run, "make: wait").verdict, Verdict::Pass);
    for (name, quote) in [
        ("stuck:", "example.com/hold"),
        ("objectLatency", "default-0/configmap/c-0: never"),
        ("nothing:", "no such object"),
        ("blip: wait", "it held for only"),
    ] {
        let check = check(&run, name);
        assert!(
            check.verdict == Verdict::Fail && format!("{check:?}").contains(quote),
            "{check:?}"
        );
    }
}

#[tokio::test]
#[parallel]
async fn a_step_that_would_do_nothing_is_bad_input() {
    let database = "apply: {namespace: shop, objects: [{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {
        updateStrategy: {type: OnDelete}, selector: {matchLabels: {a: b}},
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: x}]}}}}], within: 60s}";
    let cases = [
        (
            "apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: Upper}}]}",
            "object 1 of the step: ConfigMap Upper: ",
        ),
        ("patch: {kind: sts, with: {spec: {replica: 5}}}", "unknown field"),
        ("rollout: {workload: shop/statefulset/db}", "would replace no pod"),
        ("wait: {kind: sts, name: db, until: gone}", "but in shop"),
        ("load: {workload: statefulset/db, cpu: 1}", "shop/statefulset/db"),
    ];
    let scenario = with_nodes(&format!("\nphases: [{{name: p, steps: [{database}]}}]"));
    let options = options().side_by_side();
    let run = kubegale::run_with(&scenario, &options, async |test| {
        for (step, complaint) in cases {
            let alone = with_nodes(&format!(
                "\nphases: [{{name: p, steps: [{step}]}}]\nexpect: [errorLogs.count == 0]"
            ));
            let error = test.phase(complaint, alone.phases[0].steps.clone()).await.unwrap_err();
            assert!(
                error.kind() == ErrorKind::BadInput && error.to_string().contains(complaint),
                "{error}"
            );
        }
        Ok(())
    });
    assert_ne!(run.await.unwrap().report().verdict, Verdict::Pass);
}
