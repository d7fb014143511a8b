version: 1
name: node-group-scale
description: Has an autoscaler take a group from 0 to 3 nodes, back, and to 3 again.
nodes:
  pool: {count: 0, max: 6, cpu: 2, boot: 1s, shutdown: 500ms}
  bystander: {count: 1, taints: [bystander:NoSchedule]}
workloads:
  web: {replicas: 0, cpu: 1500m}
processes:
  autoscaler: {autoscaler: externalgrpc}
phases:
  - name: up
    steps:
      - scale: {workload: web, to: 3, within: 30s, timeout: 40s}
      - wait: {group: pool, ready: 3, hold: 3s, within: 10s}
  - name: down
    steps:
      - scale: {workload: web, to: 0, within: 30s}
      - wait: {group: pool, ready: 0, hold: 3s, within: 30s, timeout: 40s}
  - name: again
    steps:
      - restart: cloud
      - scale: {workload: web, to: 3, within: 30s, timeout: 40s}
      - wait: {group: pool, ready: 3, hold: 5s, within: 10s}
  - name: clean-up
    steps:
      - scale: {workload: web, to: 0, within: 30s}
      - stop: autoscaler
      - wait: {group: pool, ready: 0, within: 10s}
expect:
  - nodeScaleUp.max < 20s
  - nodeScaleDown.max < 20s
  - {that: nodes.max == 3, group: pool}
  - nodeGroups.drift == 0
  - nodeGroups.renames == 0
  - nodeGroups.boundsBroken == 0
  - nodeGroups.bystandersTouched == 0
  - errorLogs.count == 0
