# For `kubegale explore rabbitmq-resize.yaml --target operator`. It needs RabbitMQ's cluster operator on PATH, and its CRD.
version: 1
name: rabbitmq-resize
params: {operator: rabbitmq-cluster-operator}
nodes: {workers: {count: 1, behaviour: {lifecycle: instant}}}
processes:
  operator:
    command: ["${{ operator }}", --metrics-bind-address=0]
    # A short Lease lets it take up its work soon after a crash.
    env: {OPERATOR_NAMESPACE: default, KUBE_CONFIG: $KUBECONFIG, LEASE_DURATION: "3", RENEW_DEADLINE: "2", RETRY_PERIOD: "1"}
phases:
  - name: install
    steps:
      - apply:
          files: [rabbitmq-crd.yaml]
          objects:
            - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: example.com/disk, allowVolumeExpansion: true}
      - start: operator
  - name: create
    steps:
      - apply:
          until: AllReplicasReady
          within: 30s
          objects:
            - {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, metadata: {name: mq}, spec: {replicas: 1, persistence: {storageClassName: disk, storage: 10Gi}}}
  - name: resize
    steps:
      - patch: {kind: RabbitmqCluster, name: mq, with: {spec: {persistence: {storage: 15Gi}}}}
