version: 1
name: db-rollout
description: A StatefulSet is restarted pod by pod.
nodes:
  east: {count: 2, zone: east}
  west: {count: 2, zone: west}
phases:
  - name: all
    steps:
      - apply: {files: [apps/disk.yaml, apps/db.yaml]}
      - rollout: {workload: statefulset/db}
expect:
  - errorLogs.count == 0
