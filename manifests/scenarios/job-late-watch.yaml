version: 1
name: job-late-watch
description: Expects a finished Job to get no further pod while its controller sees Jobs late.
nodes:
  workers: {count: 2}
phases:
  - name: run
    steps:
      - disturb: {target: kube-controller-manager, delayWatch: jobs, lag: 2s}
      - apply:
          copies: 5
          until: Complete
          within: 60s
          objects:
            - apiVersion: batch/v1
              kind: Job
              metadata: {name: work}
              spec:
                template:
                  # The controller has caught up with its own first writes by the time that a pod ends.
                  metadata: {annotations: {kubegale.io/behaviour: "{run: 7s}"}}
                  spec:
                    restartPolicy: Never
                    containers: [{name: main, image: kubegale.invalid/never-pulled}]
endState:
  atRest: [kube-controller-manager]
expect:
  - podStartup.count == 5
