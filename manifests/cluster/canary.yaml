# A pod that fits no node. Once the scheduler has said so, the controllers and the scheduler are
# all at work, and their start-up cannot leak into the first measurement.
apiVersion: apps/v1
kind: Deployment
metadata: {name: canary, namespace: kubegale-system}
spec:
  selector: {matchLabels: {app: canary}}
  template:
    metadata: {labels: {app: canary}}
    spec:
      serviceAccountName: observer
      nodeSelector: {kubegale.io/no-such-node: "true"}
      containers: [{name: main, image: kubegale.invalid/never-pulled}]
