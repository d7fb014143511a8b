version: 1
name: node-group-stockout
description: Expects an autoscaler to fall back to a second group when the first has no machines.
nodes:
  # It wastes less, so it is tried first.
  snug: {count: 0, max: 5, cpu: 2, boot: 1s}
  roomy: {count: 0, max: 5, cpu: 2800m, boot: 1s}
  bystander: {count: 1, taints: [bystander:NoSchedule]}
workloads:
  web: {replicas: 0, cpu: 1500m}
processes:
  autoscaler: {autoscaler: externalgrpc}
phases:
  - name: up
    steps:
      - trouble: {group: snug, stockOut: true}
      - scale: {workload: web, to: 3, within: 30s, timeout: 40s}
      - wait: {group: roomy, ready: 3, hold: 5s, within: 10s}
expect:
  # Without this, an autoscaler that never met the stock-out would pass.
  - {that: nodeGroups.failedCreates >= 1, group: snug}
  - nodeScaleUp.max < 25s
  - nodeGroups.drift == 0
  - nodeGroups.boundsBroken == 0
  - errorLogs.count == 0
