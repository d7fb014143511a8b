# It needs Kueue's release manifests as kueue-manifests.yaml, and its manager as `kueue` on PATH.
version: 1
name: kueue
nodes: {workers: {count: 10}}
processes:
  kueue: {replaces: kueue-system/deployment/kueue-controller-manager, command: [kueue]}
measures:
  admission: {kind: Workload, to: Admitted}
phases:
  - name: install
    steps:
      - apply: {files: [kueue-manifests.yaml], within: 2m}
      - scale: {workload: kueue-system/deployment/kueue-controller-manager, to: 2, within: 2m}
  - name: no-quota
    steps:
      - apply: {files: [parts/kueue-queue.yaml], values: {quota: 0}, retryRefusals: true}
      - apply: {files: [parts/kueue-job.yaml], copies: 20}
      - wait: {kind: Job, count: 20, until: .spec.suspend == true, hold: 10s}
      - run: {command: [kubectl, get, --raw, /apis/visibility.kueue.x-k8s.io/v1beta2/clusterqueues/main/pendingworkloads]}
  - name: failover
    steps:
      - apply: {files: [parts/kueue-queue.yaml], values: {quota: 100}}
      - parallel:
          - apply: {files: [parts/kueue-job.yaml], copies: 100, rate: 10/s, until: Complete, retryRefusals: true, within: 3m}
          - [sleep: 3s, kill: kueue/leader]
expect: [admission.count == 120, failover.max < 30s]
