version: 1
name: library
# Without these histograms, a history is a tenth of the size.
cluster:
  kube-apiserver:
    flags: {disabled-metrics: "apiserver_request_sli_duration_seconds,apiserver_request_duration_seconds"}
nodes:
  workers: {count: 1}
workloads:
  web: {replicas: 1}
expect:
  - podStartup.max < 1m
