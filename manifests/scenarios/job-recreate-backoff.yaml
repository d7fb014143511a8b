version: 1
name: job-recreate-backoff
description: Expects a new Job not to inherit the back-off of a deleted one of the same name.
# With one worker, a Job is often there again by the time that its deletion is handled.
cluster:
  kube-controller-manager: {flags: {concurrent-job-syncs: 1}}
nodes:
  workers: {count: 1, behaviour: {run: 1h}}
phases:
  # After four failed pods, a Job waits 80 s before it makes the next.
  - name: fail
    steps:
      - apply:
          copies: 20
          until: .status.failed == 4
          within: 30s
          objects:
            - apiVersion: batch/v1
              kind: Job
              metadata: {name: work}
              spec:
                parallelism: 4
                template:
                  metadata: {annotations: {kubegale.io/behaviour: "{run: 100ms, exitCode: 1}"}}
                  spec:
                    restartPolicy: Never
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
  - name: replace
    steps:
      - pause: kube-controller-manager
      - repeat:
          times: 20
          steps:
            - delete: {kind: Job, name: "work-${{ round }}"}
            - apply:
                objects:
                  - apiVersion: batch/v1
                    kind: Job
                    metadata: {name: "work-${{ round }}"}
                    spec:
                      template:
                        spec:
                          restartPolicy: Never
                          containers: [{name: main, image: kubegale.invalid/never-pulled}]
      - resume: kube-controller-manager
      - wait: {kind: Job, count: 20, until: .status.active == 1, within: 10s, timeout: 11s}
