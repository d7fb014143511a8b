version: 1
name: db-resize
description: Claims are expanded.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/disk.yaml, apps/db.yaml]}
      - patch: {kind: pvc, with: {spec: {resources: {requests: {storage: 2Gi}}}}, until: .status.capacity.storage == 2Gi}
expect:
  - errorLogs.count == 0
