//! Scenarios on older releases: each real bug of Kubernetes, and each pinned release.

use kubegale::{Backend, Run, builtin, report::Verdict};
use serial_test::serial;

use crate::options;

async fn run_on(scenario: &str, release: &str) -> Run {
    let options = options().backend(Backend::Local).kubernetes(release);
    kubegale::run(&builtin::scenario(scenario).unwrap(), &options).await.unwrap()
}

/// Each pair is a part of the name of a check that must fail, and a part of its grounds.
async fn fails(scenario: &str, release: &str, grounds: &[(&str, &str)]) {
    let run = run_on(scenario, release).await;
    let failed =
        Vec::from_iter(run.report().checks.iter().filter(|it| it.verdict == Verdict::Fail));
    for (name, quote) in grounds {
        let is_there =
            failed.iter().any(|it| it.name.contains(name) && format!("{it:?}").contains(quote));
        assert!(is_there, "{name}, {quote}: {:#?}", run.report().checks);
    }
}

/// One test for each scenario of the suite `regressions`.
mod bugs {
    use super::{builtin, fails, run_on, serial};

    /// Asserts that `scenario` fails on `faulty_release`, and passes on `fixed_release` and on the
    /// default release.
    async fn assert_bug_is_detected(
        scenario: &str,
        faulty_release: &str,
        fixed_release: &str,
        expected_failures: &[(&str, &str)],
    ) {
        fails(scenario, faulty_release, expected_failures).await;
        run_on(scenario, fixed_release).await.assert_passed();
        let default_release = builtin::releases().next().unwrap();
        if default_release != fixed_release {
            run_on(scenario, default_release).await.assert_passed();
        }
    }

    /// Each row is `scenario: faulty release, fixed release, [(check name, evidence)]`.
    macro_rules! define_bug_tests {
        ($($test:ident: $faulty:literal, $fixed:literal, $failures:expr;)*) => {
            $(
                #[tokio::test]
                #[serial]
                #[ignore = "it runs on up to three releases; ci/thorough runs it"]
                async fn $test() {
                    let scenario = stringify!($test).replace('_', "-");
                    assert_bug_is_detected(&scenario, $faulty, $fixed, &$failures).await;
                }
            )*

            #[test]
            fn every_regression_has_a_test() {
                let tested = [$(stringify!($test).replace('_', "-")),*];
                assert_eq!(tested, builtin::suite("regressions").unwrap());
            }
        };
    }

    define_bug_tests! {
        hpa_terminating_pods: "1.18.8", "1.20.3", [("during terminating", "4 → 8 → 16 → 20"), ("wrongDecisions", "the formula allows")];
        endpoints_late_watch: "1.29.4", "1.30.3", [("flap: wait for Endpoints", "")];
        preemption_qos_class: "1.30.3", "1.31.4", [("burstableVictims", "")];
        endpoints_over_capacity: "1.30.3", "1.31.4", [("switch: wait", "")];
        statefulset_negative_history: "1.31.4", "1.32.2", [("does not panic", "")];
        spread_node_removal: "1.31.4", "1.32.2", [("remove: wait", "")];
        gc_broken_conversion: "1.31.4", "1.32.2", [("collect: wait", "")];
        claim_deletion_lists: "1.31.4", "1.32.2", [("LIST pods", "")];
        quota_scope_change: "1.32.3", "1.33.2", [("is refused", "")];
        preemptor_deletion: "1.32.3", "1.33.2", [("release: wait", "")];
        daemonset_sync_cost: "1.32.3", "1.33.2", [("sync.mean", "")];
        job_recreate_backoff: "1.33.2", "1.33.4", [("replace: wait", "")];
        replicaset_sync_cost: "1.33.4", "1.34.0", [("sync.p10", "")];
        statefulset_sync_cost: "1.33.4", "1.34.0", [("sync.mean", "")];
        job_sync_cost: "1.33.4", "1.34.0", [("sync.p10", "")];
        job_late_watch: "1.33.4", "1.34.0", [("podStartup.count", "")];
        min_ready_seconds: "1.33.4", "1.34.0", [("availableReplicas == 2", "availableReplicas is 1")];
        statefulset_min_ready: "1.33.4", "1.34.0", [("interval", "db-1 was told to go")];
        job_resume: "1.34.0", "1.34.3", [("Suspended=False", "Suspended is True")];
    }
}

/// One test for each pinned release.
mod pinned {
    use super::{builtin, run_on, serial};

    /// The test `v1_34_3` runs on the release 1.34.3.
    fn parse_release(test_name: &str) -> String {
        test_name.trim_start_matches('v').replace('_', ".")
    }

    macro_rules! define_release_tests {
        ($($test:ident),* $(,)?) => {
            $(
                #[tokio::test]
                #[serial]
                #[ignore = "it downloads a release and runs two scenarios; ci/thorough runs it"]
                async fn $test() {
                    let release = parse_release(stringify!($test));
                    for scenario in ["deployment-scale", "hpa-scale"] {
                        run_on(scenario, &release).await.assert_passed();
                    }
                }
            )*

            #[test]
            fn every_pinned_release_has_a_test() {
                let tested = [$(parse_release(stringify!($test))),*];
                assert_eq!(Vec::from_iter(builtin::releases()), tested);
            }
        };
    }

    define_release_tests!(
        v1_34_3, v1_34_0, v1_33_4, v1_33_2, v1_32_3, v1_32_2, v1_31_4, v1_30_3, v1_29_4, v1_20_3,
        v1_18_8
    );
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_resumed_job_stays_suspended_on_1_33() {
    let expected_failures =
        [("Suspended=False", "Suspended is True"), ("errorLogs", "startTime cannot be removed")];
    fails("job-resume", "1.33.4", &expected_failures).await;
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn named_metrics_reach_the_hpa_of_1_18() {
    let scenario = crate::with_nodes(
        "
workloads: {web: {}}
phases:
  - name: p
    steps:
      - load: {workload: web, custom: {hits: 10}, external: {queue: 19}}
      - hpa: {workload: web, max: 9, custom: {hits: 10}, external: {queue: 5}}
      - settle: {workload: web, at: 4, within: 20s}
expect: [hpa.wrongDecisions == 0]",
    );
    let options = options().backend(Backend::Local).kubernetes("1.18");
    kubegale::run(&scenario, &options).await.unwrap().assert_passed();
}
