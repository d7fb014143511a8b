# A kubegale scenario. For completion in an editor, run `kubegale schema > scenario.schema.json`
# and begin this file with: `yaml-language-server: $schema=scenario.schema.json`, as a comment.
version: 1
name: my-scenario

# Groups of fake nodes. No container runs on them.
nodes:
  workers: {count: 10, cpu: 8, memory: 32Gi}

# Plain Deployments. Your own come from an `apply` step.
workloads:
  web: {replicas: 0, cpu: 100m, behaviour: {start: 100ms..500ms}}

# Your operator or scheduler. It gets a kubeconfig, and its log joins the error check.
# processes:
#   operator: {command: [./my-operator]}

phases:
  # - name: install
  #   steps:
  #     - apply: {files: [deploy], within: 60s}
  - name: up
    steps:
      # `within` is an expectation: the step fails if it takes longer.
      - scale: {workload: web, to: 100, rate: 25/s, within: 60s}
  - name: down
    steps:
      - scale: {workload: web, to: 0, within: 60s}

expect:
  - podStartup.p99 < 5s
  - {that: podDeletion.max < 10s, during: down}
  - errorLogs.count == 0
  # - apiCalls.writesPerObject <= 3
