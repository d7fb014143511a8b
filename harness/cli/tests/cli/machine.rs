//! A machine that is not as a developer's is.

use std::{
    fs, io::ErrorKind, net::TcpListener, os::unix::process::CommandExt, thread::sleep,
    time::Duration,
};

use kubegale::report::Verdict;
use rustix::process::Signal;
use serial_test::serial;

use crate::{Desk, Ended, FIND_CACHE, ONE_POD};

#[test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
fn a_frozen_harness_does_not_blame_the_cluster() {
    let desk = Desk::with(
        "
version: 1
name: frozen
nodes: {workers: {count: 2}}
workloads: {web: {replicas: 0}}
phases: [{name: up, steps: [scale: {workload: web, to: 100, rate: 25/s, within: 6s}]}]
expect: [podStartup.p99 < 2s, podStartup.bunching < 2, apiLatency.object.p99 <= 1s, errorLogs.count == 0]",
    );
    let mut run = desk.spawn("run s.yaml");
    desk.wait_for_history("podSeen");
    run.signal(Signal::STOP);
    sleep(Duration::from_secs(5));
    assert_eq!(run.end(Signal::CONT), Some(4), "{}", run.output());
    let report = desk.report();
    let start = report.checks.iter().find(|it| it.name.starts_with("podStartup.p99")).unwrap();
    assert!(
        start.verdict == Verdict::Inconclusive && start.message.contains("own lag"),
        "{start:?}"
    );
    assert!(report.setup.gap_seconds >= 5.0 && report.diagnosis.is_empty(), "{}", run.output());
}

/// Makes a home with a warm cache, which any user may use.
const MOVE_IN: &str = r#"
mkdir -p "$1/.cache/kubegale/linux-64" "$1/tmp"
for package in "$cache"/etcd-3*/ "$cache"/kubernetes-server-1.34.3-*/; do
  cp -R "${package%/}" "$1/.cache/kubegale/linux-64"
done
cp "$0" s.yaml "$1"
chmod -R a+rwX .
"#;

#[test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
fn it_needs_no_root_no_network_and_no_plain_path_and_leaves_a_kubeconfig_alone() {
    const NOBODY: u32 = 65534;
    let desk = Desk::with(ONE_POD);
    desk.expect(0, "run s.yaml");
    let scenario = ONE_POD.replace("expect: [", "phases: [{name: p, steps: [load: {workload: web, cpu: 1}]}], expect: [errorLogs.count == 0, {that: apiCalls.writes > 0, component: kube-scheduler}, ");
    fs::write(desk.path("s.yaml"), scenario).unwrap();
    let (home, trap) =
        (desk.path("Zoë's café, 2nd try"), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut move_in = desk.command_of("sh", "-ec");
    assert!(
        move_in
            .args([&format!("{FIND_CACHE}{MOVE_IN}"), env!("CARGO_BIN_EXE_kubegale")])
            .arg(&home)
            .status()
            .unwrap()
            .success()
    );
    let address = format!("http://{}", trap.local_addr().unwrap());
    let decoy = format!(
        "{{apiVersion: v1, kind: Config, current-context: d, contexts: [{{name: d, context: {{cluster: d}}}}], clusters: [{{name: d, cluster: {{server: '{address}'}}}}]}}"
    );
    fs::write(home.join("decoy"), &decoy).unwrap();
    fs::set_permissions(home.join("decoy"), std::os::unix::fs::PermissionsExt::from_mode(0o666))
        .unwrap();

    let mut command = desk.command_of(home.join("kubegale"), "run s.yaml");
    command
        .current_dir(&home)
        .env("HOME", &home)
        .env("TMPDIR", home.join("tmp"))
        .env("KUBECONFIG", home.join("decoy"));
    command.envs(
        ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "KUBEGALE_MIRROR"]
            .map(|it| (it, &address)),
    );
    for variable in ["NO_PROXY", "no_proxy", "XDG_CACHE_HOME", "KUBEGALE_CACHE_DIR"] {
        command.env_remove(variable);
    }
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    let ended = Ended::from(command.output().unwrap());
    assert_eq!(ended.status, Some(0), "{}{}", ended.stdout, ended.stderr);
    trap.set_nonblocking(true).unwrap();
    assert_eq!(trap.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(fs::read_to_string(home.join("decoy")).unwrap(), decoy);
    assert!(!home.join(".kube").exists());
}
