version: 1
name: db-in-quota
description: A StatefulSet and its claims count against a quota.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/quota.yaml], until: .status.hard.pods == 50}
      - apply: {files: [apps/db.yaml]}
      - scale: {workload: statefulset/db, to: 0}
      - delete: {kind: pvc}
expect:
  - errorLogs.count == 0
