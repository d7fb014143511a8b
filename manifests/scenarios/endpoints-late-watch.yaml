version: 1
name: endpoints-late-watch
description: Expects Endpoints to follow a pod that flaps while their controller sees them late.
nodes:
  workers: {count: 1}
phases:
  - name: serve
    steps:
      - apply:
          until: exists
          objects:
            - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
            - apiVersion: v1
              kind: Pod
              metadata: {name: web, labels: {app: web}}
              spec:
                readinessGates: [{conditionType: example.com/open}]
                containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - wait: {kind: Pod, name: web, until: ContainersReady, within: 20s}
      - run: &open
          command: [kubectl, patch, pod, web, --subresource=status, --patch, '{"status": {"conditions": [{"type": "example.com/open", "status": "True"}]}}']
      - wait: {kind: Endpoints, name: web, until: ".subsets[0].addresses[0].targetRef.name == web", within: 10s}
  # The pod is Ready again before the controller has seen its own write of the outage.
  - name: flap
    steps:
      - disturb: {target: kube-controller-manager, delayWatch: endpoints, lag: 3s}
      - run:
          command: [kubectl, patch, pod, web, --subresource=status, --patch, '{"status": {"conditions": [{"type": "example.com/open", "status": "False"}]}}']
      - wait: {kind: Endpoints, name: web, until: ".subsets[0].notReadyAddresses[0].targetRef.name == web", within: 10s}
      - run: *open
      - wait: {kind: Endpoints, name: web, until: ".subsets[0].addresses[0].targetRef.name == web", within: 10s, timeout: 11s}
