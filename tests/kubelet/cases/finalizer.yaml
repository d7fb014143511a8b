# await Ready: True
# kubectl delete pod p --wait=false
# await deletionGracePeriodSeconds: 0
# kubectl patch pod p --type=merge -p '{"metadata":{"finalizers":null}}'
apiVersion: v1
kind: Pod
metadata:
  name: p
  finalizers: [example.com/hold]
spec:
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
