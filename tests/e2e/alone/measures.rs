//! Known delays of rules, controllers and webhooks, as measures and the diagnosis show them.

use std::net::TcpListener;

use kubegale::report::{
    Cause,
    Verdict::{Fail, Pass},
};
use serial_test::serial;

use crate::{assert_check, check, run_with_nodes};

#[tokio::test]
#[serial]
async fn a_rule_takes_its_delay_and_one_object_in_100_that_never_arrives_is_named() {
    let run = run_with_nodes("
rules: [{kind: Widget, selector: number!=n13, after: 300ms, condition: Admitted}]
measures: {admission: {kind: Widget, from: created, to: Admitted}}
phases:
  - name: p
    steps:
      - apply:
          files: [widgets.yaml]
      # For 5 s, the API server holds back each create of a new kind, which would make one burst of these.
      - sleep: 5s
      - apply:
          objects: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: 'w-${{ copy }}', labels: {number: 'n${{ copy }}'}}}]
          copies: 100
          rate: 50/s
expect: [admission.p50 < 2s, admission.p99 < 2s, admission.max < 2s, {that: apiCalls.writes == 99, component: rules}]").await;
    let median = check(&run, "p50").value.unwrap();
    assert!((0.29..0.45).contains(&median), "{median}");
    assert_eq!(["p99", "max", "apiCalls"].map(|it| check(&run, it).verdict), [Pass, Fail, Pass]);
    assert_check(
        &run,
        "every object arrives",
        Fail,
        "widget/w-13: never; it has no condition Admitted",
    );
    assert!(
        run.report()
            .clients
            .iter()
            .any(|it| it.client == "kubegale rules" && it.calls["PATCH"] == 99)
    );
}

fn jobs(flags: &str, pace: &str) -> String {
    format!("
cluster: {{kube-controller-manager: {{flags: {{{flags}}}}}}}
phases:
  - name: p
    steps:
      - apply:
          objects: [{{apiVersion: batch/v1, kind: Job, metadata: {{name: j}}, spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: c, image: i}}]}}}}}}}}]
          {pace}
          until: Complete
          within: 2m")
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn one_job_worker_shows_as_the_job_queue_and_a_healthy_pace_as_nothing() {
    let slow = run_with_nodes(&jobs("concurrent-job-syncs: 1", "copies: 300")).await;
    let found = &slow.report().diagnosis;
    let names_it = |text: &str| {
        text.contains("`job` of kube-controller-manager") && text.contains("was waiting")
    };
    assert!(
        found.iter().any(|it| it.cause == Cause::WorkQueue && names_it(&it.message)),
        "{found:#?}"
    );
    let healthy = run_with_nodes(&jobs("", "copies: 50\n          rate: 10/s")).await;
    healthy.assert_passed();
    assert_eq!(healthy.report().diagnosis, []);
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_slow_webhook_is_named_and_only_the_response_time_has_it() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let scenario = crate::with_nodes(&format!("
phases:
  - name: p
    steps:
      - apply:
          objects:
            - apiVersion: admissionregistration.k8s.io/v1
              kind: ValidatingWebhookConfiguration
              metadata: {{name: slow}}
              webhooks:
                - name: slow.example.com
                  clientConfig: {{url: 'https://{}/'}}
                  rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}}]
                  admissionReviewVersions: [v1]
                  sideEffects: None
                  failurePolicy: Ignore
                  timeoutSeconds: 2
      - sleep: 1s
      - apply: {{objects: [{{apiVersion: v1, kind: Secret, metadata: {{name: s}}}}], copies: 10}}
expect:
  - {{that: apiLatency.object.max <= 1s, resource: secrets}}
  - {{that: apiResponseTime.object.max <= 1s, resource: secrets}}
  - {{that: apiResponseTime.object.mean <= 1s, resource: secrets}}", silent.local_addr().unwrap()));
    let run = kubegale::run(&scenario, &crate::options().backend(kubegale::Backend::Local))
        .await
        .unwrap();
    assert_check(&run, "apiLatency", Pass, "with queues and webhooks, 2s to 3s (POST secrets)");
    assert_check(&run, "apiResponseTime.object.max", Fail, "2s to 3s");
    assert_check(&run, "apiResponseTime.object.mean", Fail, "2.");
    let report = run.report();
    assert!(
        report
            .api_calls
            .iter()
            .any(|it| it.resource == "secrets" && it.p99_with_waits == Some(3.0))
    );
    assert!(
        report
            .diagnosis
            .iter()
            .any(|it| it.cause == Cause::SlowWebhook && it.message.contains("slow.example.com")),
        "{:#?}",
        report.diagnosis
    );
}
