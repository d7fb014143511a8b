# await Ready: True
# kubectl patch pod p --subresource=resize -p '{"spec":{"containers":[{"name":"main","resources":{"requests":{"cpu":"999"}}}]}}'
# await PodResizePending: True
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
      resources: {requests: {cpu: 10m}}
