//! A command that makes many runs still reports those that finished before a machine error.

use std::{fs, process::Command};

use kubegale::report::{SearchReport, Verdict};
use rustix::process::{Pid, Signal, kill_process};
use serial_test::parallel;

use crate::{Desk, background::eventually};

/// Runs kubegale, and kills the etcd of its run number `run_number`. Returns its output.
fn run_and_kill_etcd(arguments: &str, run_number: usize) -> (Desk, String) {
    let script = format!("echo >>runs; test $(wc -l <runs) -lt {run_number} || sleep 600");
    let desk = Desk::side_by_side(&format!(
        "{{version: 1, name: s, params: {{size: 1}}, expect: [errorLogs.count == 0],
          phases: [{{name: p, steps: [run: {{command: [sh, -c, '{script}']}}]}}]}}"
    ));
    let mut kubegale = desk.spawn(arguments);
    eventually("the last run", || {
        fs::read(desk.path("runs")).is_ok_and(|runs| runs.len() == run_number)
    });
    let parent = kubegale.id().to_string();
    let found = Command::new("pgrep").args(["-P", &parent, "-x", "etcd"]).output().unwrap();
    let etcd = String::from_utf8(found.stdout).unwrap().trim().parse().unwrap();
    kill_process(Pid::from_raw(etcd).unwrap(), Signal::KILL).unwrap();
    assert_eq!(kubegale.wait(), Some(3), "{}", kubegale.output());
    (desk, kubegale.output())
}

fn read_file(desk: &Desk, name: &str) -> String {
    fs::read_to_string(desk.run_dir().join(name)).unwrap()
}

/// Each format must name the error, and the report must not pass.
fn read_partial_search(desk: &Desk) -> SearchReport {
    for name in ["report.html", "junit.xml", "summary.md"] {
        assert!(read_file(desk, name).contains("no error ends the search"), "{name}");
    }
    let report: SearchReport = serde_json::from_str(&read_file(desk, "report.json")).unwrap();
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert!(report.checks[0].message.contains("etcd"), "{:?}", report.checks);
    report
}

#[test]
#[parallel]
#[ignore = "it boots three clusters"]
fn a_sweep_reports_its_finished_runs() {
    let (desk, _) = run_and_kill_etcd("sweep s.yaml --over size=1,2,4", 3);
    let notes = read_partial_search(&desk).notes;
    assert_eq!(notes.len(), 2, "{notes:?}");
    for (note, size) in notes.iter().zip([1, 2]) {
        let prefix = format!("the run with size={size} finished: pass; see ");
        let directory = note.strip_prefix(&prefix).expect(note);
        assert!(desk.run_dir().join(directory).join("history.jsonl").exists());
    }
}

#[test]
#[parallel]
#[ignore = "its first run rests for 32 s"]
fn an_exploration_reports_its_finished_runs() {
    let (desk, _) = run_and_kill_etcd("explore s.yaml --target kube-scheduler", 2);
    assert!(read_partial_search(&desk).setup.is_some());
}

#[test]
#[parallel]
#[ignore = "it boots three clusters"]
fn ab_compares_its_finished_runs() {
    let (desk, output) = run_and_kill_etcd("ab s.yaml --repeat 3 --new profile=stock", 3);
    let comparison = read_file(&desk, "comparison.md");
    assert!(comparison.starts_with("## Comparison: ? inconclusive"), "{comparison}");
    for text in [comparison, output] {
        assert!(text.contains("it ended early, without 4 runs"), "{text}");
    }
}
