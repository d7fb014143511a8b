version: 1
name: outage
cluster:
  kube-apiserver:
    flags: {enable-priority-and-fairness: false, max-mutating-requests-inflight: 4}
nodes:
  workers: {count: 1}
phases:
  - name: outage
    steps:
      - background: [run: {command: [sleep, "600"]}]
      - parallel:
          - [kill: kube-apiserver, sleep: 2s, start: kube-apiserver]
          - - sleep: 1s
            - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: retried}}], retryRefusals: true}
  - name: overload
    steps:
      - apply:
          objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: burst}}]
          copies: 30
          retryRefusals: true
          within: 1m
expect:
  - objectLatency.max < 2m
