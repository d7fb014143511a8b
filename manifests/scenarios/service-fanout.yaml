version: 1
name: service-fanout
description: Services come, change and go while every node watches them, and pods start meanwhile.
params: {nodes: 100, services: 100}
nodes:
  workers: {count: "${{ nodes }}", traffic: kubelet}
workloads:
  probe: {replicas: 0}
measures:
  watches: {component: kube-apiserver, metric: 'apiserver_longrunning_requests{resource="services",verb="WATCH"}'}
  delivered: {component: kube-apiserver, metric: apiserver_watch_events_total}
phases:
  - name: change
    steps:
      - parallel:
          - - apply:
                copies: ${{ services }}
                rate: 20/s
                within: 5m
                objects:
                  - {apiVersion: v1, kind: Service, metadata: {name: shop, labels: {app: shop}}, spec: {ports: [port: 80]}}
            - patch: {kind: Service, selector: app=shop, with: {metadata: {labels: {release: two}}}, rate: 20/s, within: 5m}
            - delete: {kind: Service, selector: app=shop, rate: 20/s, within: 5m}
          - scale: {workload: probe, to: 100, rate: 7/s, within: 5m}
      - sleep: 1s
expect:
  - watches.final >= ${{ nodes }}
  # Each of the three changes reaches each node.
  - delivered.increase >= ${{ 3 * services * nodes }}
  - podStartup.p99 < 5s
  - nodes.notReady == 0
  - errorLogs.count == 0
