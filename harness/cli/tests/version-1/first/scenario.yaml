version: 1
name: version-1
description: A little of everything, so that its history has most kinds of record.
cluster:
  kube-controller-manager: {flags: {concurrent-replicaset-syncs: 2}}
nodes:
  workers: {count: 2, cpu: 2, memory: 8Gi, zone: east}
  pool: {count: 0, max: 2, cpu: 8, boot: 1s}
workloads:
  web: {replicas: 1, cpu: 200m, behaviour: {start: 100ms..200ms}}
  big: {replicas: 0, cpu: 6}
processes:
  autoscaler: {autoscaler: externalgrpc}
phases:
  - name: grow
    steps:
      - scale: {workload: big, to: 1, within: 60s}
      - load: {workload: web, cpu: 250m}
      - hpa: {workload: web, max: 5, cpu: 50%}
      - settle: {workload: web, at: 3, within: 60s}
      - churn: {workload: web, share: 50%, within: 30s}
      - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}]}
      - delete: {kind: ConfigMap, name: note, within: 30s}
      - cordon: {group: workers, count: 1}
expect:
  - podStartup.max < 30s
  - {that: podDeletion.count == 2, during: grow}
  - objectLatency.max < 10s
  - apiLatency.object.p99 <= 5s
  - {that: apiCalls.errors == 0, component: fake-node, resource: nodes}
  - hpa.wrongDecisions == 0
  - nodeScaleUp.max < 30s
  - nodeGroups.drift == 0
  - warningEvents.count < 100
  - errorLogs.count == 0
allowLogs:
  - {component: kube-controller-manager, message: failed to get cpu, reason: The HPA can look before a pod is Ready.}
