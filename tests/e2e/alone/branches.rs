//! The clocks of steps that run side by side.

use kubegale::report::Verdict::{Fail, Pass};
use serial_test::serial;

use crate::{assert_check, check, run_with_nodes};

#[tokio::test]
#[serial]
async fn each_branch_has_its_own_time_and_a_late_one_fails_alone() {
    let run = run_with_nodes(
        "
workloads:
  slow: {replicas: 0, behaviour: {start: 6s}}
  quick: {replicas: 0}
phases:
  - name: both
    steps:
      - parallel:
          - scale: {workload: slow, to: 2, within: 4s}
          - [sleep: 1s, scale: {workload: quick, to: 2, within: 4s}]",
    )
    .await;
    assert_check(&run, "scale slow to 2 within 4s (branch 1)", Fail, "2 pods");
    assert_check(&run, "scale quick to 2 within 4s (branch 2)", Pass, "2 pods");
    let [slow, quick] = ["scale slow", "scale quick"].map(|name| check(&run, name).value.unwrap());
    assert!(slow >= 6.0 && quick < 4.0, "{slow} {quick}");
}
