version: 1
name: spread-node-removal
description: Expects a pod that maxSkew keeps Pending to be scheduled once the full zone is gone.
# Only east has room, but a second pod there would make a skew of 2.
nodes:
  east: {count: 1, zone: east}
  west: {count: 1, zone: west, cpu: 1}
mayStayPending: [deployment/web]
phases:
  - name: start
    steps:
      - apply:
          until: .status.readyReplicas == 1
          within: 10s
          objects:
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web}
              spec:
                replicas: 2
                selector: {matchLabels: {app: web}}
                template:
                  metadata: {labels: {app: web}}
                  spec:
                    topologySpreadConstraints:
                      - maxSkew: 1
                        topologyKey: topology.kubernetes.io/zone
                        whenUnsatisfiable: DoNotSchedule
                        labelSelector: {matchLabels: {app: web}}
                    containers: [{name: main, image: kubegale.invalid/never-pulled, resources: {requests: {cpu: 2}}}]
      # The hold lets the scheduler use up the retries that the first pod's start set off.
      - wait: {kind: Deployment, name: web, until: .status.readyReplicas == 1, hold: 4s, within: 5s}
  - name: remove
    steps:
      - removeNodes: {zone: west}
      - wait: {kind: Deployment, name: web, until: .status.readyReplicas == 2, within: 12s, timeout: 13s}
