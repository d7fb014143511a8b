version: 1
name: node-upgrade
description: Replaces a pool node by node under disruption budgets, while a rollout runs.
params:
  nodes: 10
  pods: ${{ nodes * 4 }}
  budget: ${{ nodes // 5 + 1 }}
nodes:
  old: {count: "${{ nodes }}"}
  new: {count: 0, max: "${{ nodes }}", boot: 200ms}
workloads:
  web: {replicas: "${{ pods }}", cpu: 500m, disruptionBudget: "${{ budget }}", behaviour: {start: 100ms..300ms}}
  db: {replicas: "${{ nodes + 1 }}", cpu: 2, disruptionBudget: 1, behaviour: {start: 100ms..300ms}}
phases:
  - name: upgrade
    steps:
      # No evicted pod may land on a node that is drained next.
      - resize: {group: new, to: 1, within: 30s}
      - cordon: {group: old}
      - parallel:
          - repeat:
              times: ${{ nodes }}
              steps:
                - resize: {group: new, to: "${{ round + 1 }}", within: 30s}
                - drain: {names: ["old-${{ round }}"], within: "${{ 60 + nodes }}s"}
                - removeNodes: {names: ["old-${{ round }}"]}
          # The new pool has room for the rollout's surge once it has a tenth of its nodes.
          - - wait: {kind: Node, selector: kubegale.io/node-group=new, count: "${{ nodes // 10 + 1 }}", until: Ready}
            - rollout: {workload: web, within: "${{ 60 + nodes * 2 }}s"}
      - wait: {workload: web, ready: "${{ pods }}", within: 30s}
      - wait: {workload: db, ready: "${{ nodes + 1 }}", within: 30s}
expect:
  # The budget alone guards db. The rollout may take a quarter of web away besides.
  - {that: "readyPods.min >= ${{ nodes }}", workload: db}
  - {that: "readyPods.min >= ${{ pods - pods // 4 - budget }}", workload: web}
  - {that: nodes.min == 0, group: old}
  - errorLogs.count == 0
