//! The fakes do what a kubelet and a provisioner do.

use kubegale::report::Verdict;
use serial_test::parallel;

use crate::{assert_check, run_beside_others};

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_pod_waits_for_its_secret_and_the_report_says_how_to_supply_it() {
    let run = run_beside_others(
        "
phases:
  - name: late
    steps:
      - apply:
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: patient}
              spec:
                containers:
                  - name: main
                    image: app
                    env: [{name: A, valueFrom: {configMapKeyRef: {name: late, key: a}}}]
                    envFrom: [secretRef: {name: never, optional: true}]
      - wait: {kind: Pod, until: '.status.containerStatuses[0].state.waiting.reason == CreateContainerConfigError', hold: 1s, timeout: 20s}
      - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: late}, data: {a: b}}]}
      - wait: {kind: Pod, until: Ready, timeout: 30s}
  - name: never
    steps:
      - apply:
          within: 3s
          timeout: 3s
          objects:
            - {apiVersion: batch/v1, kind: Job, metadata: {name: certgen}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: certgen}]}}}}
            - apiVersion: v1
              kind: Pod
              metadata: {name: server}
              spec:
                containers: [{name: main, image: app, volumeMounts: [{name: tls, mountPath: /tls}]}]
                volumes: [{name: tls, secret: {secretName: cert}}]
            - apiVersion: v1
              kind: Pod
              metadata: {name: client}
              spec:
                containers: [{name: main, image: app, volumeMounts: [{name: store, mountPath: /store}]}]
                volumes: [{name: store, csi: {driver: store.example.com, nodePublishSecretRef: {name: login}}}]
expect:
  - {that: podStartup.min >= 1s, during: late}
  - {that: warningEvents.count == 0, during: never}",
    )
    .await;
    assert_check(&run, "late: wait", Verdict::Pass, "");
    assert_check(&run, "podStartup.min", Verdict::Pass, "");
    assert_check(&run, "warningEvents", Verdict::Fail, "FailedMount");
    let report = format!("{:?}", run.report());
    for quote in [
        r#"secret \"cert\" not found"#,
        r#"secret \"login\" not found"#,
        "job/certgen would have made it, `apply` the Secret",
    ] {
        assert!(report.contains(quote), "{quote}: {report}");
    }
}

#[tokio::test]
#[parallel]
async fn a_volume_follows_its_pod_into_a_zone_and_grows() {
    let scenario = "
version: 1
name: volumes
nodes: {east: {count: 1, zone: east}, west: {count: 1, zone: west}}
phases:
  - name: claim
    steps:
      - apply:
          objects:
            - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: zonal}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer, allowVolumeExpansion: true}
            - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: zonal, resources: {requests: {storage: 1Gi}}}}
      - wait: {kind: pvc, until: .status.phase == Pending, hold: 1s, timeout: 5s}
      - apply:
          within: 30s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: db}
              spec:
                nodeSelector: {topology.kubernetes.io/zone: west}
                containers: [{name: main, image: db}]
                volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      - wait: {kind: pv, until: '.spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].values[0] == west', timeout: 5s}
      - wait: {kind: pvc, until: .status.phase == Bound, timeout: 20s}
      - patch: {kind: pvc, with: {spec: {resources: {requests: {storage: 2Gi}}}}, until: .status.capacity.storage == 2Gi, timeout: 20s}
expect: [errorLogs.count == 0]";
    crate::run_side_by_side(&kubegale::scenario::Scenario::from_yaml(scenario).unwrap())
        .await
        .assert_passed();
}

#[tokio::test]
#[parallel]
async fn an_applied_node_is_tended_and_a_patched_capacity_can_be_used() {
    let run = run_beside_others(
        "
phases:
  - name: restore
    steps:
      - apply:
          until: Ready
          timeout: 20s
          objects: [{apiVersion: v1, kind: Node, metadata: {name: prod-1}, status: {capacity: {cpu: 8, memory: 8Gi, pods: 9}}}]
      - patch: {kind: Node, name: prod-1, subresource: status, with: {status: {capacity: {example.com/widget: '2'}}}}
      - apply:
          copies: 2
          until: Ready
          timeout: 30s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: user}
              spec: {containers: [{name: main, image: app, resources: {limits: {example.com/widget: 1}}}]}
expect: [podStartup.count == 2, errorLogs.count == 0]",
    )
    .await;
    run.assert_passed();
}
