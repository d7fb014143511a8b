# With its rate limit lifted, the ReplicaSet controller makes 500 calls at once. On a small machine
# they slow every other call, and overflow the stock queues into 429s. This bounds how many run
# at a time, to about 30, and not how many run each second.
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: PriorityLevelConfiguration
  metadata: {name: kubegale-replicasets}
  spec:
    type: Limited
    limited:
      nominalConcurrencyShares: 13
      borrowingLimitPercent: 0
      limitResponse:
        type: Queue
        queuing: {queues: 1, handSize: 1, queueLengthLimit: 10000}
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  metadata: {name: kubegale-replicasets}
  spec:
    priorityLevelConfiguration: {name: kubegale-replicasets}
    matchingPrecedence: 700
    rules:
      - subjects:
          - kind: ServiceAccount
            serviceAccount: {namespace: kube-system, name: replicaset-controller}
        resourceRules:
          - {apiGroups: [""], resources: [pods], verbs: [create, delete], namespaces: ["*"]}
