# await main.state: waiting
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {kubegale.io/behaviour: "start: 1h"}
spec:
  volumes: [{name: missing, configMap: {name: missing}}]
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
      volumeMounts: [{name: missing, mountPath: /missing}]
