//! Templates, `delete` with files and dependents, and `churn` of any objects.

use kubegale::report::Verdict::Pass;
use serial_test::parallel;

use crate::{assert_check, run_beside_others};

#[tokio::test]
#[parallel]
async fn templated_files_are_applied_churned_and_deleted_with_their_dependents() {
    let run = run_beside_others(
        "
phases:
  - name: make
    steps:
      - apply: &tenants
          files: [tenant.yaml]
          copies: 4
          values: {name: 'tenant-${{ copy }}', size: '${{ 1 + copy % 2 }}'}
  - name: churn
    steps:
      - churn: {kind: Service, selector: part=tenant, share: 50%}
      - churn: {kind: Deployment, selector: part=tenant, share: 100%}
      - wait: {kind: Pod, until: Ready, count: 6}
      - sleep: 3s
      - churn: {kind: Pod, share: 50%}
      - wait: {kind: Service, selector: part=tenant, count: 4, within: 1m}
  - name: remove
    steps:
      - delete: {<<: *tenants, dependents: true}
      - run: {command: [sh, -c, 'test -z \"$(kubectl get pods,replicasets,deployments -o name)\"']}
expect:
  - {that: podStartup.count == 6, during: make}
  - {that: podStartup.count == 9, during: churn}
  - {that: objectLatency.min >= 2s, kind: Pod, during: remove}",
    )
    .await;
    run.assert_passed();
    assert_check(&run, "of each Service", Pass, "2 objects");
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_churned_namespace_gets_back_what_it_held() {
    let run = run_beside_others("
phases:
  - name: make
    steps:
      - apply: {files: [tenant.yaml], namespace: shop, values: {name: web, size: 2}}
      - apply:
          namespace: shop
          objects:
            - {apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
            - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: any, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      - wait: {kind: pvc, until: .status.phase == Bound}
      - wait: {kind: Pod, until: Ready, count: 3}
  - name: churn
    steps:
      - churn: {kind: Namespace, name: shop, share: 100%}
      - wait: {kind: pvc, until: .status.phase == Bound, within: 1m}
      - wait: {kind: Service, namespace: shop, within: 1m}
      - churn: {kind: Namespace, name: kube-system, share: 100%}
expect:
  - {that: podStartup.count == 3, during: churn}
  - {that: podDeletion.count == 3, during: churn}").await;
    let failed = Vec::from_iter(
        run.report()
            .checks
            .iter()
            .filter(|it| it.verdict != Pass)
            .map(|it| (&*it.name, &*it.message)),
    );
    assert_eq!(failed, [("churn: churn 100% of Namespace kube-system", "there is no such object")]);
}
