version: 1
name: job-in-quota
description: Jobs run under a quota.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/quota.yaml], until: .status.hard.pods == 50}
      - apply: {files: [apps/job.yaml], copies: 3, until: Complete}
expect:
  - errorLogs.count == 0
