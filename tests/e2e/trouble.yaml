version: 1
name: trouble
description: An autoscaler gets its three nodes, whatever the cloud does.
nodes:
  first: {count: 0, max: 5, cpu: 2}
  second: {count: 0, max: 5, cpu: 2400m}
  third: {count: 0, max: 5, cpu: 2800m}
  bystander: {count: 1, taints: [bystander:NoSchedule]}
workloads:
  web: {replicas: 0, cpu: 1500m}
processes:
  autoscaler: {autoscaler: externalgrpc}
phases:
  - name: up
    steps:
      - trouble: {group: first, quota: 1, slowCalls: 1s}
      - trouble: {group: second, failCreate: 1, neverRegister: 1}
      - scale: {workload: web, to: 3, within: 60s}
      - sleep: 5s
expect:
  - {that: nodes.max == 1, group: first}
  - {that: nodeGroups.failedCreates >= 1, group: first}
  - {that: nodeGroups.failedCreates == 1, group: second}
  - nodeScaleUp.max > 15s
  - nodeGroups.drift == 0
