# It does not ask to be suspended, so only Kueue's webhook keeps it from starting.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: job-
  labels: {kueue.x-k8s.io/queue-name: main}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: kubegale.invalid/never-pulled, resources: {requests: {cpu: 500m}}}]
