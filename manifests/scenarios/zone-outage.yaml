version: 1
name: zone-outage
description: Cuts one zone of three off, and times how long a workload takes to be whole again.
nodes:
  east: {count: 2, zone: east}
  north: {count: 2, zone: north}
  west: {count: 2, zone: west}
workloads:
  web: {replicas: 60, cpu: 100m, evictAfter: 5s}
phases:
  # Kubernetes notices after 50 to 55 s, taints one node of the zone every 10 s, and evicts its
  # pods 5 s later: about 70 s in all.
  - name: outage
    steps:
      - stopHeartbeats: {zone: east}
      - wait: {workload: web, ready: 60, within: 2m, timeout: 3m}
  # The evicted pods stay Terminating until their nodes are heard from again.
  - name: return
    steps:
      - restoreNodes: {zone: east}
      - wait: {workload: web, ready: 60, within: 30s}
expect:
  # Without this, a zone that held no pod would pass.
  - {that: podStartup.count >= 10, during: outage}
  - apiLatency.object.p99 <= 1s
  - errorLogs.count == 0
