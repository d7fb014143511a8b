//! A part of the long suite that `ci/hardship` runs.

use std::{fs, process::Stdio};

use serde_json::Value;
use serial_test::serial;

use crate::{Desk, Ended, ONE_POD};

#[test]
#[serial]
#[ignore = "it downloads the control plane again; ci/hardship runs it"]
fn four_runs_at_once_on_an_empty_cache_all_pass() {
    let desk = Desk::with(ONE_POD);
    let start = |_| {
        let mut command = desk.command("run s.yaml");
        command
            .env("KUBEGALE_CACHE_DIR", desk.path("cache"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.spawn().unwrap()
    };
    let runs = [(); 4].map(start).map(|run| Ended::from(run.wait_with_output().unwrap()));
    assert!(runs.iter().all(|run| run.status == Some(0)), "{runs:#?}");
    let downloads: usize = runs.iter().map(|run| run.stderr.matches("downloading ").count()).sum();
    assert_eq!((downloads, fs::read_dir(desk.path("kubegale-runs")).unwrap().count()), (2, 4));
}

#[test]
#[serial]
#[ignore = "it mounts a small disk, which needs user namespaces; ci/hardship runs it"]
fn a_disk_that_was_full_for_a_while_gives_no_pass() {
    // The process takes the room, and gives it back before the run would end.
    let hog = "echo level=info; sleep 1; cat /dev/zero >disk/hog; sleep 2; rm disk/hog; sleep 600";
    let rest = format!(
        "processes: {{hog: {{command: [sh, -c, '{hog}']}}}}, phases: [{{name: p, steps: [sleep: 5s]}}], expect:"
    );
    let desk = Desk::with(&ONE_POD.replace("expect:", &rest));
    let script = r#"mkdir disk; mount -t tmpfs -o size=20m none disk
        "$0" run s.yaml --out disk/runs || echo "run: $?"
        rm -f disk/hog
        "$0" check disk/runs || echo "check: $?""#;
    let mut command = desk.command_of("unshare", "--map-root-user --mount sh -ec");
    let ended =
        Ended::from(command.args([script, env!("CARGO_BIN_EXE_kubegale")]).output().unwrap());
    assert!(ended.stdout.contains("run: 3\n") && ended.stdout.contains("check: 4\n"), "{ended:?}");
    assert!(
        ended.stderr.contains("is full") || ended.stderr.contains("No space left"),
        "{ended:?}"
    );
}

#[test]
#[serial]
#[ignore = "it fills the machine for two minutes; ci/hardship runs it"]
fn twenty_cycles_leave_memory_flat() {
    let cycle = |index| {
        format!(
            "\n  - {{name: c{index}, steps: [scale: {{workload: web, to: 400}}, scale: {{workload: web, to: 0}}]}}"
        )
    };
    let desk = Desk::with(&format!(
        "version: 1\nname: cycles\nnodes: {{n: {{count: 5}}}}\nworkloads: {{web: {{replicas: 0, behaviour: {{lifecycle: instant}}}}}}
expect: [podDeletion.count == 8000]\nphases:{}",
        String::from_iter((0..20).map(cycle))
    ));
    desk.expect(0, "run s.yaml");
    let mut peaks = Vec::new();
    for line in fs::read_to_string(desk.run_dir().join("history.jsonl")).unwrap().lines() {
        let event = &serde_json::from_str::<Value>(line).unwrap()["event"];
        peaks.extend(event.get("phaseStarted").map(|_| 0));
        let mut processes = event["machineSampled"]["processes"].as_array().into_iter().flatten();
        if let Some((peak, ours)) =
            peaks.last_mut().zip(processes.find(|it| it["name"] == "kubegale"))
        {
            *peak = ours["bytes"].as_u64().unwrap().max(*peak);
        }
    }
    // A leak of 1 kB a pod would add 4 MB from the second five cycles to the last five.
    let [early, late] = [5..10, 15..20].map(|cycles| peaks[cycles].iter().sum::<u64>() / 5);
    assert!(!peaks[5..].contains(&0) && late < early + 4_000_000, "{peaks:?}");
}
