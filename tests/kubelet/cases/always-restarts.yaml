# await main.restartCount: 2
# await main.state: waiting
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {kubegale.io/behaviour: "run: 3s"}
spec:
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "sleep 3"]
