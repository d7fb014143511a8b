//! The ports of the proxy and of a pod's network, which stand in for the API server's own.

use kubegale::{Backend, scenario::Scenario};
use serial_test::parallel;

use crate::options;

#[tokio::test]
#[parallel]
#[ignore = "it restarts the API server"]
async fn they_refuse_connections_during_an_outage() {
    let scenario = Scenario::from_yaml(
        "
version: 1
name: forwarded-ports
nodes: {workers: {count: 1}}
processes:
  proxied: {command: [python3, python/connection_probe.py]}
  replica: {command: [python3, python/connection_probe.py], replaces: default/deployment/client}
phases:
  - {name: install, steps: [apply: {files: [deployment.yaml], within: 1m}, sleep: 3s]}
  - {name: outage, steps: [kill: kube-apiserver, sleep: 2s, start: kube-apiserver, sleep: 2s]}
expect: [{that: errorLogs.count == 0, component: proxied}]",
    );
    let scenario = scenario.unwrap().relative_to(concat!(env!("CARGO_MANIFEST_DIR"), "/clients"));
    let options = options().backend(Backend::Local).proxy("proxied").side_by_side();
    let run = kubegale::run(&scenario, &options).await.unwrap();
    for name in ["proxied", "replica"] {
        let log = std::fs::read_to_string(run.dir().join(format!("logs/{name}.log"))).unwrap();
        // A handshake that is under way when the outage begins is closed.
        let results = Vec::from_iter(log.lines().filter(|line| *line != "closed"));
        assert_eq!(results, ["accepted", "refused", "accepted"], "{name}");
    }
}
