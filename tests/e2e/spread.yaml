version: 1
name: spread
description: Three pods that repel each other, a pod that needs a GPU, and one that fits no group.
nodes:
  plain: {count: 0, max: 9, cpu: 8, zone: east, labels: {tier: web}}
  gpu: {count: 0, max: 2, cpu: 16, gpus: 1, taints: [gpu=yes:NoSchedule]}
  bystander: {count: 1, taints: [bystander:NoSchedule]}
workloads:
  huge: {replicas: 0, cpu: 64}
processes:
  autoscaler: {autoscaler: externalgrpc}
phases:
  # The real autoscaler lets a pod that needs a GPU wait for 30 s.
  - name: spread
    steps:
      - apply:
          within: 60s
          objects:
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web}
              spec:
                replicas: 3
                selector: {matchLabels: {app: web}}
                template:
                  metadata: {labels: {app: web}}
                  spec:
                    nodeSelector: {tier: web, topology.kubernetes.io/zone: east}
                    affinity:
                      podAntiAffinity:
                        requiredDuringSchedulingIgnoredDuringExecution:
                          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
                    containers: [{name: main, image: x}]
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: trainer}
              spec:
                selector: {matchLabels: {app: trainer}}
                template:
                  metadata: {labels: {app: trainer}}
                  spec:
                    tolerations: [{key: gpu, value: "yes"}]
                    containers: [{name: main, image: x, resources: {limits: {nvidia.com/gpu: 1}}}]
      - wait: {group: plain, ready: 3, hold: 2s}
  - name: misfit
    steps:
      - scale: {workload: huge, to: 1, within: 5m}
expect:
  - {that: nodes.max == 3, group: plain}
  - {that: nodes.max == 1, group: gpu}
