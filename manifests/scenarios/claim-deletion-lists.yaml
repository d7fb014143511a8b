version: 1
name: claim-deletion-lists
description: Expects the deletion of many claims not to cost a list of pods for each.
nodes:
  workers: {count: 2}
phases:
  # The pods make each list slow enough for claims to queue up behind it.
  - name: fill
    steps:
      - apply:
          copies: 200
          until: Ready
          within: 30s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: bystander}
              spec:
                containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - apply:
          copies: 200
          within: 30s
          objects:
            - apiVersion: v1
              kind: PersistentVolumeClaim
              metadata: {name: unused}
              spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  # The pause has the controller meet all the deletions at once, however fast the machine is.
  - name: delete
    steps:
      - pause: kube-controller-manager
      - parallel:
          - delete: {kind: PersistentVolumeClaim, namespace: default, within: 60s}
          - - wait: {kind: PersistentVolumeClaim, count: 200, until: .metadata.deletionGracePeriodSeconds == 0, within: 20s}
            - resume: kube-controller-manager
expect:
  - {that: apiCalls.count <= 50, component: kube-controller-manager, verb: LIST, resource: pods, during: delete}
