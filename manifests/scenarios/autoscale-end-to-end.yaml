version: 1
name: autoscale-end-to-end
description: Load rises, the HPA adds pods, the autoscaler adds nodes, and all of it unwinds.
nodes:
  # Each has room for two pods.
  pool: {count: 1, min: 1, max: 5, cpu: 2500m, boot: 1s}
workloads:
  web: {replicas: 1, cpu: 1}
processes:
  autoscaler: {autoscaler: externalgrpc}
phases:
  # At 50% of a core, the HPA wants a pod for every 500m of load.
  - name: rise
    steps:
      - load: {workload: web, cpu: 2900m}
      - hpa: {workload: web, max: 10, cpu: 50%}
      - settle: {workload: web, at: 6, within: 45s, timeout: 60s}
      - wait: {group: pool, ready: 3, hold: 3s, within: 10s}
  - name: fall
    steps:
      - load: {workload: web, cpu: 200m}
      - settle: {workload: web, at: 1, within: 30s, timeout: 40s}
      - wait: {group: pool, ready: 1, hold: 5s, within: 30s, timeout: 40s}
expect:
  - hpa.wrongDecisions == 0
  - nodeScaleUp.max < 20s
  - nodeScaleDown.max < 20s
  - nodeGroups.drift == 0
  - nodeGroups.boundsBroken == 0
  - nodeGroups.nodeTime < 5m
  - errorLogs.count == 0
