version: 1
name: sizes
params:
  pods: 2
# Without these histograms, a history is a tenth of the size.
cluster:
  kube-apiserver:
    flags: {disabled-metrics: "apiserver_request_sli_duration_seconds,apiserver_request_duration_seconds"}
nodes:
  workers: {count: 1}
workloads:
  web: {replicas: 0}
phases:
  - {name: up, steps: [scale: {workload: web, to: "${{ pods }}", within: 1m}]}
expect:
  - podStartup.count == ${{ pods }}
