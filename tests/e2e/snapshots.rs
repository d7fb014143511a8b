//! A dump of one cluster, applied to another.

use std::{fs, io, net::TcpListener, process::Command};

use kubegale::{
    Backend, Cluster, Options,
    report::Verdict,
    scenario::{Apply, NodeGroup, Scenario},
};
use serde_json::{Value, json};
use serial_test::parallel;

use crate::{assert_check, options};

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_raw_dump_of_everything_comes_ready_with_the_same_pods() {
    let home = tempfile::tempdir().unwrap();
    let old = Cluster::start(NodeGroup::new(3).zone("east"), &Options::new().load_balancers())
        .await
        .unwrap();
    old.apply(Apply::file(concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/dumped.yaml"))).await.unwrap();
    let program = old.kubectl().await.unwrap();
    let kubectl = |arguments: &str| {
        let mut command = Command::new(&program);
        let output = command
            .env("KUBECONFIG", old.kubeconfig())
            .env("HOME", home.path())
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    };
    kubectl("wait -n shop --for=condition=Complete job/migrate --timeout=2m");
    kubectl("rollout status -n shop deployment/web statefulset/db daemonset/agent --timeout=2m");
    let kinds = kubectl("api-resources --verbs=list -o name").trim().replace('\n', ",");
    fs::write(home.path().join("dump.yaml"), kubectl(&format!("get {kinds} -A -o yaml"))).unwrap();
    drop(old);

    let scenario = "version: 1
name: copy
phases:
  - name: all
    steps:
      - apply: {files: [dump.yaml], snapshot: true, within: 2m}
      - wait: {kind: Node, selector: topology.kubernetes.io/zone=east, count: 3, until: Ready}
      - wait: {kind: Pod, namespace: shop, count: 9, until: Ready}
expect: [podStartup.count == 9, errorLogs.count == 0]";
    let scenario = Scenario::from_yaml(scenario).unwrap().relative_to(home.path());
    let run =
        kubegale::run(&scenario, &options().backend(Backend::Local).side_by_side()).await.unwrap();
    run.assert_passed();
    let skipped = run.report().skipped.join("\n");
    for line in [
        "what had ended: Job shop/migrate",
        "taints and sizes: Node node-0, node-1, node-2",
        ".spec.clusterIP",
    ] {
        assert!(skipped.contains(line), "{line}: {skipped}");
    }
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_copy_connects_to_no_address_of_its_dump() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let by_url = json!({"url": format!("https://127.0.0.1:{port}/review")});
    let service = json!({"namespace": "default", "name": "external", "port": port});
    let build_webhook = |name: &str, config: &Value| {
        json!({
            "name": name, "clientConfig": config, "admissionReviewVersions": ["v1"],
            "sideEffects": "None", "failurePolicy": "Ignore", "timeoutSeconds": 1,
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
        })
    };
    let build_version = |name: &str| json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": {"type": "object"}}});
    let admission = "admissionregistration.k8s.io/v1";
    let dump = json!([
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "external"},
         "spec": {"type": "ExternalName", "externalName": "localhost"}},
        {"apiVersion": admission, "kind": "MutatingWebhookConfiguration", "metadata": {"name": "m"},
         "webhooks": [build_webhook("url.example.com", &by_url)]},
        {"apiVersion": admission, "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "v"},
         "webhooks": [build_webhook("service.example.com", &json!({"service": service}))]},
        {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.far.example.com"},
         "spec": {"group": "far.example.com", "version": "v1", "groupPriorityMinimum": 100,
                  "versionPriority": 100, "insecureSkipTLSVerify": true, "service": service}},
        {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.example.com"},
         "spec": {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                  "versions": [build_version("v1"), build_version("v2")],
                  "conversion": {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": by_url}}}},
        {"apiVersion": "example.com/v2", "kind": "Widget", "metadata": {"name": "w"}},
    ]);
    // The replaced workload shares the Service's namespace, and so could be what serves it.
    let scenario_text = json!({
        "version": 1,
        "name": "copy",
        "processes": {"operator": {"command": ["sleep", "600"], "replaces": "deployment/operator"}},
        "phases": [{"name": "copy", "steps": [
            {"apply": {"objects": dump, "snapshot": true, "within": "60s"}},
            {"run": {"command": ["kubectl", "create", "secret", "generic", "new"]}},
        ]}],
    });
    let scenario = Scenario::from_yaml(scenario_text.to_string()).unwrap();
    let run =
        kubegale::run(&scenario, &options().backend(Backend::Local).side_by_side()).await.unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
    let remedy = "mayLeaveOut: [service.example.com, url.example.com, widgets.example.com]";
    assert_check(&run, "no webhook is missed", Verdict::Inconclusive, remedy);
    let skipped = run.report().skipped.join("\n");
    for expected in [
        "url.example.com of MutatingWebhookConfiguration m: a copy of a cluster never calls its URL",
        "webhook URLs: CustomResourceDefinition widgets.example.com",
        "the host in .spec.externalName: Service external",
        "APIService v1.far.example.com",
    ] {
        assert!(skipped.contains(expected), "{expected}: {skipped}");
    }
}
