apiVersion: batch/v1
kind: Job
metadata: {name: work}
spec:
  completions: 6
  parallelism: 3
  template:
    metadata:
      annotations: {kubegale.io/behaviour: "{run: 200ms..400ms}"}
    spec:
      restartPolicy: Never
      containers:
        - name: work
          image: example.invalid/work
          resources: {requests: {cpu: 100m, memory: 64Mi}}
