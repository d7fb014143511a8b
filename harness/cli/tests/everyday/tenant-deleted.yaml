version: 1
name: tenant-deleted
description: A namespace is deleted with all that it holds.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/quota.yaml], until: .status.hard.pods == 50, namespace: shop}
      - apply: {files: [apps/web.yaml, apps/db.yaml], namespace: shop}
      - delete: {kind: Namespace, name: shop}
expect:
  - errorLogs.count == 0
