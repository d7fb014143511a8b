//! However a command ends, nothing is left running. `Desk::expect` sees to passes and failures.

use std::{fs, os::unix::fs::MetadataExt, time::Instant};

use kubegale::report::Verdict;
use rustix::process::Signal;
use serial_test::parallel;

use crate::{
    Desk, Ended,
    background::{Background, eventually},
};

const ENDLESS: &str = "
version: 1
name: endless
phases: [{name: wait, steps: [sleep: 10m]}]
expect: [errorLogs.count == 0]
";

fn run_until_started(desk: &Desk, component: &str) -> Background {
    let child = desk.spawn("run s.yaml");
    eventually(component, || {
        desk.path("kubegale-runs").exists() && desk.processes().iter().any(|name| name == component)
    });
    child
}

#[test]
#[parallel]
fn ctrl_c_during_the_boot_leaves_a_report_and_no_process() {
    let desk = Desk::side_by_side(ENDLESS);
    assert_eq!(run_until_started(&desk, "kube-apiserver").end(Signal::INT), Some(130));
    assert_eq!(desk.processes(), [""; 0]);
    assert_eq!(desk.report().verdict, Verdict::Inconclusive);
}

#[test]
#[parallel]
fn a_signal_in_mid_run_leaves_what_was_measured() {
    [Signal::INT, Signal::TERM, Signal::HUP].into_iter().for_each(leaves_what_was_measured);
}

fn leaves_what_was_measured(signal: Signal) {
    let desk = Desk::side_by_side(
        &ENDLESS.replace("phases:", "nodes: {n: {count: 1}}\nworkloads: {web: {}}\nphases:"),
    );
    let mut run = desk.spawn("run s.yaml");
    desk.wait_for_history("opStarted");
    assert_eq!(run.end(signal), Some(130));
    assert_eq!(desk.processes(), [""; 0]);
    let report = desk.report();
    assert!(report.verdict == Verdict::Inconclusive && desk.run_dir().join("report.html").exists());
    assert!(report.checks.iter().any(|it| it.message.starts_with("1 started")), "{report:#?}");
}

#[test]
#[parallel]
fn sigkill_leaves_a_history_and_no_process_not_even_a_paused_one_outside_its_group() {
    let pauses = "processes: {p: {command: [timeout, 600, sh, -c, 'setsid sleep 600 & wait']}}\nphases: [{name: a, steps: [sleep: 1s, pause: p, pause: kube-scheduler]}, ";
    let desk = Desk::side_by_side(&ENDLESS.replace("phases: [", pauses));
    let mut run = desk.spawn("run s.yaml");
    desk.wait_for_history(r#""place":{"phase":1"#);
    assert_eq!(run.end(Signal::KILL), None);
    eventually("the children to end", || desk.processes().is_empty());
    desk.expect(4, &format!("check {}", desk.run_dir().display()));
}

#[test]
#[parallel]
#[cfg(target_os = "linux")]
#[ignore = "it boots a cluster"]
fn sigkill_leaves_no_container_and_no_relay() {
    let pods = "nodes: {n: {count: 1}}\nworkloads: {web: {replicas: 2}}\nprocesses: {p: {replaces: web, command: [sh, -c, 'setsid sleep 600 & wait']}}\nphases: [{name: a, steps: [pause: p]}, ";
    let desk = Desk::side_by_side(&ENDLESS.replace("phases: [", pods));
    let mut run = desk.spawn("run s.yaml");
    desk.wait_for_history(r#""place":{"phase":1"#);
    assert_eq!(desk.processes().iter().filter(|it| *it == "relay").count(), 2);
    assert_eq!(run.end(Signal::KILL), None);
    eventually("the children to end", || desk.processes().is_empty());
}

#[test]
#[parallel]
fn a_bad_flag_ends_the_boot_with_the_components_own_complaint() {
    for component in ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] {
        let desk = Desk::side_by_side(&format!(
            "{ENDLESS}cluster: {{{component}: {{flags: {{no-such-flag: 1}}}}}}"
        ));
        let began = Instant::now();
        let Ended { stdout, stderr: said, .. } = desk.expect(3, "run s.yaml");
        assert!(stdout.contains("\nERROR endless (its checks so far: inconclusive)\n"), "{stdout}");
        assert!(began.elapsed().as_secs() < 60, "the boot waited for its deadline");
        let quoted =
            said.lines().any(|line| line.starts_with("  | ") && line.contains("-no-such-flag"));
        assert!(said.contains(&format!("{component} died")) && quoted, "{said}");
    }
}

#[test]
#[parallel]
fn a_cluster_takes_its_kubeconfig_with_it() {
    let desk = Desk::side_by_side("");
    let mut cluster = desk.spawn("cluster --nodes 2 --write-kubeconfig config");
    eventually("the kubeconfig", || desk.path("config").exists());
    assert!(fs::read_to_string(desk.path("config")).unwrap().contains("https://127.0.0.1:"));
    assert_eq!(desk.path("config").metadata().unwrap().mode() & 0o777, 0o600);
    let second = desk.command("cluster --write-kubeconfig config").output().unwrap();
    let Ended { status, stderr, .. } = second.into();
    assert!(status == Some(2) && stderr.contains("is still running"), "{stderr}");
    assert!(desk.path("config").exists());
    assert_eq!(cluster.end(Signal::TERM), Some(130));
    assert_eq!(desk.processes(), [""; 0]);
    assert!(!desk.path("config").exists());
}
