version: 1
name: jobs
description: Jobs run to completion and are deleted.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/job.yaml], copies: 4, until: Complete}
      - delete: {kind: Job}
expect:
  - errorLogs.count == 0
