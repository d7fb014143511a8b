//! The operator as it runs from its manifests, and what is said when those are wrong.
#![cfg(target_os = "linux")]

use std::{fs, path::Path};

use kubegale::{
    Error, ErrorKind, Options, Run,
    report::{Check, Verdict},
    scenario::Scenario,
};

const OPERATOR: &str = env!("CARGO_BIN_EXE_example-operator");
const REPLACES: &str = "replaces: greetings/deployment/operator";
const INSTALL: &str = "apply: {files: [crd.yaml, install.yaml], timeout: 20s}";
const GREET: &str = "apply: {files: [greeting.yaml], copies: 3, until: Ready, within: 60s}";

/// Runs `scenario` beside the operator's files, with `edits` made in its manifests.
async fn run(scenario: &str, edits: &[(&str, &str)]) -> Result<Run, Error> {
    let folder = tempfile::tempdir().unwrap();
    for file in ["crd.yaml", "greeting.yaml", "install.yaml"] {
        let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap();
        fs::write(
            folder.path().join(file),
            edits.iter().fold(text, |text, (old, new)| text.replace(old, new)),
        )
        .unwrap();
    }
    let scenario =
        Scenario::from_yaml(scenario.replace("../../target/release/example-operator", OPERATOR))?;
    let options = Options::from_env()?.out(concat!(env!("CARGO_TARGET_TMPDIR"), "/runs"));
    kubegale::run(&scenario.relative_to(folder.path()), &options.side_by_side()).await
}

/// `keys` are those of the process, beside its command.
fn scenario(keys: &str, steps: &[&str]) -> String {
    format!(
        "version: 1\nname: manifests\nnodes: {{workers: {{count: 1}}}}\n\
         processes: {{operator: {{command: ['{OPERATOR}'], {keys}}}}}\n\
         phases: [{{name: all, steps: [{}]}}]\nexpect: [apiCalls.count > 0]",
        steps.join(", ")
    )
}

#[track_caller]
fn assert_check(run: &Run, name: &str, verdict: Verdict, quote: &str) {
    let checks = &run.report().checks;
    let is_it = |it: &Check| {
        it.name.contains(name)
            && it.verdict == verdict
            && format!("{} {:?}", it.message, it.evidence).contains(quote)
    };
    assert!(checks.iter().any(is_it), "{quote}: {checks:#?}");
}

#[tokio::test]
async fn the_webhook_is_called_and_a_killed_leader_is_replaced() {
    let run = run(include_str!("../failover.yaml"), &[]).await.unwrap();
    run.assert_passed();
    assert_check(&run, "keeps running", Verdict::Pass, "3 starts");
    let (report, failover) =
        (run.report(), run.report().checks.iter().find(|it| it.name.starts_with("failover.max")));
    assert!(failover.unwrap().value > Some(2.0), "the Lease lasts 3 s: {failover:?}");
    assert!(
        report.webhooks[0].name == "greetings.example.com" && report.webhooks[0].count >= 121,
        "{:?}",
        report.webhooks
    );
    assert!(
        report.clients.iter().any(|it| it.client == "operator" && it.calls["PATCH"] >= 240),
        "{:?}",
        report.clients
    );
}

#[tokio::test]
async fn a_plain_process_serves_the_webhook_by_hand() {
    let keys = "services: {greetings/webhook: $FREE_PORT_WEBHOOK}, ready: 'http://127.0.0.1:$FREE_PORT_HTTP/readyz', \
        env: {HTTP_ADDRESS: '127.0.0.1:$FREE_PORT_HTTP', WEBHOOK_ADDRESS: '127.0.0.1:$FREE_PORT_WEBHOOK', CERTIFICATES: $CERT_DIR}";
    let run = run(&scenario(keys, &[INSTALL, "start: operator", "restart: operator", GREET]), &[])
        .await
        .unwrap();
    run.assert_passed();
    assert_eq!(run.report().webhooks[0].count, 3);
}

#[tokio::test]
async fn a_wrong_workload_is_refused_before_the_boot() {
    let error = run(&scenario("replaces: greetings/deployment/opertor", &[INSTALL]), &[])
        .await
        .unwrap_err();
    assert!(error.kind() == ErrorKind::BadInput && error.partial_run().is_none());
    assert!(error.to_string().contains("did you mean `greetings/deployment/operator`"), "{error}");
}

