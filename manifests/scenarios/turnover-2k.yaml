version: 1
name: turnover-2k
description: Replaces each of 3,000 pods on 2,000 nodes, at a steady rate.
profile: large
nodes:
  workers: {count: 2000}
workloads:
  web: {replicas: 3000, cpu: 100m, behaviour: {lifecycle: instant}}
phases:
  - name: turnover
    steps:
      - churn: {workload: web, share: 100%, rate: 25/s, within: 3m, timeout: 4m}
expect:
  - {that: apiLatency.object.p99 <= 1s, verb: DELETE, resource: pods}
  - podDeletion.p99 < 5s
  - podDeletion.bunching < 4
  - readyPods.min >= 2850
  - nodes.notReady == 0
  - errorLogs.count == 0
