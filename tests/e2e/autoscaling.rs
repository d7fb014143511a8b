//! The real HPA controller, on each kind of metric and each shape of load.

use kubegale::report::Verdict::{Fail, Pass};
use serial_test::{parallel, serial};

use crate::{check, run_beside_others, run_with_nodes};

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn each_kind_of_metric_reaches_the_hpa() {
    let run = run_beside_others(
        "
workloads:
  a: {cpu: 500m}
  b: {cpu: 500m}
  c: {cpu: 500m}
  memory: {cpu: 1, memory: 100Mi}
  custom: {}
  external: {}
  object: {}
phases:
  - name: spellings
    steps:
      - load: {workload: a, cpu: 0.25}
      - load: {workload: b, cpu: 250m}
      - load: {workload: c, cpu: 250000000n}
      - hpa: {workload: a, max: 9, cpu: 50%}
      - hpa: {workload: b, max: 9, cpu: 50%}
      - hpa: {workload: c, max: 9, cpu: 50%}
      - wait: {kind: hpa, count: 3, until: '.status.currentMetrics[0].resource.current.averageUtilization == 50', within: 20s}
  - name: kinds
    steps:
      - load: {workload: memory, cpu: 100m, memory: 140Mi}
      - load: {workload: custom, custom: {requests_per_second: 38}}
      - load: {workload: external, external: {queue.depth: 140}}
      - load: {workload: object, custom: {hits: 5500}}
      - apply: {files: [own-hpa.yaml]}
      - load: {workload: deployment/pair, container: app, cpu: 9}
      - load: {workload: deployment/pair, container: proxy, cpu: 90m}
      - hpa: {workload: memory, max: 9, cpu: 50%, memory: 50%}
      - hpa: {workload: custom, max: 9, custom: {requests_per_second: 10}}
      - hpa: {workload: external, max: 9, external: {queue.depth: 30}}
      - hpa: {workload: deployment/pair, max: 9, container: proxy, cpu: 50%}
      - settle: {workload: memory, at: 3, within: 20s}
      - settle: {workload: custom, at: 4, within: 20s}
      - settle: {workload: external, at: 5, within: 20s}
      - settle: {workload: object, at: 6, within: 20s}
      - settle: {workload: deployment/pair, at: 2, within: 20s}
expect:
  - hpa.wrongDecisions == 0
  - hpa.reversals == 0
  - warningEvents.count == 0
  - errorLogs.count == 0",
    )
    .await;
    run.assert_passed();
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn the_formula_holds_under_moving_load_policies_and_poor_samples() {
    let run = run_with_nodes(
        "
workloads:
  web: {cpu: 200m}
  slow: {cpu: 200m}
  spiky: {replicas: 2, cpu: 200m, behaviour: {ready: 1s}}
phases:
  - name: background
    steps:
      - load: {workload: slow, cpu: 895m}
      - hpa:
          workload: slow
          max: 20
          cpu: 50%
          behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 4}]}}
      - load: {workload: spiky, cpu: 600m, startup: {cpu: 400m, for: 3s}, lag: 2s, missing: 20%}
      - hpa: {workload: spiky, min: 2, max: 30, cpu: 50%}
  - name: ramp
    steps:
      - load: {workload: web, cpu: 100m}
      - hpa: {workload: web, max: 20, cpu: 50%, behavior: {scaleUp: {policies: [{type: Pods, value: 9, periodSeconds: 1}]}, scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 9, periodSeconds: 1}]}}}
      - load: {workload: web, cpu: 380m, over: 4s}
      - settle: {workload: web, within: 20s}
  - name: wave
    steps:
      - load: {workload: web, cpu: 880m, wave: 6s, over: 6s}
      - settle: {workload: web, within: 20s}
  - name: trace
    steps:
      - load: {workload: web, trace: peak.csv, over: 6s}
      - settle: {workload: web, at: 2, within: 20s}
      - settle: {workload: slow, at: 9, within: 20s}
      - delete: {kind: hpa}
expect:
  - hpa.wrongDecisions == 0
  - {that: hpa.settlingTime < 15s, workload: web, during: ramp}
  - {that: hpa.reversals == 0, workload: web, during: ramp}
  - {that: hpa.reversals == 0, workload: web, during: wave}
  - {that: hpa.overshoot == 0, workload: web, during: wave}
  - {that: replicas.max <= 6, workload: spiky}
  - {that: replicas.max == 5, workload: web, during: trace}",
    )
    .await;
    let checks = &run.report().checks;
    let verdicts =
        Vec::from_iter(checks.iter().filter(|it| !it.name.contains(": ")).map(|it| it.verdict));
    assert_eq!(verdicts, [Pass, Pass, Pass, Fail, Fail, Fail, Pass, Pass], "{checks:#?}");
    assert!(
        checks.iter().filter(|it| it.name.contains(": ")).all(|it| it.verdict == Pass),
        "{checks:#?}"
    );
    assert!(check(&run, "wrongDecisions").samples > Some(10));
}
