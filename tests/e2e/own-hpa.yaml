# A user's own workload and HPAs.
apiVersion: apps/v1
kind: Deployment
metadata: {name: pair}
spec:
  replicas: 1
  selector: {matchLabels: {app: pair}}
  template:
    metadata: {labels: {app: pair}}
    spec:
      containers:
        - {name: app, image: x, resources: {requests: {cpu: 1}}}
        - {name: proxy, image: x, resources: {requests: {cpu: 100m}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: by-object, namespace: kubegale}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: object}
  maxReplicas: 20
  metrics:
    - type: Object
      object:
        describedObject: {apiVersion: v1, kind: Service, name: object}
        metric: {name: hits}
        target: {type: AverageValue, averageValue: 1k}
