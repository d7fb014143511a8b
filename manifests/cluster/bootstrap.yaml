# What every cluster gets before the fakes start. Each fake has its own identity, with no more
# rights than it needs, and so goes through priority and fairness like any other client.
- {apiVersion: v1, kind: Namespace, metadata: {name: kubegale-system}}
- {apiVersion: v1, kind: Namespace, metadata: {name: kubegale}}

- {apiVersion: v1, kind: ServiceAccount, metadata: {name: fake-node, namespace: kubegale-system}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "kubegale:fake-node"}
  rules:
    - {apiGroups: [""], resources: [nodes], verbs: [create, get, list, watch]}
    - {apiGroups: [""], resources: [events], verbs: [create]}
    - {apiGroups: [""], resources: [secrets, configmaps], verbs: [get]}
    # `patch` is for the fault blind-finalizer-patch.
    - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
    - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
    - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [create, patch]}
    - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
    # With these, it gets a certificate for each node that has its own traffic.
    - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [create, get, delete]}
    - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [patch]}
    - apiGroups: [certificates.k8s.io]
      resources: [signers]
      resourceNames: [kubernetes.io/kube-apiserver-client-kubelet]
      verbs: [approve]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "kubegale:fake-node"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubegale:fake-node"}
  subjects: [{kind: ServiceAccount, name: fake-node, namespace: kubegale-system}]

- {apiVersion: v1, kind: ServiceAccount, metadata: {name: heartbeat, namespace: kubegale-system}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "kubegale:heartbeat"}
  rules:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "kubegale:heartbeat"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubegale:heartbeat"}
  subjects: [{kind: ServiceAccount, name: heartbeat, namespace: kubegale-system}]

- {apiVersion: v1, kind: ServiceAccount, metadata: {name: volumes, namespace: kubegale-system}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "kubegale:volumes"}
  rules:
    - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch]}
    - {apiGroups: [""], resources: [persistentvolumes], verbs: [create, patch, delete]}
    - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [patch]}
    - {apiGroups: [""], resources: [nodes], verbs: [get]}
    - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "kubegale:volumes"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubegale:volumes"}
  subjects: [{kind: ServiceAccount, name: volumes, namespace: kubegale-system}]

# Old releases leave this to whoever installs an adapter.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "kubegale:external-metrics"}
  rules:
    - {apiGroups: [external.metrics.k8s.io], resources: ["*"], verbs: [get, list]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "kubegale:external-metrics"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubegale:external-metrics"}
  subjects: [{kind: ServiceAccount, name: horizontal-pod-autoscaler, namespace: kube-system}]

- {apiVersion: v1, kind: ServiceAccount, metadata: {name: cloud, namespace: kubegale-system}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "kubegale:cloud"}
  rules:
    - {apiGroups: [""], resources: [nodes], verbs: [list, create, delete]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "kubegale:cloud"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubegale:cloud"}
  subjects: [{kind: ServiceAccount, name: cloud, namespace: kubegale-system}]

- {apiVersion: v1, kind: ServiceAccount, metadata: {name: observer, namespace: kubegale-system}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: metrics-api, namespace: kubegale-system}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "kubegale:watcher"}
  rules:
    - {apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}
    # A process that guards its metrics asks the API server whether our token may read them.
    - {nonResourceURLs: [/metrics, /metrics/*, /debug/pprof/*], verbs: [get]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "kubegale:watcher"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kubegale:watcher"}
  subjects:
    - {kind: ServiceAccount, name: observer, namespace: kubegale-system}
    - {kind: ServiceAccount, name: metrics-api, namespace: kubegale-system}
