version: 1
name: db-drain
description: A node with pods of a StatefulSet is drained.
nodes:
  east: {count: 2, zone: east}
  west: {count: 2, zone: west}
phases:
  - name: all
    steps:
      - apply: {files: [apps/disk.yaml, apps/db.yaml]}
      - drain: {group: east, count: 1}
      - wait: {workload: statefulset/db, ready: 3}
expect:
  - errorLogs.count == 0
