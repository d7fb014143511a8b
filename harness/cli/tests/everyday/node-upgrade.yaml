version: 1
name: node-upgrade
description: Nodes are drained and restored in turn.
nodes:
  east: {count: 2, zone: east}
  west: {count: 2, zone: west}
phases:
  - name: all
    steps:
      - apply: {files: [apps/web.yaml, apps/agent.yaml]}
      - drain: {group: east}
      - restoreNodes: {group: east}
      - drain: {group: west}
      - wait: {workload: deployment/web, ready: 6}
expect:
  - errorLogs.count == 0
