# await Ready: True
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {kubegale.io/behaviour: "init: 2s"}
spec:
  initContainers:
    - name: init
      image: local/busybox:1
      command: [sh, -c, "sleep 2"]
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
