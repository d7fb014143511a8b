//! What a process and a `run` command may do on an existing cluster.

use kubegale::report::Verdict;
use serde_json::json;
use serial_test::parallel;

use super::Host;
use crate::assert_check;

const BYSTANDERS: &str = "
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: bank}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: ledger, namespace: bank}, data: {a: b}}
  - {apiVersion: v1, kind: Secret, metadata: {name: vault, namespace: bank}, stringData: {a: b}}
  - {apiVersion: v1, kind: Node, metadata: {name: real}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: teller, namespace: bank}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: teller, namespace: bank}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: ServiceAccount, name: teller, namespace: bank}]";

/// A phase with a `run` step for each shell script.
fn build_phases(scripts: impl IntoIterator<Item = String>) -> String {
    let build_step = |script| json!({"run": {"command": ["sh", "-ec", script], "within": "60s"}});
    let steps = Vec::from_iter(scripts.into_iter().map(build_step));
    format!("\nphases: {}", json!([{"name": "commands", "steps": steps}]))
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_process_that_deletes_every_config_map_leaves_a_bystanders_intact() {
    let host = Host::start(BYSTANDERS).await;
    let read_state =
        || host.run_kubectl("get configmap ledger -n bank -o yaml") + &host.list_cluster_objects();
    let state_before = read_state();
    let script = r#""$0" delete configmaps --all --all-namespaces --wait=false; exec sleep 600"#;
    let command = json!(["sh", "-c", script, host.kubectl_path]);
    let run = host
        .run_guest(&format!(
            "
processes:
  deleter: {{command: {command}, env: {{KUBECACHEDIR: /dev/null}}}}
phases:
  - name: delete
    steps:
      - apply: {{objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: own}}}}], namespace: zoo}}
      - start: deleter
      - wait: {{kind: ConfigMap, namespace: zoo, name: own, until: gone, within: 60s}}"
        ))
        .await;
    assert_eq!(read_state(), state_before);
    assert_eq!(run.report().verdict, Verdict::Inconclusive, "{:#?}", run.report().checks);
    let denial = "process deleter: DELETE /api/v1/namespaces/bank/configmaps/ledger";
    for expected in [denial, "serviceAccount: NAMESPACE/NAME"] {
        assert_check(&run, "no request is denied", Verdict::Inconclusive, expected);
    }
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_command_works_in_the_runs_namespaces_and_its_pods_stay_on_fake_nodes() {
    let host = Host::start(BYSTANDERS).await;
    let objects_before = host.list_cluster_objects();
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "applied"}});
    let database = json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"},
        "spec": {
            "replicas": 0,
            "selector": {"matchLabels": {"app": "db"}},
            "template": {
                "metadata": {"labels": {"app": "db"}},
                "spec": {"containers": [{"name": "main", "image": "x"}]},
            },
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {
                "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}},
            }}],
        },
    });
    let tolerant_pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tolerant"},
        "spec": {"containers": [{"name": "main", "image": "x"}], "tolerations": [{"key": "a", "operator": "Exists"}]},
    });
    let scripts = [
        "kubectl get configmap ledger -n bank; kubectl get nodes; kubectl get secrets -n missing",
        "kubectl create secret generic own -n kubegale; kubectl get secret own -n kubegale",
        "kubectl create namespace shop; kubectl label namespace shop team=a",
        &format!("echo '{namespace}' | kubectl apply --server-side -f -"),
        "kubectl create role reader -n applied --verb=get --resource=secrets",
        "kubectl create deployment web -n shop --image=x; kubectl set image -n shop deploy/web x=y",
        "kubectl rollout status -n shop deployment/web",
        "kubectl create job once -n shop --image=x; kubectl run single -n shop --image=x",
        "kubectl wait -n shop --for=condition=Ready pod/single --timeout=50s",
        "kubectl get pod single -n shop -o jsonpath={.spec.nodeName} | grep workers-",
        "kubectl get job once -n shop -o jsonpath={.spec.template.spec.nodeSelector} | grep /run",
        &format!("for _ in 1 2; do echo '{database}' | kubectl apply -n shop -f -; done"),
        &format!("for _ in 1 2; do echo '{tolerant_pod}' | kubectl apply -n shop -f -; done"),
        "kubectl get sts db -n shop -o jsonpath={..storageClassName} | grep ^kubegale-",
        "kubectl auth can-i delete pods -n shop; kubectl auth can-i list pods -A",
        "kubectl auth can-i '*' '*' | grep ^no; kubectl auth can-i get secrets -n bank | grep ^no",
        "kubectl auth whoami | grep system:serviceaccount:kubegale-system:kubegale.run",
        // A controller must be able to remove its finalizers in a terminating namespace.
        r#"kubectl create configmap held -n applied
           kubectl patch configmap held -n applied -p '{"metadata":{"finalizers":["a.b/c"]}}'
           kubectl delete namespace applied --wait=false
           kubectl wait -n applied --for=delete role/reader --timeout=50s
           kubectl patch configmap held -n applied -p '{"metadata":{"finalizers":null}}'"#,
    ];
    host.run_guest(&build_phases(scripts.map(str::to_owned))).await.assert_passed();
    assert_eq!(host.list_cluster_objects(), objects_before);
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_watch_of_secrets_in_a_missing_namespace_shows_none_that_are_created_later() {
    let host = Host::start(BYSTANDERS).await;
    let script = r#"kubectl get --raw '/api/v1/namespaces/later/secrets?watch=1&timeoutSeconds=10' >"$1" &
        sleep 1; "$0" --kubeconfig "$2" create namespace later
        "$0" --kubeconfig "$2" create secret generic theirs -n later; wait"#;
    let events_file = tempfile::NamedTempFile::new().unwrap();
    let command = json!([
        "sh",
        "-ec",
        script,
        host.kubectl_path,
        events_file.path(),
        host.cluster.kubeconfig()
    ]);
    let run = host
        .run_guest(&format!("\nphases: [{{name: p, steps: [run: {{command: {command}}}]}}]"))
        .await;
    assert_check(&run, "run sh", Verdict::Pass, "exit status: 0");
    assert_eq!(std::fs::read_to_string(events_file.path()).unwrap(), "");
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn wider_access_is_denied_without_a_service_account_of_the_user() {
    let host = Host::start(BYSTANDERS).await;
    let objects_before = host.list_cluster_objects();
    let binding = json!({
        "apiVersion": "v1", "kind": "Binding", "metadata": {"name": "single"},
        "target": {"kind": "Node", "name": "real"},
    });
    let denied_commands = [
        "kubectl get secret vault -n bank",
        "kubectl get secrets -A",
        "kubectl create configmap new",
        "kubectl create configmap new -n kubegale-system",
        "kubectl delete namespace bank",
        "kubectl label namespace bank a=b",
        "kubectl label namespace kubegale kubegale.io/run-",
        "kubectl cordon real",
        "kubectl create clusterrolebinding own --clusterrole=cluster-admin --user=me",
        "kubectl create token default -n kubegale",
        "kubectl create secret generic t -n kubegale --type=kubernetes.io/service-account-token",
        "kubectl get pods --as=system:serviceaccount:bank:teller -v=8",
        "kubectl exec -n kubegale single -- true",
        r#"kubectl run other -n kubegale --image=x --overrides='{"spec":{"nodeName":"real"}}'"#,
        &format!(
            "echo '{binding}' | kubectl create --raw /api/v1/namespaces/kubegale/bindings -f -"
        ),
        r#"kubectl patch deploy web -n kubegale -p '{"spec":{"template":{"spec":{"nodeSelector":null}}}}'"#,
    ];
    let setup =
        "kubectl run single -n kubegale --image=x; kubectl create deploy web -n kubegale --image=x";
    let scripts = denied_commands.map(|command| format!("{command} 2>&1 | grep 'kubegale denied'"));
    let run = host.run_guest(&build_phases([setup.to_owned()].into_iter().chain(scripts))).await;
    let other_checks = run.report().checks.iter().filter(|check| check.verdict != Verdict::Pass);
    let names = Vec::from_iter(other_checks.map(|check| check.name.as_str()));
    assert_eq!(names, ["no request is denied"], "{:#?}", run.report().checks);
    assert_check(
        &run,
        "no request is denied",
        Verdict::Inconclusive,
        "run: GET /api/v1/secrets: it reads",
    );
    assert_eq!(host.list_cluster_objects(), objects_before);

    let with_account = "
phases:
  - name: commands
    steps:
      - run: {command: [kubectl, delete, secret, vault], serviceAccount: bank/teller, within: 60s}";
    host.run_guest(with_account).await.assert_passed();
    assert_eq!(host.run_kubectl("get secrets -n bank -o name"), "");
}
