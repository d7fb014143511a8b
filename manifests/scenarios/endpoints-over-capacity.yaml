version: 1
name: endpoints-over-capacity
description: Expects Endpoints that were cut to 1,000 addresses to go on following their Service.
nodes:
  workers: {count: 10, behaviour: {lifecycle: instant}}
phases:
  - name: fill
    steps:
      - apply:
          within: 60s
          objects:
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web}
              spec:
                replicas: 1001
                selector: {matchLabels: {app: web}}
                template:
                  metadata: {labels: {app: web}}
                  spec:
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - apply:
          until: Ready
          within: 10s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: next, labels: {app: next}}
              spec:
                containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - apply:
          objects:
            - apiVersion: v1
              kind: Service
              metadata: {name: web}
              spec: {selector: {app: web}, ports: [{port: 80}]}
      - wait:
          kind: Endpoints
          name: web
          until: .metadata.annotations['endpoints.kubernetes.io/over-capacity'] == truncated
          within: 10s
  # Each annotation has the controller write the Endpoints again, with nothing changed.
  - name: touch
    steps:
      - repeat:
          times: 3
          steps:
            - patch: {kind: Service, name: web, with: {metadata: {annotations: {touched: "round-${{ round }}"}}}}
            - sleep: 1s
  - name: switch
    steps:
      - patch: {kind: Service, name: web, with: {spec: {selector: {app: next}}}}
      - wait:
          kind: Endpoints
          name: web
          until: .subsets[0].addresses[0].targetRef.name == next
          within: 5s
          timeout: 6s
