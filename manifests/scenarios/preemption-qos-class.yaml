version: 1
name: preemption-qos-class
description: Expects a preempted pod to keep its own QoS class.
nodes:
  workers: {count: 1, pods: 1}
measures:
  burstableVictims: {kind: Pod, selector: role=victim, where: .status.qosClass == Burstable}
phases:
  # The victim requests nothing, so its class is BestEffort.
  - name: fill
    steps:
      - apply:
          until: Ready
          within: 10s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: victim, labels: {role: victim}}
              spec:
                containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - apply:
          objects:
            - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
  - name: preempt
    steps:
      - apply:
          until: Ready
          within: 15s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: preemptor}
              spec:
                priorityClassName: high
                containers: [{name: main, image: kubegale.invalid/never-pulled, resources: {requests: {cpu: 100m}}}]
expect:
  - preemptedPods.count == 1
  - burstableVictims.max == 0
