version: 1
name: job-drain
description: A node is drained under a Job.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/job.yaml], until: .status.active >= 1}
      - drain: {count: 2}
expect:
  - errorLogs.count == 0
