version: 1
name: gc-broken-conversion
description: Expects garbage to be collected although one custom kind cannot be listed.
nodes:
  workers: {count: 1}
phases:
  - name: break
    steps:
      - apply:
          within: 10s
          objects:
            - apiVersion: apiextensions.k8s.io/v1
              kind: CustomResourceDefinition
              metadata: {name: widgets.example.com}
              spec:
                group: example.com
                scope: Namespaced
                names: {kind: Widget, plural: widgets}
                versions:
                  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
                  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
            - {apiVersion: example.com/v1, kind: Widget, metadata: {name: stored}}
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web}
              spec:
                replicas: 0
                selector: {matchLabels: {app: web}}
                template:
                  metadata: {labels: {app: web}}
                  spec:
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - wait: {kind: ReplicaSet, namespace: default, until: exists, within: 10s}
      # The collector lists v2, and no Service is there to convert the stored Widget to it.
      - patch:
          kind: CustomResourceDefinition
          name: widgets.example.com
          until: exists
          with:
            spec:
              conversion:
                strategy: Webhook
                webhook:
                  conversionReviewVersions: [v1]
                  clientConfig: {service: {namespace: default, name: missing}}
      - restart: kube-controller-manager
  # The collector waits 30 s for its caches before it goes on without one.
  - name: collect
    steps:
      - delete: {kind: Deployment, name: web, within: 5s}
      - wait: {kind: ReplicaSet, namespace: default, until: gone, within: 50s, timeout: 51s}
