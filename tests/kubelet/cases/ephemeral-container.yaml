# await Ready: True
# kubectl debug p --profile=baseline --container=debug --image=local/busybox:1 -- sh -c "trap 'exit 0' TERM; sleep 3600 & wait"
# await debug.state: running
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
