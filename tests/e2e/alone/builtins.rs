//! The built-in scenarios that have limits on latency, or fill the machine.

use kubegale::scenario::Scenario;
use serial_test::serial;

use crate::{builtins::passing, run};

passing!(
    #[serial_test::serial] crate::run:
    deployment_scale,
    hpa_scale,
    #[ignore = "it is slow; ci/thorough runs it"]
    pod_latency,
    #[ignore = "it is slow; ci/thorough runs it"]
    zone_outage,
    #[ignore = "it is slow; ci/thorough runs it"]
    apiserver_restart then crate::alone::outages::came_in_mid_scale_and_made_no_busy_loop,
    #[ignore = "it is slow; ci/thorough runs it"]
    pod_turnover,
    #[ignore = "it is slow; ci/thorough runs it"]
    pod_deletion,
    #[ignore = "it is slow; ci/thorough runs it"]
    autoscale_end_to_end,
    #[ignore = "it fills the machine for minutes; the nightly workflow runs it"]
    capacity,
    #[ignore = "it fills the machine for minutes; the nightly workflow runs the suite scale"]
    density_1k,
    #[ignore = "it fills the machine for minutes; the nightly workflow runs the suite scale"]
    turnover_2k,
    #[ignore = "it fills the machine for minutes; the nightly workflow runs the suite scale"]
    envelope_5k,
    #[ignore = "it is slow; ci/thorough runs it"]
    load then crate::builtin_sizes::is_clusterloader2s_for_ten_nodes,
    #[ignore = "it is slow; ci/thorough runs it"]
    cluster_density,
    #[ignore = "it is slow; ci/thorough runs it"]
    service_fanout,
    #[ignore = "it is slow; ci/thorough runs it"]
    reconnect_storm,
    #[ignore = "it is slow; ci/thorough runs it"]
    dra_churn,
);

/// A file as the first release read it. It must run unchanged in every later one.
#[tokio::test]
#[serial]
async fn a_file_of_the_first_release_web_burst() {
    let scenario = Scenario::from_yaml(include_str!("../web-burst.yaml")).unwrap();
    run(&scenario).await.assert_passed();
}
