version: 1
name: db-churn
description: The pods of a StatefulSet are deleted and come back.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/db.yaml]}
      - churn: {workload: statefulset/db, share: 100%}
expect:
  - errorLogs.count == 0
