version: 1
name: containers
nodes:
  workers: {count: 1}
processes:
  operator:
    replaces: default/statefulset/operator
    command: [sh, -c, 'level=$(cat /etc/operator/level); while grep -qx "$level" /etc/operator/level; do sleep 0.5; done']
  unhealthy: {replaces: default/pod/unhealthy, command: [sleep, "600"]}
phases:
  - name: install
    steps:
      - apply:
          within: 1m
          objects:
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: info}}
            - apiVersion: coordination.k8s.io/v1
              kind: Lease
              metadata: {name: leader}
              spec: {holderIdentity: operator-0, leaseDurationSeconds: 2}
            - apiVersion: apps/v1
              kind: StatefulSet
              metadata: {name: operator}
              spec:
                replicas: 2
                selector: {matchLabels: {app: operator}}
                template:
                  metadata: {labels: {app: operator}}
                  spec:
                    containers:
                      - name: main
                        image: kubegale.invalid/operator
                        volumeMounts: [{name: settings, mountPath: /etc/operator}]
                    volumes: [{name: settings, configMap: {name: settings}}]
      - sleep: 2s
      - patch: {kind: ConfigMap, name: settings, with: {data: {level: debug}}}
      - sleep: 6s
  - name: failover
    steps:
      - parallel:
          - [kill: operator/leader]
          - [sleep: 2s, patch: {kind: Lease, name: leader, with: {spec: {holderIdentity: operator-1}}}]
      - start: operator
      - patch: {kind: StatefulSet, name: operator, with: {spec: {replicas: 0}}, within: 1m}
      - pause: operator
  - name: probe
    steps:
      - apply:
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: unhealthy}
              spec:
                containers:
                  - name: main
                    image: kubegale.invalid/unhealthy
                    livenessProbe: {exec: {command: ["false"]}, periodSeconds: 1, failureThreshold: 1}
      - sleep: 20s
expect:
  - failover.max < 20s
