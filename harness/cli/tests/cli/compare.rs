//! The regression gate.

use std::{fs, os::unix::fs::PermissionsExt};

use serial_test::serial;

use crate::{Desk, Ended, canned::Canned};

#[test]
fn each_outcome_has_its_exit_status() {
    let desk = Desk::with("");
    let sets = [
        ("base", &[400, 404, 396, 402, 398][..]),
        ("same", &[401, 397, 405, 399, 400]),
        ("slow", &[500, 505, 495, 502, 498]),
        ("noisy", &[300, 600, 420, 350, 520]),
        ("few", &[400, 401]),
    ];
    for (set, times) in sets {
        times.iter().for_each(|&start_ms| {
            Canned { pods: 100, start_ms, is_hostile: false }
                .save(&desk, &format!("{set}/{start_ms}"))
        });
    }
    desk.expect(0, "compare base same");
    assert!(desk.expect(1, "compare base slow").stdout.contains("+24.8%"));
    desk.expect(0, "compare slow base");
    desk.expect(0, "compare base slow --gate podStartup.p99=30%");
    desk.expect(0, "compare base slow --gate podStartup.create.p50");
    desk.expect(4, "compare base noisy");
    assert!(desk.expect(4, "compare base few").stdout.contains("too few runs"));
    assert!(
        desk.expect(2, "compare base slow --gate podStart.p99")
            .stderr
            .contains("the nearest is `podStartup.p99`")
    );
    assert!(desk.expect(2, "compare . slow").stderr.contains("is in both sets"));
    desk.expect(2, "compare base nowhere");
}

#[test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
fn two_variants_take_turns_and_the_slower_is_caught() {
    let desk = Desk::with(
        "{version: 1, name: s, nodes: {n: {count: 1}}, workloads: {web: {replicas: 0}}, processes: {p: {command: [missing]}},
          phases: [{name: up, steps: [scale: {workload: web, to: 1, within: 30s}, sleep: 1s]}]}",
    );
    // The new build holds 100 MB.
    for (name, bytes) in [("old", 10_000_000), ("new", 100_000_000)] {
        fs::write(
            desk.path(name),
            format!("#!/bin/sh\n{{ head -c {bytes} /dev/zero; sleep 99; }} | tail\n"),
        )
        .unwrap();
        fs::set_permissions(desk.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    assert!(
        desk.expect(2, "ab s.yaml --base process.p=old --new process.p=gone")
            .stderr
            .contains("no program")
    );
    let mut command =
        desk.command("ab s.yaml --repeat 3 --base process.p=old --new process.p=new --gate");
    let ended = Ended::from(command.arg("peakMemory for p").output().unwrap());
    assert_eq!(ended.status, Some(1), "{ended:?}");
    let order = ended
        .stderr
        .lines()
        .filter_map(|line| Some(line.split_once(" run ")?.0))
        .filter(|it| !it.starts_with('['));
    assert_eq!(Vec::from_iter(order), ["base", "new", "new", "base", "base", "new"]);
    assert!(ended.stdout.contains("scenario.processes.p.command[0]: "), "{}", ended.stdout);
}
