# Applied five times, with a number in place of INDEX.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings-INDEX}
data: {colour: blue}
---
apiVersion: v1
kind: Secret
metadata: {name: login-INDEX}
stringData: {user: guest}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web-INDEX}
spec:
  replicas: 4
  selector: {matchLabels: {app: web-INDEX}}
  template:
    metadata: {labels: {app: web-INDEX}}
    spec:
      volumes: [{name: settings, configMap: {name: settings-INDEX}}]
      containers:
        - name: main
          image: local/busybox:1
          command: [sh, -c, "trap 'exit 0' TERM; sleep 9999 & wait"]
          envFrom: [secretRef: {name: login-INDEX}]
          volumeMounts: [{name: settings, mountPath: /settings}]
