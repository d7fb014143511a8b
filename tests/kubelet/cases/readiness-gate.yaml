# await phase: Running
# kubectl patch pod p --subresource=status -p '{"status":{"conditions":[{"type":"example.com/gate","status":"True"}]}}'
# await Ready: True
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  readinessGates: [{conditionType: example.com/gate}]
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
