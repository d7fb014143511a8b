# await phase: Failed
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  nodeName: $NODE
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
      resources: {requests: {cpu: 999}}
