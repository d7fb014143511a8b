# await Ready: True
# kubectl patch pod p --subresource=resize -p '{"spec":{"containers":[{"name":"main","resources":{"requests":{"cpu":"20m"}}}]}}'
# await main.resources: requests(cpu=20m)
# await PodResizeInProgress: -
# await Ready: True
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
      resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]