#[tokio::test]
#[ignore = "it waits"]
async fn each_step_and_a_rollout_reach_the_replicas() {
    let pods = |state| {
        format!("wait: {{kind: Pod, namespace: greetings, until: {state}, count: 2, timeout: 30s}}")
    };
    let steps = [
        INSTALL,
        "pause: operator/leader",
        "resume: operator",
        "sleep: 3s",
        "stop: operator",
        &pods("Ready=False"),
        "start: operator",
        &pods("Ready"),
        "rollout: {workload: greetings/deployment/operator, within: 60s}",
        GREET,
    ];
    let run = run(&scenario(REPLACES, &steps), &[]).await.unwrap();
    run.assert_passed();
    assert_check(
        &run,
        "keeps running",
        Verdict::Pass,
        "7 starts; after SIGTERM, it ended (exit status: 0); it was started again when it ended after a pause",
    );
}

#[tokio::test]
#[ignore = "it waits"]
async fn a_missing_secret_is_named() {
    let run = run(
        &scenario(REPLACES, &[INSTALL]),
        &[("{secretName: webhook-tls}", "{secretName: other}")],
    )
    .await
    .unwrap();
    assert_eq!(run.report().verdict, Verdict::Fail);
    assert_check(&run, "keeps running", Verdict::Inconclusive, r#"secret \"other\" not found"#);
}

#[tokio::test]
#[ignore = "it waits"]
async fn a_missing_mount_is_named_by_the_program() {
    let run = run(
        &scenario(REPLACES, &[INSTALL]),
        &[("mountPath: /etc/greetings/tls", "mountPath: /tls")],
    )
    .await
    .unwrap();
    assert_check(&run, "keeps running", Verdict::Fail, "no certificate in /etc/greetings/tls");
}

#[tokio::test]
#[ignore = "it waits"]
async fn a_probe_that_never_passes_is_quoted() {
    let run =
        run(&scenario(REPLACES, &[INSTALL]), &[("path: /readyz", "path: /ready")]).await.unwrap();
    assert_check(
        &run,
        "accounted for",
        Verdict::Fail,
        "Readiness probe failed: GET http://127.0.0.1:8080/ready: it answered 404",
    );
}

#[tokio::test]
#[ignore = "it waits"]
async fn a_failed_liveness_probe_fails_even_a_short_run() {
    let probe = "livenessProbe: {exec: {command: [ls, /etc/greetings/tls/none]}, periodSeconds: 1}\n          readinessProbe:";
    let run = run(&scenario(REPLACES, &[INSTALL]), &[("readinessProbe:", probe)]).await.unwrap();
    assert_check(&run, "keeps running", Verdict::Fail, "/etc/greetings/tls/none");
}

#[tokio::test]
#[ignore = "it waits"]
async fn a_refused_certificate_is_named_and_cannot_pass_when_it_is_ignored() {
    let (scenario, wrong) = (
        scenario(REPLACES, &[INSTALL, GREET]),
        ("[webhook.greetings.svc]", "[other.greetings.svc]"),
    );
    let error = run(&scenario, &[wrong]).await.unwrap_err();
    assert!(error.to_string().contains("certificate is valid for other.greetings.svc"), "{error}");
    let run =
        run(&scenario, &[wrong, ("failurePolicy: Fail", "failurePolicy: Ignore")]).await.unwrap();
    assert_check(
        &run,
        "each webhook answers",
        Verdict::Inconclusive,
        "greetings.example.com: 3 calls failed",
    );
}

#[tokio::test]
#[ignore = "it waits"]
async fn a_phase_without_a_pod_proves_nothing_of_the_operator() {
    let scenario = scenario(REPLACES, &[INSTALL, "scale: {workload: greetings/deployment/operator, to: 0}"])
        .replace("}]\nexpect: [", "}, {name: idle, steps: [sleep: 1s]}]\nexpect: [{that: apiCalls.writes == 0, during: idle}, ");
    assert_check(
        &run(&scenario, &[]).await.unwrap(),
        "during idle",
        Verdict::Inconclusive,
        "did not run",
    );
}

#[tokio::test]
#[ignore = "it waits"]
async fn a_webhook_that_cannot_be_reached_has_refused_nothing() {
    let refused = "{apply: {files: [greeting.yaml], expectRefusal: greetings.example.com}}";
    let wrong = ("[webhook.greetings.svc]", "[other.greetings.svc]");
    let run = run(&scenario(REPLACES, &[INSTALL, refused]), &[wrong]).await.unwrap();
    assert_check(&run, "is refused", Verdict::Fail, "failed calling webhook");
}
