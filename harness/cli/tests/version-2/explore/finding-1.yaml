version: 1
description: "kill operator after POST configmaps/marker: configmap/data is missing"
extends: /tmp/fixtures/explore/scenario.yaml
insert:
- phase: install
  after: 0
  disturb:
    target: operator
    crashAfter: POST configmaps/marker
    namespace: default
slack: 30s
endState:
  atRest:
  - operator
  objects:
    configmap/data:
      count: 1
