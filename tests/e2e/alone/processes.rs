//! What processes use, and how they end.

use kubegale::report::Verdict;
use serial_test::serial;

use crate::{assert_check, run_with_nodes};

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_process_is_restarted_and_measured_with_its_children() {
    let run = run_with_nodes(
        r#"
processes:
  busy: {command: [sh, -c, 'echo "level=info msg=$0"; while :; do :; done & wait', $KUBECONFIG]}
  mute: {command: [sh, -c, 'echo no level here; sleep 600']}
phases: [{name: work, steps: [sleep: 2s, restart: busy, sleep: 1s]}]
expect:
  - {that: process.cpuTime < 200ms, component: busy}
  - {that: process.cpuTime < 200ms, component: mute}
  - {that: errorLogs.count == 0, component: busy}
  - {that: errorLogs.count == 0, component: mute}
  - {that: apiCalls.count == 0, component: mute}"#,
    )
    .await;
    let verdicts = Vec::from_iter(run.report().checks[..5].iter().map(|check| check.verdict));
    use Verdict::{Fail, Inconclusive, Pass};
    assert_eq!(
        verdicts,
        [Fail, Pass, Pass, Inconclusive, Inconclusive],
        "{:#?}",
        run.report().checks
    );
    assert_check(&run, "busy keeps running", Pass, "2 starts; after SIGTERM, it ended (signal: 15");
    let log = std::fs::read_to_string(run.dir().join("logs/busy.log")).unwrap();
    assert_eq!(log.matches("/kubeconfig\n").count(), 2, "{log}");
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn usage_covers_brief_children_and_the_shutdown_and_counts_shared_pages_once() {
    let run = run_with_nodes(
        r#"
processes:
  brief: {command: [sh, -c, '{ head -c 200M /dev/zero; sleep 0.5; } | tail >/dev/null; sleep 600']}
  forks: {command: [sh, -c, 'held=$(yes | head -c 30M); for each in 1 2 3 4 5 6 7 8 9; do { sleep 600; :; } & done; wait']}
  parting: {command: [sh, -c, 'trap "{ head -c 200M /dev/zero; sleep 0.5; } | tail >/dev/null; exit 3" TERM; sleep 600 & wait']}
phases: [{name: work, steps: [sleep: 4s, stop: parting]}]
expect:
  - {that: process.peakMemory < 150Mi, component: brief}
  - {that: process.peakMemory < 30Mi, component: forks}
  - {that: process.peakMemory < 200Mi, component: forks}
  - {that: process.peakMemory < 150Mi, component: parting}"#,
    )
    .await;
    let checks = &run.report().checks;
    use Verdict::{Fail, Pass};
    let verdicts = Vec::from_iter(checks[..4].iter().map(|check| check.verdict));
    assert_eq!(verdicts, [Fail, Fail, Pass, Fail], "{checks:#?}");
    assert_check(&run, "parting keeps", Pass, "exit status: 3");
}

#[tokio::test]
#[serial]
async fn brief_children_that_nobody_waits_for_keep_the_cpu_time_from_passing() {
    // Each orphan spins for 10 ms, which makes 1.5 s in all, and most of it is never sampled.
    let run = run_with_nodes(
        r#"
processes:
  orphans: {command: [sh, -c, 'for each in $(seq 150); do (timeout 0.01 sh -c "while :; do :; done" &); sleep 0.015; done; sleep 600']}
phases: [{name: work, steps: [sleep: 5s]}]
expect: [process.cpuTime < 1200ms, process.cpuTime < 1m]"#,
    )
    .await;
    let checks = &run.report().checks;
    assert!(
        checks[0].verdict != Verdict::Pass && checks[1].verdict == Verdict::Pass,
        "{checks:#?}"
    );
}
