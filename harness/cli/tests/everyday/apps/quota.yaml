apiVersion: v1
kind: ResourceQuota
metadata: {name: team}
spec:
  hard: {pods: "50", requests.cpu: "20", persistentvolumeclaims: "10", services: "10"}
