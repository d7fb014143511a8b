//! Each fault fails the check that is meant to catch it, in a scenario that passes without it.

use kubegale::{
    Fault,
    report::{Cause, Verdict},
};
use serial_test::serial;

use crate::Desk;

const PODS: &str = "
version: 1
name: pods
nodes: {workers: {count: 2}}
workloads: {web: {replicas: 0}}
phases:
  - {name: up, steps: [scale: {workload: web, to: 100, rate: 50/s, timeout: 12s}]}
  - {name: down, steps: [scale: {workload: web, to: 0, rate: 50/s}]}
expect:
  - podStartup.p99 < 4s
  - podDeletion.p99 < 4s
  - apiLatency.object.p99 <= 1s
  - errorLogs.count == 0
";

const HPA: &str = "
version: 1
name: hpa
nodes: {workers: {count: 1}}
workloads: {web: {cpu: 200m}}
phases:
  - name: rise
    steps:
      - load: {workload: web, cpu: 250m}
      - hpa: {workload: web, max: 9, cpu: 50%}
      - settle: {workload: web, at: 3, within: 8s, timeout: 12s}
expect: [warningEvents.count == 0]
";

const TURNOVER: &str = include_str!("../../../../manifests/scenarios/pod-turnover.yaml");
const DELETION: &str = include_str!("../../../../manifests/scenarios/pod-deletion.yaml");
const TERMINATING: &str = include_str!("../../../../manifests/scenarios/hpa-terminating-pods.yaml");

const GROUPS: &str = include_str!("../../../../manifests/scenarios/node-group-scale.yaml");

#[test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
fn without_a_fault_both_scenarios_pass() {
    for scenario in [PODS, HPA] {
        let desk = Desk::with(scenario);
        desk.expect(0, "run s.yaml");
        assert_eq!(desk.report().diagnosis, []);
    }
}

/// `failing` names every check that must fail, and `quote` is among the grounds of the last.
fn fails(fault: &str, scenario: &str, failing: &[&str], quote: &str) {
    let desk = Desk::with(scenario);
    let rarely = if scenario == DELETION { "--fault-one-in 1000" } else { "" };
    let ended = desk.expect(1, &format!("run s.yaml --fault {fault} {rarely}"));
    let mut checks = desk.report().checks;
    // Whether a herd of deletes also slows the API server, and so the new pods, depends on the machine.
    let is_open = |name: &str| scenario == TURNOVER && !name.starts_with("podDeletion");
    checks.retain(|check| check.verdict == Verdict::Fail && !is_open(&check.name));
    let names: Vec<&str> = checks.iter().map(|check| check.name.as_str()).collect();
    assert_eq!(names, failing, "{}", ended.stdout);
    assert!(format!("{:?}", checks.last()).contains(quote), "{}", ended.stdout);
    let (cause, words) = match fault {
        "slow-start" => (Cause::SlowLeg, "between binding and Running, which is the node's part"),
        "batched-deletes" => (Cause::Bunching, "Pods went away in bunches"),
        "skipped-final-delete" => {
            (Cause::Stuck, "1 of 1000 pods got stuck between the delete request and removal")
        }
        _ => return,
    };
    assert!(
        desk.report().diagnosis.iter().any(|it| it.cause == cause && it.message.contains(words)),
        "{}",
        ended.stdout
    );
}

macro_rules! faults {
    ($($(#[$attribute:meta])* $fault:ident: $scenario:ident fails $failing:expr, quoting $quote:literal;)*) => {
        $(
            #[test]
            #[serial]
            $(#[$attribute])*
            fn $fault() {
                fails(&stringify!($fault).replace('_', "-"), $scenario, &$failing, $quote);
            }
        )*

        #[test]
        fn every_fault_has_a_test() {
            let all: Vec<String> = Fault::ALL.iter().map(Fault::to_string).collect();
            assert_eq!(all, [$(stringify!($fault).replace('_', "-")),*]);
        }
    };
}

faults! {
    #[ignore = "it is slow; ci/thorough runs it"]
    slow_start: PODS fails ["podStartup.p99 < 4s"], quoting "run 6.";
    #[ignore = "it is slow; ci/thorough runs it"]
    slow_delete: PODS fails ["podDeletion.p99 < 4s"], quoting "remove 6.";
    #[ignore = "it is slow; ci/thorough runs it"]
    stuck_start: PODS fails ["up: scale web to 100", "every pod is accounted for"], quoting "never started";
    blind_finalizer_patch: PODS fails ["errorLogs.count == 0"], quoting "answered 422";
    double_delete: PODS fails ["errorLogs.count == 0"], quoting "answered 404";
    #[ignore = "it is slow; ci/thorough runs it"]
    slow_requests: PODS fails ["apiLatency.object.p99 <= 1s"], quoting "PATCH pods/status";
    #[ignore = "it is slow; ci/thorough runs it"]
    batched_deletes: TURNOVER fails ["podDeletion.p99 < 5s", "podDeletion.bunching < 4"], quoting "in one second";
    #[ignore = "it is slow; ci/thorough runs it"]
    skipped_final_delete: DELETION fails ["down: scale web to 0 within 25s", "podDeletion.max < 10s", "podDeletion.count == 1000", "every pod is accounted for"], quoting ": never went away";
    #[ignore = "it is slow; ci/thorough runs it"]
    empty_metrics: HPA fails ["rise: web settles at 3 within 8s", "warningEvents.count == 0"], quoting "FailedComputeMetricsReplicas";
    #[ignore = "it is slow; ci/thorough runs it"]
    stale_pod_metrics: TERMINATING fails ["replicas.max <= 4 during gone", "hpa.wrongDecisions == 0"], quoting "the formula allows 4";
    ungrouped_node_fatal: GROUPS fails ["errorLogs.count == 0", "autoscaler keeps running"], quoting "bystander-0 is in no group";
    #[ignore = "it is slow; ci/thorough runs it"]
    target_size_drift: GROUPS fails ["nodeGroups.drift == 0"], quoting "the target size of pool was 3, and it had 0 Nodes";
    #[ignore = "it is slow; ci/thorough runs it"]
    unstable_group_names: GROUPS fails ["nodeGroups.renames == 0"], quoting "pool became pool-1";
}
