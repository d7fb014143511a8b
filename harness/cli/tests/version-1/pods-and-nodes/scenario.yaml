version: 1
name: pods-and-nodes
nodes:
  east: {count: 2, zone: east}
  west: {count: 2, zone: west}
workloads:
  web: {replicas: 2, cpu: 100m, evictAfter: 1s}
phases:
  - name: pods
    steps:
      - scale: {workload: web, to: 4, rate: 10/s, within: 30s}
      - churn: {workload: web, share: 50%, within: 30s}
      - rollout: {workload: web, within: 30s}
      - wait: {workload: web, ready: 4, hold: 1s}
      - sleep: 200ms
  - name: nodes
    steps:
      - cordon: {zone: east}
      - drain: {zone: east, within: 30s}
      - stopHeartbeats: {names: [east-0]}
      - markNotReady: {names: [east-1]}
      - removeNodes: {zone: east, count: 1}
      - restoreNodes: {}
      - wait: {group: east, ready: 2, within: 30s}
  - name: hpa
    steps:
      - load: {workload: web, cpu: 300m}
      - hpa: {workload: web, max: 8, cpu: 50%}
      - settle: {workload: web, at: 6, hold: 2s, within: 40s}
expect:
  - podStartup.max < 20s
  - {that: hpa.settlingTime < 30s, during: hpa}
  - {that: readyPods.min >= 1, during: pods}
