version: 1
name: envelope-5k
description: Starts and deletes 50,000 pods of 200 Deployments on 5,000 nodes.
profile: large
nodes:
  workers: {count: 5000}
phases:
  # The pace is above what two cores carry, so only the time to converge is asserted.
  - name: up
    steps:
      - apply:
          copies: 200
          namespace: tenant
          namespaces: 50
          rate: 1/s
          within: 15m
          objects:
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web-$COPY, labels: {app: web}}
              spec:
                replicas: 250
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
      - patch: {kind: Deployment, selector: app=web, with: {spec: {replicas: 0}}, rate: 1/s, within: 15m}
expect:
  - podStartup.count == 50000
  - podDeletion.count == 50000
  - nodes.notReady == 0
  - errorLogs.count == 0
