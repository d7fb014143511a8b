version: 1
name: pod-deletion
description: Deletes 1,000 pods, and expects every one of them to go.
nodes:
  workers: {count: 20}
workloads:
  web: {replicas: 1000, cpu: 100m, behaviour: {lifecycle: instant}}
phases:
  # The step ends only when no pod is left.
  - name: down
    steps:
      - scale: {workload: web, to: 0, rate: 100/s, within: 25s, timeout: 26s}
expect:
  # One stuck pod in 1,000 passes p99.
  - podDeletion.max < 10s
  - podDeletion.count == 1000
  - errorLogs.count == 0
