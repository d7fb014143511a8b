//! `apply` does what kubectl does.

use kubegale::{Backend, ErrorKind, Options, report::Verdict};
use serial_test::{parallel, serial};

use crate::{assert_check, options, run_beside_others, with_nodes};

#[tokio::test]
#[parallel]
async fn what_kubectl_takes_is_taken() {
    let run = run_beside_others(
        "
phases:
  - name: upgrade
    steps:
      - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c, finalizers: [example.com/old]}}]}
      - patch: {kind: cm, name: c, with: {data: {theirs: kept}}}
      - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c, finalizers: [example.com/new]}}]}
      - wait: {kind: cm, name: c, until: '.metadata.finalizers[0] == example.com/new', timeout: 5s}
      - wait: {kind: cm, name: c, until: '.metadata.finalizers[-1] == example.com/new', timeout: 5s}
      - wait: {kind: cm, name: c, until: .data.theirs == kept, timeout: 5s}
  - name: pods
    steps:
      - apply:
          copies: 3
          until: '.spec.volumes[0].configMap.defaultMode == 493'
          timeout: 5s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {generateName: probe-}
              spec:
                containers: [{name: main, image: app}]
                volumes: [{name: c, configMap: {name: c, defaultMode: 0755}}]
      - wait: {kind: pods.v1., count: 3, until: Ready, timeout: 30s}
      - wait: {kind: leases.v1.coordination.k8s.io, namespace: kube-node-lease, name: workers-0, timeout: 30s}
expect: [podStartup.count == 3, errorLogs.count == 0]",
    )
    .await;
    run.assert_passed();
}

/// Plays each step, and expects it to be refused as bad input with all the words beside it.
async fn assert_refused(options: &Options, cases: &[(&str, &[&str])]) {
    let scenario = with_nodes("\nexpect: [errorLogs.count == 0]");
    let run = kubegale::run_with(&scenario, options, async |test| {
        for (index, (step, words)) in cases.iter().enumerate() {
            let alone = with_nodes(&format!(
                "\nphases: [{{name: p, steps: [{step}]}}]\nexpect: [errorLogs.count == 0]"
            ));
            let steps = alone.phases[0].steps.clone();
            let error = test.phase(&format!("case-{index}"), steps).await.unwrap_err();
            let says_all = words.iter().all(|it| error.to_string().contains(it));
            assert!(error.kind() == ErrorKind::BadInput && says_all, "{step}: {error}");
        }
        Ok(())
    });
    assert_ne!(run.await.unwrap().report().verdict, Verdict::Pass);
}

const MISSPELT: (&str, &[&str]) =
    ("apply: {files: [misspelt.yaml]}", &["misspelt.yaml:18: Deployment web: ", "imagePullPolcy"]);

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn what_kubectl_refuses_is_refused_with_its_place() {
    let cases: [(_, &[_]); _] = [
        MISSPELT,
        (
            "apply: {objects: [{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: a}}]}",
            &["Deploymnet a", "no such kind in apps/v1"],
        ),
        ("wait: {kind: widgets}", &["unknown kind `widgets`"]),
        (
            "apply: {objects: [{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {
                maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web},
                behavior: {scaleUp: {tolerance: 0.01}}}}]}",
            &["dropped `tolerance`"],
        ),
    ];
    assert_refused(&options().side_by_side(), &cases).await;
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_release_without_field_validation_refuses_an_unknown_field_too() {
    assert_refused(&options().backend(Backend::Local).kubernetes("1.18"), &[MISSPELT]).await;
}

#[tokio::test]
#[parallel]
async fn a_webhook_that_was_left_out_matters_only_once_it_is_called() {
    let webhook = |name: &str, resource: &str| {
        format!(
            "{{name: {name}.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {{service: {{name: hooks, namespace: shop}}}},
              rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [{resource}]}}]}}"
        )
    };
    let run = run_beside_others(&format!(
        "
mayLeaveOut: [excused.example.com]
phases:
  - name: install
    steps:
      - apply: {{objects: [{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: shop}}, webhooks: [{}, {}, {}]}}]}}
      - apply: {{objects: [{{apiVersion: v1, kind: Secret, metadata: {{name: s}}}}], within: 30s}}
expect: [errorLogs.count == 0]",
        webhook("called", "secrets"),
        webhook("excused", "secrets"),
        webhook("idle", "limitranges"),
    ))
    .await;
    assert_eq!(run.report().verdict, Verdict::Inconclusive);
    assert_check(&run, "webhook", Verdict::Inconclusive, "to serve 1 webhook,");
    let call = "called.example.com: it was asked about CREATE Secret s";
    assert_check(&run, "webhook", Verdict::Inconclusive, call);
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn an_old_status_answers_no_wait_and_the_run_outlasts_a_rollout() {
    let run = run_beside_others(
        "
workloads: {web: {replicas: 3, behaviour: {start: 1s}}}
phases:
  - name: install
    steps:
      - apply:
          objects:
            - apiVersion: apiextensions.k8s.io/v1
              kind: CustomResourceDefinition
              metadata: {name: tills.example.com}
              spec:
                group: example.com
                scope: Namespaced
                names: {kind: Till, plural: tills}
                versions:
                  - name: v1
                    served: true
                    storage: true
                    subresources: {status: {}}
                    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
            - {apiVersion: example.com/v1, kind: Till, metadata: {name: a}, spec: {size: 1}}
      - patch: {kind: Till, subresource: status, with: {status: {conditions: [{type: Ready, status: 'True'}]}}}
  - {name: label, steps: [patch: {kind: Till, with: {metadata: {labels: {a: b}}}}, wait: {kind: Till, until: Ready, timeout: 10s}]}
  - {name: resize, steps: [patch: {kind: Till, with: {spec: {size: 2}}}, wait: {kind: Till, until: Ready, timeout: 2s}]}
  - name: answer
    steps:
      - patch: {kind: Till, subresource: status, with: {status: {size: 2}}}
      - wait: {kind: Till, until: Ready, timeout: 10s}
  - {name: roll, steps: [patch: {kind: deploy, with: {spec: {template: {metadata: {labels: {a: b}}}}}, until: exists}]}
expect: [podStartup.count == 6]",
    )
    .await;
    assert_check(&run, "label: wait", Verdict::Pass, "");
    assert_check(&run, "resize: wait", Verdict::Inconclusive, "a status from before");
    assert_check(&run, "answer: wait", Verdict::Pass, "");
    assert_check(&run, "accounted", Verdict::Pass, "6 started, 3 went away");
}
