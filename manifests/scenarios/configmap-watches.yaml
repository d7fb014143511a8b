version: 1
name: configmap-watches
description: Each ConfigMap of a pod costs the API server a watch, until it is made immutable.
params: {nodes: 10, pods: "${{ nodes * 5 }}"}
nodes:
  workers: {count: "${{ nodes }}", traffic: kubelet}
measures:
  watches: {component: kube-apiserver, metric: 'apiserver_longrunning_requests{resource="configmaps",verb="WATCH"}', every: 2s}
phases:
  - name: mutable
    steps:
      - apply:
          copies: ${{ pods }}
          rate: 10/s
          within: 5m
          objects:
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: a-$COPY, labels: &labels {app: shop}}, data: {key: value}}
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: b-$COPY, labels: *labels}, data: {key: value}}
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: c-$COPY, labels: *labels}, data: {key: value}}
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: d-$COPY, labels: *labels}, data: {key: value}}
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: e-$COPY, labels: *labels}, data: {key: value}}
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: shop-$COPY}
              spec:
                selector: {matchLabels: {app: shop-$COPY}}
                template:
                  metadata: {labels: {app: shop-$COPY}}
                  spec:
                    volumes:
                      - {name: a, configMap: {name: a-$COPY}}
                      - {name: b, configMap: {name: b-$COPY}}
                      - {name: c, configMap: {name: c-$COPY}}
                      - {name: d, configMap: {name: d-$COPY}}
                      - {name: e, configMap: {name: e-$COPY}}
                    containers:
                      - name: main
                        image: kubegale.invalid/never-pulled
                        volumeMounts:
                          - {name: a, mountPath: /a}
                          - {name: b, mountPath: /b}
                          - {name: c, mountPath: /c}
                          - {name: d, mountPath: /d}
                          - {name: e, mountPath: /e}
      - sleep: 3s
  - name: immutable
    steps:
      - patch: {kind: ConfigMap, selector: app=shop, with: {immutable: true}, rate: 50/s, within: 5m}
      - sleep: 3s
expect:
  - {that: "watches.final >= ${{ pods * 5 }}", during: mutable}
  # Each node still watches kube-root-ca.crt, and the control plane has a few watches of its own.
  - {that: "watches.final <= ${{ nodes + 20 }}", during: immutable}
  - errorLogs.count == 0
