//! The metrics and profiles of a process under test.

use std::{fs, net::TcpListener};

use serial_test::parallel;

use crate::{Desk, FIND_CACHE};

/// The process is a second scheduler. Like an operator, it serves over TLS, and asks the API server
/// about each token.
#[test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
fn a_guarded_process_is_found_scraped_across_a_restart_and_profiled() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let desk = Desk::side_by_side(&format!(
        r#"
version: 1
name: second
nodes: {{n: {{count: 1}}}}
processes: {{second: {{command: [sh, second.sh]}}}}
measures:
  bound: {{component: second, metric: 'scheduler_schedule_attempts_total{{result="scheduled"}}'}}
phases:
  - name: p
    steps:
      - apply: {{objects: [{pod}], copies: 3, until: Ready, namespace: a}}
      - kill: second
      - start: second
      - apply: {{objects: [{pod}], copies: 4, until: Ready, namespace: b}}
  - {{name: profiled, steps: [sleep: 1s]}}
expect: [bound.increase == 7, {{that: apiCalls.writes == 0, during: profiled}}]"#,
        pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {schedulerName: second, containers: [{name: c, image: i}]}}"
    ));
    let release = kubegale::builtin::releases().next().unwrap();
    let script = format!(
        r#"{FIND_CACHE}
cat >second.yaml <<END
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [schedulerName: second]
leaderElection: {{leaderElect: false}}
clientConnection: {{kubeconfig: $KUBECONFIG}}
END
exec "$cache"/kubernetes-server-{release}-*/bin/kube-scheduler --config second.yaml --bind-address 127.0.0.1 --secure-port {port} --authentication-kubeconfig "$KUBECONFIG" --authorization-kubeconfig "$KUBECONFIG"
"#
    );
    fs::write(desk.path("second.sh"), script).unwrap();
    desk.expect(0, "run s.yaml --pprof profiled");
    let profiles = desk.run_dir().join("profiles/2-profiled");
    assert!(
        ["cpu.1", "heap"].iter().all(|it| profiles.join(format!("second.{it}.pprof")).exists()),
        "{:?}",
        desk.report().skipped
    );
}
