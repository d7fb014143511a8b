version: 1
name: db-scale
description: A StatefulSet grows and shrinks.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/db.yaml]}
      - scale: {workload: statefulset/db, to: 5}
      - scale: {workload: statefulset/db, to: 1}
expect:
  - errorLogs.count == 0
