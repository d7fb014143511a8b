apiVersion: v1
kind: Service
metadata: {name: "${{ name }}", labels: {part: tenant}}
spec: {selector: {app: "${{ name }}"}, ports: [port: 80]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: "${{ name }}", labels: {part: tenant}}
spec:
  replicas: ${{ size }}
  selector: {matchLabels: {app: "${{ name }}"}}
  template:
    metadata:
      labels: {app: "${{ name }}"}
      annotations: {kubegale.io/behaviour: "{stop: 2s}"}
    spec: {containers: [{name: main, image: none}]}
