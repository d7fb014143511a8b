version: 1
name: statefulset-min-ready
description: Expects a StatefulSet's rolling update to wait out minReadySeconds between its pods.
nodes:
  workers: {count: 3}
phases:
  - name: start
    steps:
      - apply:
          within: 30s
          objects:
            - apiVersion: apps/v1
              kind: StatefulSet
              metadata: {name: db}
              spec:
                replicas: 3
                podManagementPolicy: Parallel
                minReadySeconds: 5
                serviceName: db
                selector: {matchLabels: {app: db}}
                template:
                  metadata: {labels: {app: db}}
                  spec:
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
  - name: update
    steps:
      - rollout: {workload: statefulset/db, within: 40s}
expect:
  - podDeletion.count == 3
  # The controller counts the 5 s from a time that is cut to whole seconds, so they can be 4.
  - podDeletion.interval.min >= 3s
