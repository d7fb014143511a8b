version: 1
name: reconnect-storm
description: The API server restarts, and every node connects and lists again.
params: {nodes: 100}
nodes:
  workers: {count: "${{ nodes }}", traffic: kubelet}
measures:
  lists: {component: kube-apiserver, metric: 'apiserver_request_total{verb="LIST",resource="pods"}'}
phases:
  - name: before
    steps:
      - apply:
          within: 5m
          objects:
            - apiVersion: apps/v1
              kind: DaemonSet
              metadata: {name: agent}
              spec:
                selector: {matchLabels: {app: agent}}
                template:
                  metadata: {labels: {app: agent}}
                  spec:
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
  - name: storm
    steps:
      - kill: kube-apiserver
      - start: kube-apiserver
      # A node removes its pod only once its own watch is back. A Go client backs off for up to a minute.
      - delete: {kind: Pod, selector: app=agent, within: 3m}
      - wait: {workload: daemonset/agent, ready: "${{ nodes }}", within: 3m}
      - wait: {kind: Node, selector: kubegale.io/fake, count: "${{ nodes }}", until: Ready, within: 1m}
expect:
  - {that: "lists.increase >= ${{ nodes }}", during: storm}
  - errorLogs.count == 0
