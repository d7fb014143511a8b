# await init.state: running
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {kubegale.io/behaviour: "init: 1h"}
spec:
  initContainers:
    - name: init
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 143' TERM; sleep 3600 & wait"]
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
