# The fake node daemon as a StatefulSet, each pod with its share of the nodes. Set the image, and
# keep `replicas` equal to the count in --shard. It tends the nodes that are annotated
# kwok.x-k8s.io/node=fake or labelled kubegale.io/fake, and may not create any.
apiVersion: v1
kind: Namespace
metadata: {name: kubegale-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kubegale-node, namespace: kubegale-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kubegale:node"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # A pod waits for those that it needs. Without this rule it starts anyway, and the daemon says so.
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [get]}
  # A pod with ResourceClaims waits until they are reserved for it.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kubegale:node"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubegale:node"}
subjects: [{kind: ServiceAccount, name: kubegale-node, namespace: kubegale-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "kubegale:node", namespace: kube-node-lease}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "kubegale:node", namespace: kube-node-lease}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "kubegale:node"}
subjects: [{kind: ServiceAccount, name: kubegale-node, namespace: kubegale-system}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: kubegale-node, namespace: kubegale-system}
spec:
  replicas: 2
  serviceName: kubegale-node
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: kubegale-node}}
  template:
    metadata:
      labels: {app: kubegale-node}
    spec:
      serviceAccountName: kubegale-node
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubegale.io/fake, operator: DoesNotExist}
                  - {key: type, operator: NotIn, values: [kwok]}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {app: kubegale-node}}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: daemon
          image: kubegale
          imagePullPolicy: IfNotPresent
          args: [node, --in-cluster, "--server-address=:10247", "--shard=$(INDEX)/2"]
          env:
            - name: INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
          ports: [{name: metrics, containerPort: 10247}]
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /livez, port: metrics}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
