version: 1
name: processes
cluster:
  kube-apiserver:
    flags: {disabled-metrics: "apiserver_request_sli_duration_seconds,apiserver_request_duration_seconds"}
nodes:
  workers: {count: 1}
workloads:
  web: {replicas: 0}
processes:
  idle: {command: [sleep, "600"]}
  exporter:
    command:
      - sh
      - -c
      - |
        printf 'HTTP/1.0 200 OK\r\nContent-Length: 14\r\n\r\nqueue_depth 7\n' >metrics
        exec openssl s_server -quiet -HTTP -accept "127.0.0.1:$0" -cert "$1/tls.crt" -key "$1/tls.key"
      - $FREE_PORT_METRICS
      - $CERT_DIR
    services: {default/exporter: $FREE_PORT_METRICS}
    ready: $FREE_PORT_METRICS
    metrics: https://127.0.0.1:$FREE_PORT_METRICS/metrics
measures:
  depth: {component: exporter, metric: queue_depth}
phases:
  - name: disturb
    steps:
      - disturb: {target: kube-scheduler, refuse: POST pods/*/binding}
      - scale: {workload: web, to: 1, within: 1m}
      - run: {command: [sh, -c, echo done], within: 30s}
      - stop: idle
endState:
  atRest: [kube-scheduler]
  objects: {kubegale/deployment/web: {count: 1, .spec.replicas: 1}}
expect:
  - depth.max == 7
  - process.peakMemory < 200Mi
  - apiLatency.object.max <= 5s
