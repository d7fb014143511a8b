version: 1
name: pod-latency
description: Starts and deletes 1,000 pods on 100 nodes at a steady rate.
nodes:
  workers: {count: 100}
workloads:
  web: {replicas: 0, cpu: 100m}
phases:
  # Two slow cores carry about 38 pods a second. Below that, the percentiles measure no queue.
  - name: up
    steps:
      - scale: {workload: web, to: 1000, rate: 25/s, within: 60s, timeout: 80s}
  - name: down
    steps:
      - scale: {workload: web, to: 0, rate: 25/s, within: 60s, timeout: 80s}
expect:
  - podStartup.p99 < 5s
  - podDeletion.p99 < 5s
  - apiLatency.object.p99 <= 1s
  - apiLatency.list.p99 <= 30s
  - errorLogs.count == 0
