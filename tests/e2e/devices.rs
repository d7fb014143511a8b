//! Devices and extended resources.

use kubegale::{Run, report::Verdict, scenario::Scenario};
use serial_test::parallel;

use crate::{assert_check, run_side_by_side};

async fn run(group: &str, rest: &str) -> Run {
    let text = format!(
        "version: 1
name: devices
nodes: {{gpu: {{{group}, devices: {{gpu.example.com: 2}}, resources: {{example.com/widget: 1}}}}}}
phases:
  - name: all
    steps:
      - apply:
          objects:
            - apiVersion: resource.k8s.io/v1
              kind: ResourceClaimTemplate
              metadata: {{name: gpu}}
              spec: {{spec: {{devices: {{requests: [{{name: gpu, exactly: {{deviceClassName: gpu.example.com}}}}]}}}}}}{rest}"
    );
    run_side_by_side(&Scenario::from_yaml(text).unwrap()).await
}

#[tokio::test]
#[parallel]
async fn one_pod_more_than_there_are_devices_stays_pending_and_the_report_says_why() {
    let run = run("count: 0, max: 2", "
      - resize: {group: gpu, to: 2}
      - wait: {kind: ResourceSlice, count: 2, until: exists, within: 60s}
      - apply:
          copies: 5
          until: Ready
          timeout: 8s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: train}
              spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}], containers: [{name: main, image: i}]}
      - wait: {kind: Node, count: 2, until: \".status.allocatable['example.com/widget'] == 1\", within: 60s}
expect: [podStartup.count == 4]").await;
    assert_check(&run, "podStartup.count", Verdict::Pass, "4");
    assert_check(&run, "each Node", Verdict::Pass, "2 objects");
    assert_check(&run, "every pod is accounted for", Verdict::Fail, "cannot allocate all claims");
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_pod_that_bypassed_the_scheduler_waits_until_its_claim_is_reserved_for_it() {
    let run = run("count: 1", "
      - apply:
          until: Ready
          timeout: 5s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: train, annotations: {kubegale.io/behaviour: '{lifecycle: instant}'}}
              spec: {nodeName: gpu-0, resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}], containers: [{name: main, image: i}]}
expect: [errorLogs.count == 0]").await;
    assert_check(
        &run,
        "every pod is accounted for",
        Verdict::Fail,
        "is not allowed to use ResourceClaim",
    );
}
