version: 1
name: programs
nodes:
  pool: {count: 1, max: 3}
workloads:
  web: {replicas: 4}
processes:
  idler: {command: [sleep, "600"]}
phases:
  - name: process
    steps: [pause: idler, resume: idler, restart: idler, kill: idler, start: idler, stop: idler]
  - name: outage
    steps: [kill: kube-scheduler, sleep: 500ms, start: kube-scheduler]
  - name: cloud
    steps:
      - resize: {group: pool, to: 3, within: 30s}
      - restart: cloud
      - resize: {group: pool, to: 2, within: 30s}
      - trouble: {group: pool, quota: 2}
      - resize: {group: pool, to: 3, within: 5s}
ramp: {workload: web, from: 1/s, to: 2/s, by: 100%, hold: 1s, while: [podDeletion.max < 20s]}
expect:
  - {that: errorLogs.count == 0, component: kube-scheduler, during: outage}
  - nodes.max == 3
