# await Ready: True
# kubectl set image pod/p main=docker.io/local/busybox:1
# await main.restartCount: 1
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
