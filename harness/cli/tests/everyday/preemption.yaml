version: 1
name: preemption
description: Urgent pods push others off a full node.
nodes:
  workers: {count: 1, cpu: 1}
mayStayPending: [deployment/web]
phases:
  - name: all
    steps:
      - apply: {objects: [{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}]}
      - apply: {files: [apps/web.yaml]}
      - wait: {workload: deployment/web, ready: 6}
      - apply: {until: Ready, objects: [{apiVersion: v1, kind: Pod, metadata: {name: urgent}, spec: {priorityClassName: urgent, containers: [{name: main, image: example.invalid/app, resources: {requests: {cpu: 700m}}}]}}]}
expect:
  - errorLogs.count == 0
