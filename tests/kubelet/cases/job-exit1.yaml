# await phase: Failed
# await finalizers: -
# kubectl delete job j --wait=false
apiVersion: batch/v1
kind: Job
metadata: {name: j}
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations: {kubegale.io/behaviour: "exitCode: 1"}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: local/busybox:1
          command: [sh, -c, "sleep 3; exit 1"]
