# await Ready: True
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {kubegale.io/behaviour: "init: 3s"}
spec:
  initContainers:
    - name: one
      image: local/busybox:1
      command: [sh, -c, "sleep 3"]
    - name: two
      image: local/busybox:1
      command: [sh, -c, "sleep 3"]
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
