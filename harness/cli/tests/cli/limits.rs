//! The limits on input lie above real use, and what passes them is refused cheaply.

use std::fs;

use kubegale::report::Verdict;
use serial_test::parallel;

use crate::{Desk, Ended};

const HEAD: &str = "version: 1\nname: t\nexpect: [errorLogs.count == 0]\n";
const APPLY: &str = "phases: [{name: p, steps: [apply: {files: [m.yaml]}]}]";

/// Validates `s.yaml` with at most 1 GB of memory and a minute of CPU time.
fn validate_on_a_budget(desk: &Desk) -> Ended {
    let script = r#"ulimit -v 1000000; ulimit -t 60; exec "$0" validate s.yaml"#;
    let mut command = desk.command_of("sh", "-ec");
    command.args([script, env!("CARGO_BIN_EXE_kubegale")]).output().unwrap().into()
}

#[test]
fn a_bomb_is_refused_in_bounded_memory_and_time() {
    let laughs = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    for bomb in [
        format!("a0: &a0 x\n{}", String::from_iter(laughs)),
        format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(40_000)),
        format!("a: {}", "[".repeat(1 << 20)),
        format!("a: {}", "{a: ".repeat(1 << 19)),
    ] {
        for (scenario, manifest) in [(bomb.as_str(), ""), (&format!("{HEAD}{APPLY}"), &bomb)] {
            let desk = Desk::with(scenario);
            fs::write(desk.path("m.yaml"), manifest).unwrap();
            let Ended { status, stderr, .. } = validate_on_a_budget(&desk);
            assert!(status == Some(2) && stderr.contains("limit"), "{bomb:.20}: {stderr:.500}");
        }
    }
}

#[test]
fn a_huge_expansion_is_refused_in_bounded_memory() {
    let object = |name: &str, data: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: {data}}}}}"
        )
    };
    let large_text = object("a", &"x".repeat(1 << 20));
    let large_expression = object("a", "\"${{ 'x' * 3000000 }}\"");
    let inner_loop = "repeat: {times: 999, steps: [sleep: '${{ round }}ms']}";
    for (step, manifest, expected) in [
        (format!("repeat: {{times: 999, steps: [{inner_loop}]}}"), String::new(), "100000 steps"),
        (format!("apply: {{files: [{}]}}", "m.yaml, ".repeat(2000)), large_text, "256 MiB of text"),
        (
            "apply: {files: [m.yaml], values: {}}".to_owned(),
            format!("---\n{large_expression}\n").repeat(1000),
            "32 MiB of text",
        ),
        (
            "parallel: [apply: {files: [m.yaml], copies: 1000000}]".to_owned(),
            "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}\n".repeat(99),
            "99000000 objects",
        ),
    ] {
        let desk = Desk::with(&format!("{HEAD}phases: [{{name: p, steps: [{step}]}}]"));
        fs::write(desk.path("m.yaml"), manifest).unwrap();
        let Ended { status, stderr, .. } = validate_on_a_budget(&desk);
        assert_eq!((status, stderr.matches(expected).count()), (Some(2), 1), "{stderr:.500}");
    }
}

#[test]
fn each_round_checks_the_expressions_of_a_file_that_was_parsed_before() {
    let desk = Desk::with(&format!(
        "{HEAD}phases: [{{name: p, steps: [repeat: {{times: 9, steps: [
           apply: {{files: [m.yaml], values: {{left: '${{{{ 7 - round }}}}'}}}}]}}]}}]"
    ));
    let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'a${{ 1 // left }}'}}";
    fs::write(desk.path("m.yaml"), manifest).unwrap();
    assert!(desk.expect(2, "validate s.yaml").stderr.contains("m.yaml:1: in `1 // left`"));
}

