//! `kubegale cluster SCENARIO`, and what Helm and kubectl expect of a cluster.

use std::fs;

use rustix::process::Signal;
use serial_test::parallel;

use crate::Desk;

const SCENARIO: &str = "
version: 1
name: kept
params: {nodes: 1}
nodes: {n: {count: '${{ nodes }}', behaviour: {dualStack: true}}}
workloads: {web: {}}
processes: {idle: {command: [sleep, '999']}}
rules: [{kind: ConfigMap, selector: app=web, patch: {data: {seen: 'yes'}}}]
phases: [{name: look, steps: [wait: {kind: Secret, name: absent, until: exists, timeout: 1s}]}]
";

const OBJECTS: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: late, labels: {app: web}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ipFamilyPolicy: RequireDualStack, ports: [port: 80]}}
";

#[test]
#[parallel]
fn a_scenario_stays_up_with_its_rules_and_answers_kubectl() {
    let desk = Desk::side_by_side(SCENARIO);
    let (mut cluster, kubectl) = desk.cluster("s.yaml --set nodes=2");
    assert_eq!(kubectl.list("/api/v1/nodes").len(), 2);
    kubectl.feed("apply -f -", OBJECTS);
    kubectl.run("wait --for=jsonpath={.data.seen}=yes configmap/late --timeout=2m");
    kubectl
        .run("wait --for=jsonpath={.status.loadBalancer.ingress[0].ip} service/web --timeout=2m");
    let pod = &kubectl.list("/api/v1/namespaces/kubegale/pods")[0];
    assert!(pod["status"]["podIPs"][1]["ip"].as_str().unwrap().starts_with("fd00:"), "{pod}");
    let log = kubectl.run("logs -n kubegale deployment/web");
    assert!(log.contains("main started") && log.contains("turned Ready"), "{log}");
    for command in
        ["exec -n kubegale deployment/web -- sh", "port-forward -n kubegale deployment/web :80"]
    {
        let ended = kubectl.attempt(command, "");
        assert!(ended.stderr.contains("no container runs"), "{command}: {ended:?}");
    }
    assert!(desk.processes().contains(&"sleep".to_owned()));
    assert!(
        cluster.output().contains("warning: look: wait for Secret absent"),
        "{}",
        cluster.output()
    );
    assert_eq!(cluster.end(Signal::INT), Some(130));
    assert!(!desk.path("config").exists() && desk.processes().is_empty());
}

#[test]
fn a_stage_of_kwok_is_refused_with_what_takes_its_place() {
    let desk = Desk::with(
        "{version: 1, name: s, phases: [{name: p, steps: [apply: {files: [stage.yaml], within: 1s}]}]}",
    );
    fs::write(
        desk.path("stage.yaml"),
        "apiVersion: kwok.x-k8s.io/v1alpha1\nkind: Stage\nmetadata: {name: pod-ready}\n",
    )
    .unwrap();
    for command in ["validate s.yaml", "cluster stage.yaml --write-kubeconfig config"] {
        let ended = desk.expect(2, command);
        assert!(
            ended.stderr.contains("stage.yaml") && ended.stderr.contains("`behaviour`"),
            "{ended:?}"
        );
    }
}

#[test]
fn a_mistake_in_a_node_groups_devices_is_named() {
    for (keys, cause) in [
        ("devices: {GPU: 8}", "name the driver as a domain"),
        ("devices: {gpu.example.com: -1}", "a number of devices"),
        ("devices: {gpu.example.com: {count: 1, atributes: {}}}", "did you mean `attributes`"),
        ("devices: {gpu.example.com: {count: 1, attributes: {speed: 1.5}}}", "give a whole number"),
        ("resources: {widget: 4}", "with its domain"),
        ("resources: {example.com/widget: 500m}", "takes a whole number"),
        ("traffic: kubelets", "`kubelet`"),
    ] {
        let desk = Desk::with(&format!(
            "version: 1\nname: s\nnodes:\n  n: {{count: 1, {keys}}}\nexpect: [errorLogs.count == 0]"
        ));
        let ended = desk.expect(2, "validate s.yaml");
        assert!(
            ended.stderr.contains(cause) && ended.stderr.contains("s.yaml:4"),
            "{keys}: {ended:?}"
        );
    }
}
