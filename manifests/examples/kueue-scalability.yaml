# The baseline of Kueue's test/performance/scheduler, with its gates. It needs that test's
# `minimalkueue` on PATH, and the folder config/components/crd/bases as kueue-crds.
version: 1
name: kueue-scalability
params:
  cohorts: 5
  queues: ${{ cohorts * 6 }}
processes:
  kueue: {command: [minimalkueue, --zap-log-level=error]}
cluster:
  kube-apiserver: {flags: {max-requests-inflight: 5000, max-mutating-requests-inflight: 2500}}
rules:
  - {kind: Workload, when: Admitted, after: "${{ object.metadata.labels.runtime }}", condition: Finished}
  # A Job's controller would give up the quota of a Workload that is preempted.
  - kind: Workload
    when: Evicted
    patch:
      status:
        admission: null
        conditions: ${{ object.status.conditions | rejectattr('type', 'in', ['QuotaReserved', 'Admitted']) | list }}
measures:
  firstAdmission: {kind: Workload, to: Admitted, by: class}
  # Kueue's gates are on the last admission, after any preemption. That is this less the runtime.
  completion: {kind: Workload, to: Finished, by: class}
  usedQuota: {kind: ClusterQueue, sum: ".status.flavorsUsage[*].resources[*].total"}
phases:
  - name: install
    steps:
      - apply: {files: [kueue-crds]}
      - start: kueue
      - apply: {objects: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}]}
      - apply:
          copies: ${{ queues }}
          until: Active
          objects:
            - apiVersion: kueue.x-k8s.io/v1beta2
              kind: ClusterQueue
              metadata: {name: queue-$COPY}
              spec:
                cohortName: cohort-${{ copy // 6 }}
                namespaceSelector: {}
                preemption: {reclaimWithinCohort: Any, withinClusterQueue: LowerPriority}
                resourceGroups:
                  - coveredResources: [cpu]
                    flavors: [{name: any, resources: [{name: cpu, nominalQuota: 20, borrowingLimit: 100}]}]
            - apiVersion: kueue.x-k8s.io/v1beta2
              kind: LocalQueue
              metadata: {name: queue, namespace: tenant-$COPY}
              spec: {clusterQueue: queue-$COPY}
  - name: load
    steps:
      - parallel:
          - apply:
              copies: ${{ queues * 350 }}
              rate: ${{ queues * 10 }}/s
              values: {class: small, runtime: 200ms, priority: 50, cpu: 1}
              objects: &workload
                - apiVersion: kueue.x-k8s.io/v1beta2
                  kind: Workload
                  metadata:
                    name: ${{ class }}-$COPY
                    namespace: tenant-${{ copy % queues }}
                    labels: {class: "${{ class }}", runtime: "${{ runtime }}"}
                  spec:
                    queueName: queue
                    priority: ${{ priority }}
                    podSets:
                      - name: main
                        count: 1
                        template:
                          spec:
                            restartPolicy: Never
                            containers: [{name: main, resources: {requests: {cpu: "${{ cpu }}"}}}]
          - apply:
              copies: ${{ queues * 100 }}
              rate: ${{ queues * 2 }}/s
              values: {class: medium, runtime: 500ms, priority: 100, cpu: 5}
              objects: *workload
          - apply:
              copies: ${{ queues * 50 }}
              rate: ${{ queues * 50 }}/m
              values: {class: large, runtime: 1s, priority: 200, cpu: 20}
              objects: *workload
      - wait: {kind: Workload, count: "${{ queues * 500 }}", until: Finished, timeout: 30m}
expect:
  - {that: phaseDuration < 425s, during: load}
  - {that: completion.mean < 23s, selector: class=large}
  - {that: completion.mean < 90s, selector: class=medium}
  - {that: completion.mean < 260s, selector: class=small}
  - {that: "usedQuota.mean > ${{ queues * 20 // 2 }}", during: load}
