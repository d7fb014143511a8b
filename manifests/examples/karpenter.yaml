# It needs Karpenter's kwok provider as `karpenter` on PATH, and the CRDs of its chart in the folder karpenter-crds.
# The provider listens on all interfaces.
version: 1
name: karpenter
workloads:
  web: {replicas: 0, cpu: 1}
processes:
  # With `replaces`, its own pod would need a node first.
  karpenter: {command: [karpenter, --disable-leader-election]}
measures:
  provisioned: {kind: Node, selector: karpenter.sh/nodepool}
phases:
  - name: install
    steps:
      - apply: {files: [karpenter-crds]}
      - start: karpenter
      - apply:
          until: Ready
          within: 1m
          objects:
            - {apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: any}}
            - apiVersion: karpenter.sh/v1
              kind: NodePool
              metadata: {name: small}
              spec:
                disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 1s, budgets: [{nodes: 100%}]}
                template:
                  spec:
                    nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: any}
                    requirements: [{key: karpenter.kwok.sh/instance-cpu, operator: In, values: ["4"]}]
  - name: up
    steps:
      - scale: {workload: web, to: 30, within: 1m}
  - name: consolidate
    steps:
      - scale: {workload: web, to: 3, within: 1m}
      - wait: {kind: NodePool, name: small, until: .status.nodes <= 1, within: 3m}
      - wait: {workload: web, ready: 3, within: 1m}
expect:
  - {that: nodeScaleUp.max < 30s, during: up}
  - {that: provisioned.final >= 10, during: up}
