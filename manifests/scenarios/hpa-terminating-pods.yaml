version: 1
name: hpa-terminating-pods
description: Expects an HPA to ignore the CPU spike of pods that are shutting down, or are gone.
nodes:
  workers: {count: 3}
workloads:
  web: {replicas: 6, cpu: 100m, behaviour: {stop: 14s}}
phases:
  # A patch, since `scale` would wait until the two pods are gone.
  - name: scale-down
    steps:
      - load: {workload: web, cpu: 200m, shutdown: {cpu: 500m}}
      - patch: {kind: Deployment, name: web, namespace: kubegale, with: {spec: {replicas: 4}}}
      - sleep: 1s
  # The four that stay use 50m each, which is the target. The two that go use ten times that.
  - name: terminating
    steps:
      - hpa: {workload: web, max: 20, cpu: 50%}
      - sleep: 8s
      - delete: {kind: HorizontalPodAutoscaler}
  - name: pause
    steps:
      - sleep: 1s
      - scale: {workload: web, to: 4, timeout: 60s}
      - sleep: 1s
  # Under a target that is an amount, the HPA would count a sample of a pod that no longer exists.
  - name: gone
    steps:
      - hpa: {workload: web, max: 20, cpu: 50m}
      - sleep: 6s
      - delete: {kind: HorizontalPodAutoscaler}
expect:
  # The proof that the HPA was offered the spike, in at least three syncs.
  - {that: hpa.terminatingSamples >= 6, during: terminating}
  - {that: replicas.max <= 4, during: terminating}
  - {that: replicas.max <= 4, during: gone}
  - hpa.wrongDecisions == 0
  - warningEvents.count == 0
  - errorLogs.count == 0
