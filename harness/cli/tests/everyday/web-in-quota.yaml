version: 1
name: web-in-quota
description: A Deployment rolls and scales under a quota.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/quota.yaml], until: .status.hard.pods == 50}
      - apply: {files: [apps/web.yaml]}
      - rollout: {workload: deployment/web}
      - scale: {workload: deployment/web, to: 20}
expect:
  - errorLogs.count == 0
