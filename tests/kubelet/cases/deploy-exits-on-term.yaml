# await Ready: True
# kubectl scale deploy/d --replicas=0
apiVersion: apps/v1
kind: Deployment
metadata: {name: d}
spec:
  selector: {matchLabels: {app: d}}
  template:
    metadata:
      labels: {app: d}
    spec:
      containers:
        - name: main
          image: local/busybox:1
          command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
