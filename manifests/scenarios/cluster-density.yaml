version: 1
name: cluster-density
description: Fills namespaces as kube-burner's cluster-density does, and then churns them.
params:
  nodes: 10
  namespaces: ${{ nodes }}
  rounds: 3
  patience: ${{ 60 + namespaces * 2 }}s
nodes:
  workers: {count: "${{ nodes }}"}
phases:
  - name: create
    steps:
      - apply:
          copies: ${{ namespaces }}
          objects: [{apiVersion: v1, kind: Namespace, metadata: {name: tenant-$COPY, labels: {group: tenant}}}]
      # Each namespace has 10 Secrets, 10 ConfigMaps, 3 NetworkPolicies, 5 Services, and 5 Deployments of 2 pods.
      - apply: &each
          namespace: tenant
          namespaces: ${{ namespaces }}
          copies: ${{ namespaces * 10 }}
          values: {index: "${{ copy // namespaces }}", name: "part-${{ index }}"}
          rate: 100/s
          within: ${{ patience }}
          objects:
            - {apiVersion: v1, kind: Secret, metadata: &named {name: "${{ name }}"}, stringData: {setting: not secret}}
            - {apiVersion: v1, kind: ConfigMap, metadata: *named, data: {setting: "${{ 'x' * 2048 }}"}}
      - apply:
          <<: *each
          copies: ${{ namespaces * 3 }}
          objects:
            - apiVersion: networking.k8s.io/v1
              kind: NetworkPolicy
              metadata: *named
              spec: {podSelector: {matchLabels: &own {app: "${{ name }}"}}, ingress: [from: [podSelector: {}]]}
      - apply:
          <<: *each
          copies: ${{ namespaces * 5 }}
          rate: 10/s
          objects:
            - {apiVersion: v1, kind: Service, metadata: *named, spec: {selector: *own, ports: [port: 80]}}
            - apiVersion: apps/v1
              kind: Deployment
              metadata: *named
              spec:
                replicas: 2
                selector: {matchLabels: *own}
                template:
                  metadata: {labels: *own}
                  spec:
                    containers:
                      - {name: main, image: kubegale.invalid/never-pulled, resources: {requests: {cpu: 10m, memory: 10Mi}}}
                    volumes:
                      - {name: secret-a, secret: {secretName: "part-${{ index }}"}}
                      - {name: secret-b, secret: {secretName: "part-${{ index + 5 }}"}}
                      - {name: config-a, configMap: {name: "part-${{ index }}"}}
                      - {name: config-b, configMap: {name: "part-${{ index + 5 }}"}}
  - name: churn
    steps:
      - repeat:
          times: ${{ rounds }}
          steps:
            - churn: {kind: Namespace, selector: group=tenant, share: 10%, within: "${{ patience }}"}
      - wait: {kind: Deployment, count: "${{ namespaces * 5 }}", within: 10s}
expect:
  - podStartup.p${{ 99 if namespaces >= 10 else 90 }} < 20s
  - apiLatency.object.p99 <= 1s
  - errorLogs.count == 0
