version: 1
name: statefulset-sync-cost
description: Expects the sync of a StatefulSet to stay cheap beside thousands of pods that are not its own.
nodes:
  workers: {count: 1}
mayStayPending: [replicaset/bystanders]
measures:
  sync: {component: kube-controller-manager, metric: 'workqueue_work_duration_seconds{name="statefulset"}'}
phases:
  # A gate keeps these pods from the scheduler, so each costs only one write.
  - name: fill
    steps:
      - apply:
          until: .status.replicas == 10000
          timeout: 5m
          objects:
            - apiVersion: apps/v1
              kind: ReplicaSet
              metadata: {name: bystanders}
              spec:
                replicas: 10000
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
              kind: StatefulSet
              metadata: {name: idle, labels: {role: idle}}
              spec:
                replicas: 0
                serviceName: idle
                selector: {matchLabels: {app: idle-$COPY}}
                template:
                  metadata: {labels: {app: idle-$COPY}}
                  spec:
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - sleep: 2s
  # An annotation sets off a sync that has nothing to write, so no call is in its time.
  - name: touch
    steps:
      - repeat:
          times: 3
          steps:
            - patch:
                kind: StatefulSet
                selector: role=idle
                with: {metadata: {annotations: {touched: "round-${{ round }}"}}}
                rate: 25/s
      - sleep: 1.5s
expect:
  - {that: sync.count >= 100, during: touch}
  # A sound sync takes nearly 1 ms, and the next bucket ends at 10 ms, so no percentile would do.
  - {that: sync.mean < 3ms, during: touch}
