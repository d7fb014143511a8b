//! Steps that take the control plane's components, and processes, away.

use std::{collections::BTreeSet, fs, time::Duration};

use kubegale::{Run, report::Verdict};
use serial_test::serial;

use crate::{check, run_with_nodes};

pub(crate) fn came_in_mid_scale_and_made_no_busy_loop(run: &Run) {
    let total = &run.report().phases[0].pod_startup[0];
    assert!(total.finished >= 310 && total.in_outage > 50 && total.max > Some(30.0), "{total:?}");
    // Each call that fails is logged. With pauses that grow to 7 s, a pod or a node makes about ten.
    let log = fs::read_to_string(run.dir().join("logs/fake-node.log")).unwrap();
    assert!((1..310 * 15).contains(&log.matches(" WARN ").count()), "{log}");
}

/// The names of this process's children that a signal has stopped, by Linux's `/proc`.
fn paused_children() -> impl Iterator<Item = String> {
    let marks = ["\nState:\tT".to_owned(), format!("\nPPid:\t{}\n", std::process::id())];
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let statuses = processes.filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
    statuses
        .filter(move |status| marks.iter().all(|mark| status.contains(mark)))
        .filter_map(|status| Some(status.lines().next()?.strip_prefix("Name:\t")?.to_owned()))
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn each_component_is_paused_killed_and_restarted() {
    let phase = |(index, name): (usize, &str)| {
        let turns =
            format!("pause: {name}, sleep: 1s, resume: {name}, kill: {name}, start: {name}");
        let to = index + 2;
        format!(
            "\n  - {{name: {name}, steps: [{turns}, scale: {{workload: web, to: {to}, within: 90s}}]}}"
        )
    };
    let names = ["etcd", "kube-scheduler", "kube-controller-manager", "kube-apiserver"];
    let scenario = format!(
        "\nworkloads: {{web: {{}}}}\nexpect: [errorLogs.count == 0]\nphases:{}
  - {{name: gently, steps: [restart: etcd, restart: kube-apiserver, restart: kube-controller-manager, restart: kube-scheduler, scale: {{workload: web, to: 9, within: 90s}}]}}",
        String::from_iter(names.into_iter().enumerate().map(phase))
    );
    let mut paused = BTreeSet::new();
    let watch = async {
        loop {
            paused.extend(paused_children());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let run = tokio::select! {
        run = run_with_nodes(&scenario) => run,
        never = watch => never,
    };
    run.assert_passed();
    for name in names {
        // Linux cuts a name short.
        assert!(paused.iter().any(|it| name.starts_with(it)), "{name}: {paused:?}");
        let log = fs::read_to_string(run.dir().join(format!("logs/{name}.log"))).unwrap();
        let greeting = if name == "etcd" { "starting an etcd server" } else { "Serving securely" };
        assert_eq!(log.matches(greeting).count(), 3, "{log}");
    }
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn what_is_paused_does_no_work_until_it_is_resumed() {
    let run = run_with_nodes(
        r#"
workloads: {web: {replicas: 0}}
processes: {busy: {command: [timeout, 600, sh, -c, 'while :; do echo level=info; sleep 0.05; done']}}
phases:
  - {name: halt, steps: [sleep: 200ms, pause: busy, pause: kube-scheduler]}
  - {name: still, steps: [scale: {workload: web, to: 1, timeout: 3s}]}
  - {name: again, steps: [resume: busy, resume: kube-scheduler, wait: {workload: web, ready: 1}, sleep: 1s, kill: busy]}
expect:
  - {that: errorLogs.count == 0, component: busy, during: still}
  - {that: errorLogs.count == 0, component: busy, during: again}
  - podStartup.schedule.min > 2s"#,
    )
    .await;
    let lines = ["during still", "during again"].map(|name| check(&run, name).samples.unwrap());
    assert!(lines[0] == 0 && lines[1] > 0, "{lines:?}");
    assert_eq!(check(&run, "during still").verdict, Verdict::Inconclusive);
    let verdicts = ["still: scale", "again: web", "podStartup", "keeps running"]
        .map(|it| check(&run, it).verdict);
    assert_eq!(verdicts, [Verdict::Fail, Verdict::Pass, Verdict::Pass, Verdict::Pass]);
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn what_a_wrapper_started_has_its_time_to_shut_down() {
    let run = run_with_nodes(
        r#"
processes:
  wrapped:
    command: [sh, -c, 'sh -c "$SLOW" & wait']
    env: {SLOW: 'trap "sleep 2; echo level=error msg=late; exit" TERM; echo level=info; sleep 600 & wait'}
phases: [{name: p, steps: [sleep: 2s, stop: wrapped]}]
expect: [{that: errorLogs.count == 0, component: wrapped}]"#,
    )
    .await;
    let logs = check(&run, "errorLogs");
    assert!(logs.verdict == Verdict::Fail && logs.evidence[0].contains("late"), "{logs:?}");
}
