version: 1
name: db-delete
description: A StatefulSet is deleted with its claims.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/db.yaml]}
      - delete: {kind: StatefulSet, name: db}
      - delete: {kind: pvc, namespace: default}
expect:
  - errorLogs.count == 0
