# The scheduler's configuration under the profile `large`. Every filter stays, so a pod's hard
# constraints hold. Only the ranking of the nodes that fit is made cheaper.

# It never looks at fewer than 100.
percentageOfNodesToScore: 1
profiles:
  - schedulerName: default-scheduler
    plugins:
      # The default spreading of a Deployment walks the pods of every node, for each pod.
      preScore: {disabled: [{name: PodTopologySpread}, {name: InterPodAffinity}]}
      score: {disabled: [{name: "*"}], enabled: [{name: NodeResourcesFit}]}
