version: 1
name: deployment-scale
description: Scales a Deployment on two nodes from 1 to 999 and back, each way at once.
nodes:
  workers: {count: 2, pods: 1000}
workloads:
  # This is a test of throughput. pod-latency makes every write that a kubelet does.
  web: {replicas: 1, cpu: 10m, behaviour: {lifecycle: instant}}
phases:
  # A burst fills the machine, so only its time to converge is asserted, and no percentile.
  - name: up
    steps:
      - scale: {workload: web, to: 999, within: 30s}
  - name: down
    steps:
      - scale: {workload: web, to: 1, within: 30s}
expect:
  - apiLatency.object.p99 <= 1s
  - apiLatency.list.p99 <= 30s
  - errorLogs.count == 0