#[test]
#[parallel]
#[ignore = "it boots a cluster, and waits for a process to be scraped"]
fn endless_metrics_are_a_failed_scrape() {
    let desk = Desk::side_by_side(
        "version: 1
name: endless
processes: {mock: {command: [python3, mock.py, $FREE_PORT_A], metrics: $FREE_PORT_A, ready: $FREE_PORT_A}}
measures: {jobs: {component: mock, metric: jobs}}
phases: [{name: p, steps: [sleep: 2s]}]
expect: [jobs.max == 1]",
    );
    let server = r#"
import contextlib, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as client, contextlib.suppress(OSError):
        client.recv(65536)
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            client.sendall(b"jobs 1\n" * 10000)
"#;
    fs::write(desk.path("mock.py"), server).unwrap();
    desk.expect(4, "run s.yaml");
    let checks = desk.report().checks;
    let check = checks.iter().find(|check| check.name == "jobs.max == 1").unwrap();
    assert_eq!(check.verdict, Verdict::Inconclusive);
    assert!(format!("{check:?}").contains("larger than the limit of 64 MiB"), "{check:?}");
}

#[test]
#[parallel]
#[ignore = "it boots a cluster, and needs user namespaces"]
fn a_probe_whose_command_never_stops_writing_is_ended() {
    // The probe passes once `yes` has been ended, which must be before its timeout.
    let desk = Desk::side_by_side(
        r#"version: 1
name: probe
nodes: {n: {count: 1}}
processes: {web: {replaces: default/pod/web, command: [/bin/sleep, "600"]}}
phases:
  - name: p
    steps:
      - apply:
          until: Ready
          within: 60s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: web}
              spec:
                containers:
                  - name: c
                    image: i
                    readinessProbe: {timeoutSeconds: 30, exec: {command: [sh, -c, "yes; true"]}}
"#,
    );
    desk.expect(0, "run s.yaml");
}

/// With a small `/dev/shm`, as in a container, the sockets are in `TMPDIR`.
#[test]
#[parallel]
#[ignore = "it boots a cluster, in a mount namespace of its own"]
fn the_sockets_of_a_pod_work_in_a_long_tmpdir() {
    let desk = Desk::side_by_side(
        r#"version: 1
name: long
nodes: {n: {count: 1}}
processes: {web: {replaces: default/pod/web, command: [/bin/sleep, "600"]}}
phases:
  - name: p
    steps:
      - apply:
          until: Ready
          within: 60s
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: web}
              spec:
                containers:
                  - name: c
                    image: i
                    # It passes only if the API server responds through both of the relay's sockets.
                    readinessProbe:
                      periodSeconds: 1
                      timeoutSeconds: 10
                      exec: {command: [sh, -c, 'curl -sk --noproxy "*" https://127.0.0.1:$KUBERNETES_SERVICE_PORT/version']}
"#,
    );
    let long_directory = desk.path("d".repeat(150));
    fs::create_dir(&long_directory).unwrap();
    let script = r#"mount -t tmpfs -o size=64m none /dev/shm && exec "$0" run s.yaml"#;
    let mut command = desk.command_of("unshare", "--map-root-user --mount sh -c");
    command.args([script, env!("CARGO_BIN_EXE_kubegale")]).env("TMPDIR", long_directory);
    let ended = Ended::from(command.output().unwrap());
    assert_eq!(ended.status, Some(0), "{ended:?}");
}

#[test]
fn large_real_input_is_accepted() {
    let lines = |count, line: &dyn Fn(u32) -> String| String::from_iter((0..count).map(line));
    let workloads = lines(1000, &|n| format!("  w{n}: {{replicas: 10, cpu: 100m}}\n"));
    let scales = lines(1000, &|n| format!("      - scale: {{workload: w{n}, to: 20}}\n"));
    let desk = Desk::with(&format!(
        "{HEAD}nodes: {{n: {{count: 5000}}}}\nworkloads:\n{workloads}phases:\n  - name: p\n    steps:
      - apply: {{files: [m.yaml]}}
      - load: {{workload: w0, trace: week.csv}}\n{scales}"
    ));
    // 10 MB in all.
    let data = lines(100, &|n| format!("  k{n}: {}\n", "x".repeat(92)));
    let objects = lines(1000, &|n| {
        format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c{n}}}\ndata:\n{data}")
    });
    fs::write(desk.path("m.yaml"), objects).unwrap();
    let week = lines(7 * 24 * 360, &|n| format!("{n}0,{}m\n", n % 900));
    fs::write(desk.path("week.csv"), format!("seconds,cpu\n{week}")).unwrap();
    let ended = validate_on_a_budget(&desk);
    assert_eq!(ended.status, Some(0), "{ended:?}");
}
