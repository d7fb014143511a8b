//! A saved run is judged again as it was the first time.

use std::{collections::BTreeMap, fs};

use serial_test::parallel;

use crate::Desk;

mod released;

#[test]
#[parallel]
fn a_p99_of_five_pods_is_inconclusive_now_and_later() {
    let desk = Desk::side_by_side(
        "{version: 1, name: few, nodes: {n: {count: 1}}, workloads: {web: {replicas: 5}},
          expect: [podStartup.p99 < 5s]}",
    );
    let ran = desk.expect(4, "run s.yaml");
    assert!(ran.stdout.contains("5 pods, but `podStartup.p99` needs at least 100"), "{ran:?}");
    let dir = desk.run_dir();
    let derived = || {
        let files = [dir.clone(), dir.join("perfdash")]
            .into_iter()
            .flat_map(|it| fs::read_dir(it).unwrap());
        let files = files
            .map(|it| it.unwrap().path())
            .filter(|it| it.is_file() && !it.ends_with("history.jsonl"));
        BTreeMap::from_iter(files.map(|file| (file.clone(), fs::read(file).unwrap())))
    };
    let written = derived();
    assert_eq!(written.len(), 8, "{:?}", written.keys());
    written.keys().for_each(|file| fs::remove_file(file).unwrap());
    let checked = desk.expect(4, &format!("check {}", dir.display()));
    assert!(ran.stdout.starts_with(&checked.stdout), "{checked:?}");
    assert!(derived() == written);
    let json = desk.expect(4, &format!("check --json {}", dir.display())).stdout;
    assert_eq!(json, fs::read_to_string(dir.join("report.json")).unwrap());
}

#[test]
#[parallel]
fn a_phase_is_profiled_and_each_client_and_process_is_counted() {
    let desk = Desk::side_by_side(
        "{version: 1, name: p, nodes: {n: {count: 1}}, workloads: {web: {replicas: 0}},
          phases: [{name: ../up, steps: [scale: {workload: web, to: 20, within: 30s}]}]}",
    );
    assert!(desk.expect(2, "run s.yaml --pprof up").stderr.contains("`../up`"));
    desk.expect(0, "run s.yaml --pprof ../up");
    let report = desk.report();
    assert_eq!(report.skipped, [""; 0]);
    for component in ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] {
        for kind in ["cpu.1", "heap"] {
            let profile =
                fs::read(desk.run_dir().join(format!("profiles/1----up/{component}.{kind}.pprof")))
                    .unwrap();
            assert!(profile.starts_with(&[0x1f, 0x8b]), "{component}'s {kind} is not gzip");
        }
        assert!(report.processes.iter().any(|it| it.name == component && it.peak_bytes > 1 << 20));
    }
    let posts =
        |client| report.clients.iter().find(|it| it.client == client).unwrap().calls["POST"];
    assert!(
        posts("kube-controller-manager") >= 20 && posts("kube-scheduler") >= 20,
        "{:#?}",
        report.clients
    );
}
