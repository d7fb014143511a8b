version: 1
name: capacity
description: Replaces pods at a rising rate, to find the highest that holds.
nodes:
  workers: {count: 100}
workloads:
  # Enough for the top rate to last its 10 s.
  web: {replicas: 3000, cpu: 100m, behaviour: {lifecycle: instant}}
ramp:
  workload: web
  from: 10/s
  to: 300/s
  by: 50%
  hold: 10s
  # A rate above capacity builds a queue. These limits see one of a fifth of the hold.
  while:
    - podStartup.p99 < 2s
    - podDeletion.p99 < 2s
    - apiLatency.object.p99 <= 1s
    - errorLogs.count == 0
