version: 1
name: preemptor-deletion
description: Expects the room that was held for a preemptor to go to a waiting pod once the preemptor is deleted.
nodes:
  workers: {count: 1, cpu: 4}
phases:
  # The victim is slow to stop, so the preemptor stays nominated for the whole node.
  - name: preempt
    steps:
      - apply:
          objects:
            - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
      - apply:
          until: Ready
          within: 10s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: victim, annotations: {kubegale.io/behaviour: "{stop: 10m}"}}
              spec:
                terminationGracePeriodSeconds: 600
                containers: [{name: main, image: kubegale.invalid/never-pulled, resources: {requests: {cpu: 2}}}]
      - apply:
          until: .status.nominatedNodeName == workers-0
          within: 10s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: preemptor}
              spec:
                priorityClassName: high
                containers: [{name: main, image: kubegale.invalid/never-pulled, resources: {requests: {cpu: 4}}}]
  - name: queue
    steps:
      - apply:
          until: PodScheduled=False
          within: 10s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: small}
              spec:
                containers: [{name: main, image: kubegale.invalid/never-pulled, resources: {requests: {cpu: 1}}}]
      - wait: {kind: Pod, name: small, until: PodScheduled=False, hold: 2s, within: 5s}
  - name: release
    steps:
      - delete: {kind: Pod, name: preemptor, within: 5s}
      - wait: {kind: Pod, name: small, until: PodScheduled, within: 10s, timeout: 11s}
  - name: tidy
    steps:
      - run: {command: [kubectl, delete, pod, victim, --force], within: 10s}
