version: 1
name: statefulset-negative-history
description: Expects the controller manager to survive a StatefulSet whose revisionHistoryLimit is negative.
nodes:
  workers: {count: 1}
phases:
  - name: start
    steps:
      - apply:
          within: 10s
          timeout: 11s
          objects:
            - apiVersion: apps/v1
              kind: StatefulSet
              metadata: {name: db}
              spec:
                replicas: 1
                revisionHistoryLimit: -1
                serviceName: db
                selector: {matchLabels: {app: db}}
                template:
                  metadata: {labels: {app: db}}
                  spec:
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
expect:
  - errorLogs.count == 0
