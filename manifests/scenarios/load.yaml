version: 1
name: load
description: Makes, scales, updates and deletes what ClusterLoader2's load test does.
params:
  nodes: 10
  podsPerNode: 30
  podsPerSecond: 50
  # Each hundred nodes have a namespace. Half of its pods are in workloads of 5, a quarter in
  # those of 30, and a quarter in those of 250. A Job and a StatefulSet each displace a Deployment.
  namespaces: ${{ [nodes // 100, 1] | max }}
  podsEach: ${{ ([nodes, 100] | min) * podsPerNode }}
  small: ${{ ([podsEach // 10 - 2, 0] | max) * namespaces }}
  medium: ${{ ([podsEach // 120 - 2, 0] | max) * namespaces }}
  big: ${{ ([podsEach // 1000 - 1, 0] | max) * namespaces }}
  bigJobs: ${{ namespaces if nodes >= 100 else 0 }}
  burstPods: ${{ [nodes, 1000] | max if nodes >= 100 else 0 }}
  latencyPods: ${{ (499 // namespaces + 1) * namespaces if nodes >= 100 else 0 }}
  seconds: ${{ [podsEach * namespaces // podsPerSecond, 1] | max }}
nodes:
  workers: {count: "${{ nodes }}"}
phases:
  - name: configure
    steps:
      - apply: {objects: [{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: load}, value: 1000000}]}
      # With `Immediate`, the scheduler now and then misses a claim's binding, and waits for 5 min.
      - apply: {objects: [{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: load}, provisioner: kubegale.io/fake, volumeBindingMode: WaitForFirstConsumer}]}
      - repeat:
          times: 3
          steps:
            - apply: &sized
                namespace: load
                namespaces: ${{ namespaces }}
                copies: ${{ ([small, medium, big][round] // namespaces + 1) // 2 * namespaces }}
                values: {name: "${{ ['small', 'medium', 'big'][round] }}-${{ copy // namespaces }}"}
                within: ${{ 60 + seconds * 4 }}s
                objects:
                  - {apiVersion: v1, kind: Service, metadata: &named {name: "${{ name }}", labels: {group: load}}, spec: {selector: &own {name: "${{ name }}"}, ports: [port: 80]}}
            - apply:
                <<: *sized
                copies: ${{ [small, medium, big][round] }}
                objects:
                  - {apiVersion: v1, kind: ConfigMap, metadata: *named, data: {setting: "${{ 'x' * 1000 }}"}}
                  - {apiVersion: v1, kind: Secret, metadata: *named, stringData: {setting: not secret}}
  - name: create
    steps:
      - parallel:
          - apply: &small
              <<: *sized
              copies: ${{ small }}
              rate: ${{ [small, 1] | max }}/${{ seconds }}s
              arrivals: poisson
              values: &smallValues {name: "small-${{ copy // namespaces }}", size: 5, isUpdate: false}
              objects:
                - apiVersion: apps/v1
                  kind: Deployment
                  metadata: *named
                  spec:
                    replicas: &replicas ${{ random((size + 1) // 2, size * 3 // 2) if isUpdate else size }}
                    selector: {matchLabels: *own}
                    template:
                      metadata: {labels: *own}
                      spec:
                        <<: &pod {containers: [&main {name: main, image: kubegale.invalid/never-pulled, resources: {requests: {cpu: 5m, memory: 20M}}}]}
                        volumes: [{name: config, configMap: {name: "${{ name }}"}}, {name: secret, secret: {secretName: "${{ name }}"}}]
          - apply: &medium
              <<: *small
              copies: ${{ medium }}
              rate: ${{ [medium, 1] | max }}/${{ seconds }}s
              values: &mediumValues {name: "medium-${{ copy // namespaces }}", size: 30, isUpdate: false}
          - apply: &big
              <<: *small
              copies: ${{ big }}
              rate: ${{ [big, 1] | max }}/${{ seconds }}s
              values: &bigValues {name: "big-${{ copy // namespaces }}", size: 250, isUpdate: false}
          - apply: &sets
              <<: *sized
              copies: ${{ namespaces * 2 }}
              values: &setValues {size: "${{ [5, 30][copy // namespaces] }}", name: "set-of-${{ size }}", isUpdate: false}
              objects:
                - {apiVersion: v1, kind: Service, metadata: *named, spec: {clusterIP: None, selector: *own}}
                - apiVersion: apps/v1
                  kind: StatefulSet
                  metadata: *named
                  spec:
                    replicas: *replicas
                    serviceName: ${{ name }}
                    podManagementPolicy: Parallel
                    selector: {matchLabels: *own}
                    template: {metadata: {labels: *own}, spec: *pod}
                    volumeClaimTemplates:
                      - {metadata: {name: data, labels: {group: load}}, spec: {storageClassName: load, accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Mi}}}}
          - apply: &jobs
              <<: *sized
              copies: ${{ namespaces * 2 + bigJobs }}
              values: &jobValues {size: "${{ [5, 30, 250][copy // namespaces] }}", name: "job-of-${{ size }}", isUpdate: false}
              objects:
                - {apiVersion: batch/v1, kind: Job, metadata: *named, spec: {parallelism: *replicas, template: {spec: {<<: *pod, restartPolicy: Never}}}}
          - apply: &daemon
              namespace: load-0
              values: {name: daemon, release: old}
              within: ${{ 60 + seconds * 4 }}s
              objects:
                - apiVersion: apps/v1
                  kind: DaemonSet
                  metadata: *named
                  spec:
                    selector: {matchLabels: *own}
                    updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
                    template: {metadata: {labels: *own}, spec: {priorityClassName: load, containers: [{<<: *main, env: [{name: RELEASE, value: "${{ release }}"}]}]}}
  - name: burst
    steps:
      - apply: &plain
          namespace: burst
          copies: ${{ 1 if burstPods else 0 }}
          values: {name: "plain-${{ copy }}", size: "${{ burstPods }}"}
          within: ${{ 60 + burstPods // 10 }}s
          objects:
            - {apiVersion: apps/v1, kind: Deployment, metadata: *named, spec: {replicas: "${{ size }}", selector: {matchLabels: *own}, template: {metadata: {labels: *own}, spec: *pod}}}
      - repeat: {times: "${{ 1 if burstPods else 0 }}", steps: [delete: {kind: Deployment, namespace: burst, dependents: true, within: 5m}]}
  - name: latency
    steps:
      - apply: {<<: *plain, namespace: load, namespaces: "${{ namespaces }}", copies: "${{ latencyPods }}", values: {name: "latency-${{ copy }}", size: 1}, rate: 10/s, within: 5m}
  - name: update
    steps:
      # Each workload gets from half to one and a half times its size.
      - parallel:
          - apply: {<<: *small, values: {<<: *smallValues, isUpdate: true}}
          - apply: {<<: *medium, values: {<<: *mediumValues, isUpdate: true}}
          - apply: {<<: *big, values: {<<: *bigValues, isUpdate: true}}
          - apply: {<<: *sets, values: {<<: *setValues, isUpdate: true}}
          - apply: {<<: *jobs, values: {<<: *jobValues, isUpdate: true}}
          - apply: {<<: *daemon, values: {name: daemon, release: new}}
  - name: delete
    steps:
      - repeat:
          times: 8
          steps:
            - delete:
                kind: ${{ ['Deployment', 'StatefulSet', 'Job', 'DaemonSet', 'PersistentVolumeClaim', 'Service', 'ConfigMap', 'Secret'][round] }}
                selector: group=load
                dependents: ${{ round < 4 }}
                rate: ${{ podsPerSecond // 2 + 1 }}/s
                within: ${{ 60 + seconds * 4 + latencyPods // 10 }}s
      - repeat: {times: 2, steps: [delete: {kind: "${{ ['PriorityClass', 'StorageClass'][round] }}", name: load, within: 1m}]}
expect:
  # Upstream's 5 s are for stateless pods. Without those, the limit must allow for claims being bound.
  - {that: "podStartup.upstream.p99 < ${{ 5 if latencyPods else 30 }}s", during: "${{ 'latency' if latencyPods else 'create' }}"}
  - apiLatency.object.p99 <= 1s
  - errorLogs.count == 0
