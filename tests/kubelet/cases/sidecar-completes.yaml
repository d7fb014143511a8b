# await phase: Succeeded
# await finalizers: -
# kubectl delete job j --wait=false
apiVersion: batch/v1
kind: Job
metadata: {name: j}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      initContainers:
        - name: side
          image: local/busybox:1
          command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
          restartPolicy: Always
      containers:
        - name: main
          image: local/busybox:1
          command: [sh, -c, "sleep 3"]
