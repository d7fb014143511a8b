version: 1
name: greetings-failover
description: Runs the example operator from its manifests, and kills its leader under load.
nodes:
  workers: {count: 2}
processes:
  operator: {replaces: greetings/deployment/operator, command: [../../target/release/example-operator]}
measures:
  greeted: {component: operator, metric: greetings_total}
phases:
  - name: install
    steps:
      - apply: {files: [crd.yaml, install.yaml], within: 60s}
      - apply:
          objects: [{apiVersion: example.com/v1, kind: Greeting, metadata: {name: empty}, spec: {name: nobody}}]
          expectRefusal: nobody cannot be greeted
  - name: calm
    steps:
      - apply: {files: [greeting.yaml], namespace: calm, copies: 20, until: Ready, within: 30s}
  - name: failover
    steps:
      - parallel:
          - apply: {files: [greeting.yaml], copies: 100, rate: 50/s, until: Ready, retryRefusals: true, within: 60s}
          - [sleep: 1s, kill: operator/leader, start: operator]
expect:
  - {that: greeted.increase > 10, during: calm}
  - failover.max < 30s
  - {that: errorLogs.count == 0, component: operator}
