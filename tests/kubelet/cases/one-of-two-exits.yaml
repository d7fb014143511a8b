# await job.state: terminated
# kubectl delete pod p --wait=false
apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {kubegale.io/behaviour: "{container: job, run: 3s}"}
spec:
  restartPolicy: OnFailure
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
    - name: job
      image: local/busybox:1
      command: [sh, -c, "sleep 3"]
