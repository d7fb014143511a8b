//! The step `run`.

use kubegale::report::Verdict::{Fail, Pass};
use serial_test::parallel;

use crate::{assert_check, run_beside_others};

#[tokio::test]
#[parallel]
async fn a_command_reaches_the_cluster_and_is_judged_by_its_status_and_time() {
    let run = run_beside_others("
params: {password: hunter2-and-more}
phases:
  - name: p
    steps:
      - run: {command: [kubectl, create, deployment, web, --image=none, --replicas=2]}
      - wait: {workload: deployment/web, ready: 2, within: 1m}
      - run: {command: [sh, -c, 'kubectl version | sed -n \"s/.* Version: \\(v1[.][0-9]*\\).*/\\1/p\" | uniq -d | grep v1']}
      - run: {command: [sh, -c, 'echo it broke with ${{ password }}; exit 3']}
      - run: {command: [sh, -c, 'echo still here; sleep 600'], timeout: 3s}
      - run: {command: [sh, -c, 'kubectl config view --raw; exit 1']}").await;
    assert_check(&run, "config view", Fail, "token: [hidden]");
    assert_check(&run, "run kubectl create", Pass, "exit status: 0");
    assert_check(&run, "has 2 Ready", Pass, "2 pods");
    assert_check(&run, "kubectl version", Pass, "exit status: 0");
    assert_check(
        &run,
        "it broke",
        Fail,
        "(exit status: 3); its output is in logs/run.3.log\nit broke with [hidden]",
    );
    assert_check(
        &run,
        "still here",
        Fail,
        "the command still running; its output is in logs/run.4.log\nstill here",
    );
    for file in ["history.jsonl", "report.json", "logs/run.3.log", "logs/kubegale.runner.log"] {
        let text = std::fs::read_to_string(run.dir().join(file)).unwrap();
        assert!(text.contains("it broke") && !text.contains("hunter2"), "{file}");
    }
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn the_metrics_api_wakes_for_a_client_that_the_scenario_does_not_know() {
    let run = run_beside_others("
workloads: {web: {replicas: 2}}
phases: [{name: p, steps: [run: {command: [sh, -c, 'test $(kubectl top pods -n kubegale --no-headers | wc -l) = 2']}]}]").await;
    run.assert_passed();
}

/// kwok opens all its watches in this way.
#[tokio::test]
#[parallel]
async fn a_watch_from_version_zero_with_bookmarks_brings_what_exists() {
    let run = run_beside_others(
        "
phases:
  - name: watch
    steps:
      - run:
          command:
            - sh
            - -c
            - kubectl get --raw '/api/v1/namespaces?watch=1&resourceVersion=0&allowWatchBookmarks=1&timeoutSeconds=2' | grep ADDED
          within: 1m",
    )
    .await;
    run.assert_passed();
}
