# await phase: Succeeded
# await finalizers: -
# kubectl delete job j --wait=false
apiVersion: batch/v1
kind: Job
metadata: {name: j}
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations: {kubegale.io/behaviour: "run: 0s"}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: local/busybox:1
          command: [sh, -c, "exit 0"]
