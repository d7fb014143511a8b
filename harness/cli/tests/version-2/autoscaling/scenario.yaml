version: 1
name: autoscaling
nodes:
  pool: {count: 1, max: 2, cpu: 4}
workloads:
  web: {replicas: 1, cpu: 200m}
  large: {replicas: 0, cpu: 3900m}
  oversized: {replicas: 0, cpu: 64}
processes:
  autoscaler: {autoscaler: externalgrpc}
phases:
  - name: grow
    steps:
      - scale: {workload: large, to: 1, within: 2m}
      - scale: {workload: large, to: 0, within: 1m}
      - load: {workload: web, cpu: 180m}
      - hpa: {workload: web, max: 3, cpu: 50%}
      - settle: {workload: web, at: 2, within: 1m}
      - delete: {kind: HorizontalPodAutoscaler, name: web, namespace: kubegale, within: 30s}
      - churn: {workload: web, share: 50%, within: 30s}
      - removeNodes: {group: pool, count: 1}
  - name: unschedulable
    steps:
      - scale: {workload: oversized, to: 1, within: 1m}
expect:
  - {that: podStartup.max < 1m, during: grow}
  - hpa.wrongDecisions == 0
  - nodeScaleUp.max < 1m
  - nodeGroups.drift == 0
  - {that: warningEvents.count == 0, kind: Pod}
