# await Ready: True
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  initContainers:
    - name: side
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
      restartPolicy: Always
      startupProbe: {exec: {command: ["true"]}, initialDelaySeconds: 4, periodSeconds: 1, timeoutSeconds: 9}
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
