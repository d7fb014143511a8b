version: 1
name: tenants-mid-job
description: Namespaces are deleted while their Jobs run.
nodes:
  workers: {count: 4}
phases:
  - name: all
    steps:
      - apply: {files: [apps/job.yaml], namespace: team, namespaces: 3}
      - delete: {kind: Namespace, selector: "kubernetes.io/metadata.name in (team-0, team-1, team-2)"}
expect:
  - errorLogs.count == 0
