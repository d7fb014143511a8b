version: 1
name: density-1k
description: Starts and deletes 10,000 pods of 100 Deployments on 1,000 nodes.
profile: large
nodes:
  workers: {count: 1000}
phases:
  # The pace is above what two cores carry, so only the time to converge is asserted.
  - name: up
    steps:
      - apply:
          copies: 100
          namespace: tenant
          namespaces: 20
          rate: 3/s
          within: 5m
          objects:
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web-$COPY, labels: {app: web}}
              spec:
                replicas: 100
                selector: {matchLabels: {app: web-$COPY}}
                template:
                  metadata:
                    labels: {app: web-$COPY}
                    annotations: {kubegale.io/behaviour: "{lifecycle: instant}"}
                  spec:
                    automountServiceAccountToken: false
                    containers:
                      - name: main
                        image: kubegale.invalid/never-pulled
                        resources: {requests: {cpu: 100m}}
  - name: down
    steps:
      - patch: {kind: Deployment, selector: app=web, with: {spec: {replicas: 0}}, rate: 3/s, within: 5m}
expect:
  - podStartup.count == 10000
  - podDeletion.count == 10000
  - nodes.notReady == 0
  - errorLogs.count == 0
