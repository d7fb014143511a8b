version: 1
name: reinstall
description: An app is deleted and applied again at once.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/web.yaml]}
      - delete: {kind: Deployment, name: web}
      - delete: {kind: Service, name: web}
      - apply: {files: [apps/web.yaml]}
expect:
  - errorLogs.count == 0
