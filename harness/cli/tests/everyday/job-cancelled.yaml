version: 1
name: job-cancelled
description: A Job is deleted while it runs.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/job.yaml], until: .status.active >= 1}
      - delete: {kind: Job, name: work}
expect:
  - errorLogs.count == 0
