version: 1
name: hpa-scale
description: Raises and lowers the load on a workload, and expects its HPA to follow.
nodes:
  workers: {count: 3}
workloads:
  web: {replicas: 2, cpu: 200m}
phases:
  # At 50% of 200m, the HPA wants a pod for every 100m of load, rounded up. Each load is chosen
  # so that the counts on either side are outside the HPA's tolerance of 10%.
  - name: rise
    steps:
      - load: {workload: web, cpu: 780m}
      - hpa: {workload: web, min: 1, max: 20, cpu: 50%}
      - settle: {workload: web, at: 8, hold: 3s, within: 20s, timeout: 30s}
  - name: fall
    steps:
      - load: {workload: web, cpu: 150m}
      - settle: {workload: web, at: 2, hold: 3s, within: 20s, timeout: 30s}
expect:
  - hpa.wrongDecisions == 0
  - warningEvents.count == 0
  - apiLatency.object.p99 <= 1s
  - apiLatency.list.p99 <= 30s
  - errorLogs.count == 0
