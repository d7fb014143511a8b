version: 1
name: objects
nodes:
  workers: {count: 1}
workloads:
  web: {replicas: 1, cpu: 20}
phases:
  - name: objects
    steps:
      - apply:
          objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: tenant}, data: {id: $COPY, job: "${{ github.job }}"}}]
          copies: 3
          until: .data.job != none
          within: 10s
      - patch: {kind: ConfigMap, name: tenant-1, with: {data: {id: one}}, until: .data.id == one, within: 10s}
      - wait: {kind: ConfigMap, name: tenant-2, within: 10s}
      - delete: {kind: ConfigMap, name: tenant-0, within: 10s}
  - name: failures
    steps:
      - wait: {kind: ConfigMap, name: missing, timeout: 1s}
      - delete: {kind: ConfigMap, name: missing}
      - scale: {workload: web, to: 2, within: 1s, timeout: 2s}
      - scale: {workload: web, to: 1, within: 10s}
expect:
  - objectLatency.max < 5s
