# await main.state: waiting(reason=ImagePullBackOff
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {kubegale.io/behaviour: "imagePullFailure: true"}
spec:
  containers:
    - name: main
      image: localhost:1/missing:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
