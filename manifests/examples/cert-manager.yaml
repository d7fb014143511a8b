# It needs cert-manager's release manifests as cert-manager-manifests.yaml, and its three programs on PATH.
version: 1
name: cert-manager
params: {certificates: 500}
nodes:
  workers: {count: 3}
processes:
  controller: {replaces: cert-manager/deployment/cert-manager, command: [cert-manager-controller]}
  webhook: {replaces: cert-manager/deployment/cert-manager-webhook, command: [cert-manager-webhook]}
  injector: {replaces: cert-manager/deployment/cert-manager-cainjector, command: [cert-manager-cainjector]}
measures:
  issuance: {kind: Certificate, to: Ready}
  syncs: {component: controller, metric: certmanager_controller_sync_call_count}
phases:
  - name: install
    steps:
      - apply: {files: [cert-manager-manifests.yaml], within: 2m}
      # The webhook is refused until the injector has written its CA.
      - apply:
          objects: [{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: own}, spec: {selfSigned: {}}}]
          until: Ready
          retryRefusals: true
          within: 1m
  - name: issue
    steps:
      - apply:
          copies: ${{ certificates }}
          rate: 20/s
          until: Ready
          within: 10m
          objects:
            - apiVersion: cert-manager.io/v1
              kind: Certificate
              metadata: {name: site-$COPY}
              spec:
                secretName: site-$COPY
                commonName: site-$COPY.example.com
                privateKey: {algorithm: ECDSA}
                issuerRef: {name: own}
expect:
  - issuance.count == ${{ certificates }}
  - issuance.p99 < 5m
