//! The search for the highest rate that holds.

use kubegale::report::{Cause, Verdict};
use serial_test::serial;

use crate::{run, with_nodes};

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_ramp_stops_at_a_known_limit() {
    let scenario = with_nodes(
        "
cluster: {kube-controller-manager: {flags: {kube-api-qps: 20, kube-api-burst: 1}}}
workloads: {web: {replicas: 160, behaviour: {lifecycle: instant}}}
ramp: {workload: web, from: 4/s, to: 160/s, by: 1900%, hold: 1s, while: [podStartup.max < 2s]}",
    );
    let run = run(&scenario).await;
    run.assert_passed();
    let capacity = run.report().capacity.as_ref().unwrap();
    let levels = Vec::from_iter(capacity.levels.iter().map(|it| (it.rate, it.verdict)));
    assert_eq!(
        (capacity.held, &levels[..]),
        (Some(4.0), &[(4.0, Verdict::Pass), (80.0, Verdict::Fail)][..])
    );
    let found = &run.report().diagnosis;
    assert!(
        found.iter().any(|it| matches!(it.cause, Cause::RateLimit | Cause::SlowLeg)
            && it.message.contains("controller manager")),
        "{found:#?}"
    );
}
