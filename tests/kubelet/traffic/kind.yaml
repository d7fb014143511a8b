# A cluster that writes audit.log into the current folder, which must have policy.yaml.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
    extraMounts: [{hostPath: ., containerPath: /audit}]
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      extraArgs: {audit-policy-file: /audit/policy.yaml, audit-log-path: /audit/audit.log}
      extraVolumes: [{name: audit, hostPath: /audit, mountPath: /audit}]
