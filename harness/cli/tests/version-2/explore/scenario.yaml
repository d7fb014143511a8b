version: 1
name: marker-first
description: The operator writes its marker before its data, so a crash between the two writes loses the data.
# Without these histograms, a history is a tenth of the size.
cluster:
  kube-apiserver:
    flags: {disabled-metrics: "apiserver_request_sli_duration_seconds,apiserver_request_duration_seconds"}
processes:
  operator:
    command:
      - sh
      - -c
      - |
        if ! kubectl get configmap marker; then
          kubectl create configmap marker && kubectl create configmap data
        fi
        exec kubectl get configmaps --watch
phases:
  - name: install
    steps:
      - start: operator
      - wait: {kind: ConfigMap, name: marker, namespace: default, within: 1m}
