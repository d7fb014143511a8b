version: 1
name: objects
params:
  copies: 2
nodes:
  workers: {count: 1}
workloads:
  web: {replicas: 0}
rules:
  - {kind: Widget, after: 100ms, condition: Ready}
measures:
  widgetReady: {kind: Widget, from: created, to: Ready}
  widgetCount: {kind: Widget}
  misspelt: {kind: Pod, where: .status.phaze == Running}
  inFlight: {component: kube-apiserver, metric: apiserver_current_inflight_requests}
phases:
  - name: objects
    steps:
      - apply:
          objects:
            - apiVersion: apiextensions.k8s.io/v1
              kind: CustomResourceDefinition
              metadata: {name: widgets.example.com}
              spec:
                group: example.com
                scope: Namespaced
                names: {kind: Widget, plural: widgets}
                versions:
                  - name: v1
                    served: true
                    storage: true
                    subresources: {status: {}}
                    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      - apply:
          objects: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: widget}}]
          copies: ${{ copies }}
          until: Ready
          within: 30s
      - delete: {kind: Widget, name: widget-0, within: 30s}
      - apply:
          objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: invalid}, data: {"a key": value}}]
          expectRefusal: Invalid value
      - apply:
          objects:
            - apiVersion: v1
              kind: Service
              metadata: {name: web, namespace: kubegale}
              spec: {selector: {kubegale.io/workload: web}, ports: [port: 80]}
      - scale: {workload: web, to: 2, within: 30s}
      - apply: {objects: [{apiVersion: v1, kind: Namespace, metadata: {name: tenant}}]}
      - delete: {kind: Namespace, name: tenant, within: 1m}
  - name: webhook
    steps:
      - apply:
          objects:
            - apiVersion: admissionregistration.k8s.io/v1
              kind: ValidatingWebhookConfiguration
              metadata: {name: unserved}
              webhooks:
                - name: unserved.example.com
                  admissionReviewVersions: [v1]
                  sideEffects: None
                  clientConfig: {service: {name: webhook, namespace: default}}
                  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [limitranges]}]
      - apply: {objects: [{apiVersion: v1, kind: LimitRange, metadata: {name: limits}}], within: 30s}
expect:
  - widgetReady.max < 20s
  - widgetCount.final == 1
  - misspelt.max == 0
  - inFlight.max < 100
  - endpointLatency.max < 20s
  - {that: apiCalls.writes < 10, component: rules, resource: widgets/status}
