//! `kubegale cluster` under kubectl alone.

use std::fs;

use serial_test::{parallel, serial};

use crate::{
    Desk,
    background::{Background, eventually},
};

const SHOP: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {kwok.x-k8s.io/usage-cpu: 250m, kwok.x-k8s.io/usage-memory: 64Mi}
    spec: {containers: [{name: main, image: web}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: db}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {hostNetwork: true, containers: [{name: main, image: agent}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: report, namespace: shop}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: report}]}
";

const KWOK_NODE: &str = "
apiVersion: v1
kind: Node
metadata:
  name: adopted
  annotations: {kwok.x-k8s.io/node: fake}
";

fn assert_no_error(cluster: &Background) {
    let output = cluster.output();
    let logs = output.lines().find_map(|line| line.strip_prefix("  logs: ")).unwrap();
    let log = fs::read_to_string(format!("{logs}/fake-node.log")).unwrap();
    assert!(!log.contains(" ERROR "), "{log}");
}

#[test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
fn everyday_commands_finish() {
    let desk = Desk::with("");
    let (cluster, kubectl) = desk.cluster("--nodes 3 --behaviour {\"events\":true}");
    kubectl.feed("apply -f -", &format!("---{SHOP}"));
    let roll_out = || {
        for workload in ["deployment/web", "statefulset/db", "daemonset/agent"] {
            kubectl.run(&format!("-n shop rollout status {workload} --timeout=2m"));
        }
    };
    roll_out();
    kubectl.run("-n shop rollout restart deployment/web statefulset/db daemonset/agent");
    roll_out();
    kubectl.run("-n shop wait --for=condition=Complete job/report --timeout=2m");

    let top = kubectl.run("-n shop top pods -l app=web --no-headers");
    assert_eq!(
        top.lines().filter(|row| row.contains(" 250m ") && row.contains(" 64Mi")).count(),
        6,
        "{top}"
    );
    assert_eq!(kubectl.run("top nodes --no-headers").lines().count(), 3);
    let story = kubectl.run("-n shop events --for pod/db-0");
    assert!(
        ["Pulled", "Created", "Started", "Killing"].iter().all(|it| story.contains(it)),
        "{story}"
    );
    // kube-burner reads an Event's time from its name.
    let names = kubectl.run("-n shop get events --field-selector involvedObject.name=db-0 -o name");
    let is_stamped = |line: &str| {
        let stamp = line.strip_prefix("event/db-0.").map(|it| i128::from_str_radix(it, 16));
        stamp.is_some_and(|it| it.is_ok_and(|nanoseconds| nanoseconds > 10_i128.pow(18)))
    };
    assert!(names.lines().count() >= 4 && names.lines().all(is_stamped), "{names}");

    kubectl.run("drain node-0 --ignore-daemonsets --timeout=2m");
    roll_out();
    assert_eq!(kubectl.list("/api/v1/pods?fieldSelector=spec.nodeName=node-0").len(), 1);
    kubectl.run("delete namespace shop --timeout=2m");
    assert_no_error(&cluster);
}

#[test]
#[parallel]
fn kwoks_node_is_adopted_and_passes_between_daemons() {
    let desk = Desk::side_by_side("");
    let (cluster, kubectl) = desk.cluster("--nodes 0");
    kubectl.feed("apply -f -", KWOK_NODE);
    let address_of_new_pod = |name: &str| {
        kubectl.run(&format!("run {name} --image=fake"));
        kubectl.run(&format!("wait --for=condition=Ready pod/{name} --timeout=2m"));
        kubectl.run(&format!("get pod/{name} -o jsonpath={{.status.podIP}}"))
    };
    assert!(address_of_new_pod("first").starts_with("198."));
    assert_eq!(kubectl.list("/api/v1/nodes")[0]["status"]["allocatable"]["pods"], "1M");

    let claim = || {
        kubectl.list("/api/v1/nodes")[0]["metadata"]["annotations"]["kubegale.io/daemon"].clone()
    };
    let first_claim = claim();
    let mut daemon =
        desk.spawn("node --kubeconfig config --cidr 10.9.0.0/24 --server-address 127.0.0.1:0");
    eventually("the later daemon to take over", || claim() != first_claim);
    assert!(address_of_new_pod("second").starts_with("10.9."));
    assert_eq!(daemon.end(rustix::process::Signal::TERM), Some(0));
    assert!(address_of_new_pod("third").starts_with("198."));
    assert_no_error(&cluster);
}
