version: 1
name: min-ready-seconds
description: Expects a pod to become available even if nothing is written after it turns Ready.
# Each node has room for one pod. So one is Ready at once, one after 4 s, and one never.
nodes:
  prompt: {count: 1, pods: 1}
  late: {count: 1, pods: 1, behaviour: {ready: 4s}}
  never: {count: 1, pods: 1, behaviour: {neverReady: true}}
phases:
  # The second pod has been Ready for 10 s after 14 s.
  - name: start
    steps:
      - apply:
          until: .status.availableReplicas == 2
          within: 25s
          timeout: 26s
          objects:
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web}
              spec:
                replicas: 3
                minReadySeconds: 10
                selector: {matchLabels: {app: web}}
                template:
                  metadata: {labels: {app: web}}
                  spec:
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
expect:
  - readyPods.max == 2
  - objectLatency.min > 10s
