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
      annotations: {kubegale.io/behaviour: "ignoresSigterm: true"}
    spec:
      terminationGracePeriodSeconds: 3
      containers:
        - name: main
          image: local/busybox:1
          command: [sh, -c, "trap '' TERM; sleep 3600 & wait"]
