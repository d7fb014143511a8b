version: 1
name: service-churn
description: The endpoints of a Service change quickly.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/web.yaml]}
      - scale: {workload: deployment/web, to: 30}
      - churn: {workload: deployment/web, share: 50%}
      - scale: {workload: deployment/web, to: 2}
expect:
  - errorLogs.count == 0
