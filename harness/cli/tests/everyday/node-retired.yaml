version: 1
name: node-retired
description: A drained node is removed and comes back.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/web.yaml, apps/agent.yaml]}
      - drain: {count: 1}
      - removeNodes: {count: 1}
      - restoreNodes: {count: 1}
      - wait: {workload: deployment/web, ready: 6}
expect:
  - errorLogs.count == 0
