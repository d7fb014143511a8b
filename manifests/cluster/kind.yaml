# kubegale adds the profile's flags to this.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  # Both would run on every fake node, and the CNI would route to each. Without them the real
  # node stays NotReady, which its static pods do not mind.
  disableDefaultCNI: true
  kubeProxyMode: none
kubeadmConfigPatches:
  # A rotation would hide log lines.
  - |
    kind: KubeletConfiguration
    containerLogMaxSize: 10Gi
