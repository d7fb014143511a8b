# await phase: Running
# sleep 3
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {kubegale.io/behaviour: "neverReady: true"}
spec:
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
      readinessProbe: {exec: {command: ["false"]}, initialDelaySeconds: 0, periodSeconds: 1, timeoutSeconds: 9}
