# await phase: Failed
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {kubegale.io/behaviour: "{container: init, run: 3s, exitCode: 1}"}
spec:
  restartPolicy: Never
  initContainers:
    - name: init
      image: local/busybox:1
      command: [sh, -c, "sleep 3; exit 1"]
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
