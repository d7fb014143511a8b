version: 1
name: dra-churn
description: Nodes with 8 devices each are filled to 90%, and then their pods are churned.
params: {nodes: 20, pods: "${{ nodes * 8 * 9 // 10 }}"}
nodes:
  workers:
    count: ${{ nodes }}
    devices: {gpu.example.com: {count: 8, attributes: {model: large}, capacity: {memory: 40Gi}}}
measures:
  allocated: {kind: ResourceClaim, where: '.status.allocation.devices.results[0].driver == gpu.example.com'}
phases:
  - name: fill
    steps:
      - apply:
          within: 5m
          objects:
            - apiVersion: resource.k8s.io/v1
              kind: ResourceClaimTemplate
              metadata: {name: gpu}
              spec:
                spec:
                  devices:
                    requests:
                      - name: gpu
                        exactly:
                          deviceClassName: gpu.example.com
                          selectors: [cel: {expression: 'device.attributes["gpu.example.com"].model == "large"'}]
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: training}
              spec:
                replicas: ${{ pods }}
                selector: {matchLabels: {app: training}}
                template:
                  metadata: {labels: {app: training}}
                  spec:
                    resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]
                    containers: [{name: main, image: kubegale.invalid/never-pulled, resources: {claims: [name: gpu]}}]
  - name: churn
    steps:
      - repeat:
          times: 4
          steps: [churn: {workload: deployment/training, share: 25%, rate: 10/s, within: 5m}]
expect:
  - {that: "allocated.final == ${{ pods }}", during: fill}
  - allocated.max <= ${{ nodes * 8 }}
  - {that: podStartup.p99 < 10s, during: churn}
  - errorLogs.count == 0
