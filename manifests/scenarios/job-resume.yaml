version: 1
name: job-resume
description: Suspends a running Job and resumes it, and expects its status to say so.
nodes:
  workers: {count: 1, behaviour: {run: 1h}}
phases:
  - name: run
    steps:
      - apply:
          until: .status.ready == 1
          within: 20s
          objects:
            - apiVersion: batch/v1
              kind: Job
              metadata: {name: work}
              spec:
                template:
                  spec:
                    restartPolicy: Never
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
  # The pause is so that the Job's new start time differs from its first.
  - name: suspend
    steps:
      - patch: {kind: Job, name: work, with: {spec: {suspend: true}}, until: Suspended, within: 20s}
      - wait: {kind: Pod, namespace: default, until: gone, within: 20s}
      - sleep: 2.5s
  - name: resume
    steps:
      - patch:
          kind: Job
          name: work
          with: {spec: {suspend: false}}
          until: Suspended=False
          within: 10s
          timeout: 11s
expect:
  - errorLogs.count == 0
