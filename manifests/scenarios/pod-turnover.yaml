version: 1
name: pod-turnover
description: Replaces each of 1,000 pods on 100 nodes, at a steady rate.
nodes:
  workers: {count: 100}
workloads:
  web: {replicas: 1000, cpu: 100m, behaviour: {lifecycle: instant}}
phases:
  # Each pod is both a deletion and a start, so this pace is a quarter of what two cores carry.
  - name: turnover
    steps:
      - churn: {workload: web, share: 100%, rate: 25/s, within: 90s, timeout: 2m}
expect:
  - {that: apiLatency.object.p99 <= 1s, verb: DELETE, resource: pods}
  - podDeletion.p99 < 5s
  # 1 is as even as the requests. To reach 4, the cluster must stand still for 3 s.
  - podDeletion.bunching < 4
  - readyPods.min >= 850
  - nodes.notReady == 0
  - errorLogs.count == 0
