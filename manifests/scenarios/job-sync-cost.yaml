version: 1
name: job-sync-cost
description: Expects the sync of a Job to stay cheap beside thousands of pods that are not its own.
nodes:
  workers: {count: 1}
mayStayPending: [replicaset/bystanders]
measures:
  sync: {component: kube-controller-manager, metric: 'workqueue_work_duration_seconds{name="job"}'}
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
          until: Suspended
          within: 30s
          objects:
            - apiVersion: batch/v1
              kind: Job
              metadata: {name: idle, labels: {role: idle}}
              spec:
                suspend: true
                template:
                  spec:
                    restartPolicy: Never
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - sleep: 2s
  # An annotation sets off a sync that has nothing to write, so no call is in its time.
  - name: touch
    steps:
      - patch: {kind: Job, selector: role=idle, with: {metadata: {annotations: {touched: "yes"}}}, rate: 25/s}
      - sleep: 1.5s
expect:
  - {that: sync.count >= 50, during: touch}
  # A scan slows every sync, and a busy machine only some, so the fastest tenth is judged.
  - {that: sync.p10 <= 1ms, during: touch}
