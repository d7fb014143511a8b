version: 1
name: apiserver-restart
description: The API server is killed while pods start, and stays away for 30 s.
nodes:
  workers: {count: 10}
workloads:
  web: {replicas: 0, behaviour: {start: 0s..8s}}
phases:
  - name: outage
    steps:
      # Unlike `scale`, this does not wait for the pods.
      - patch: {kind: Deployment, namespace: kubegale, name: web, with: {spec: {replicas: 300}}, until: exists}
      - sleep: 3s
      - kill: kube-apiserver
      - sleep: 30s
      - start: kube-apiserver
      # A Go client backs off for up to a minute before it watches again, and as long before it lists.
      - wait: {workload: web, ready: 300, within: 3m}
      - scale: {workload: web, to: 310, within: 3m}
      - wait: {kind: Deployment, namespace: kubegale, name: web, until: .status.readyReplicas == 310, within: 3m}
  - name: after
    steps:
      - scale: {workload: web, to: 0, rate: 25/s, within: 60s}
expect:
  - {that: podDeletion.count == 310, during: after}
  - {that: podDeletion.p99 < 5s, during: after}
  - errorLogs.count == 0
