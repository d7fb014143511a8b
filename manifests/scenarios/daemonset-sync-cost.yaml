version: 1
name: daemonset-sync-cost
description: Expects the sync of a DaemonSet to stay cheap beside thousands of pods that are not its own.
nodes:
  workers: {count: 1}
mayStayPending: [replicaset/bystanders]
measures:
  sync: {component: kube-controller-manager, metric: 'workqueue_work_duration_seconds{name="daemonset"}'}
phases:
  # A gate keeps these pods from the scheduler, so each costs only one write.
  - name: fill
    steps:
      - apply:
          until: .status.replicas == 5000
          timeout: 3m
          objects:
            - apiVersion: apps/v1
              kind: ReplicaSet
              metadata: {name: bystanders}
              spec:
                replicas: 5000
                selector: {matchLabels: {app: bystanders}}
                template:
                  metadata: {labels: {app: bystanders}}
                  spec:
                    schedulingGates: [{name: example.com/never}]
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
  - name: create
    steps:
      - apply:
          copies: 50
          until: .status.observedGeneration == 1
          within: 30s
          objects:
            - apiVersion: apps/v1
              kind: DaemonSet
              metadata: {name: idle, labels: {role: idle}}
              spec:
                selector: {matchLabels: {app: idle-$COPY}}
                template:
                  metadata: {labels: {app: idle-$COPY}}
                  spec:
                    nodeSelector: {example.com/pool: none}
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - sleep: 2s
  # An annotation sets off a sync that has nothing to write, so no call is in its time.
  - name: touch
    steps:
      - repeat:
          times: 3
          steps:
            - patch:
                kind: DaemonSet
                selector: role=idle
                with: {metadata: {annotations: {touched: "round-${{ round }}"}}}
                rate: 25/s
      - sleep: 1.5s
expect:
  - {that: sync.count >= 100, during: touch}
  # A sound sync takes 0.4 ms, which is too near a bucket's end for a percentile.
  - {that: sync.mean < 3ms, during: touch}
