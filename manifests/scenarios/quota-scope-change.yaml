version: 1
name: quota-scope-change
description: Expects a full quota to refuse a change that would bring a pod into its scope.
nodes:
  workers: {count: 1}
phases:
  # The scope Terminating covers the pods that have a deadline.
  - name: fill
    steps:
      - apply:
          until: .status.used.pods == 0
          within: 10s
          objects:
            - apiVersion: v1
              kind: ResourceQuota
              metadata: {name: deadlines}
              spec: {hard: {pods: "1"}, scopes: [Terminating]}
      - apply:
          until: Ready
          within: 10s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: inside}
              spec:
                activeDeadlineSeconds: 3600
                containers: [{name: main, image: kubegale.invalid/never-pulled}]
            - apiVersion: v1
              kind: Pod
              metadata: {name: outside}
              spec:
                containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - wait: {kind: ResourceQuota, name: deadlines, until: .status.used.pods == 1, hold: 1s, within: 10s}
  - name: exceed
    steps:
      - patch: {kind: Pod, name: outside, with: {spec: {activeDeadlineSeconds: 3600}}, expectRefusal: exceeded quota}
