version: 1
name: services
description: Many Services come and go with their pods.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/web.yaml], namespaces: 6}
      - delete: {kind: Service, selector: "!provider"}
      - delete: {kind: Deployment}
expect:
  - errorLogs.count == 0
