//! The Python, Java and Node.js clients of `tests/clients` list, watch and write.

use std::{fs, path::PathBuf, process::Command};

use kubegale::{Backend, report::Verdict, scenario::Scenario};
use serde_json::{Value, json};
use serial_test::parallel;

use crate::{assert_check, options};

const LAG_SECONDS: f64 = 5.0;
const INSTALL_PYTHON: &str = "python3 -m venv venv && venv/bin/pip install -qr requirements.txt";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Connection {
    Kubeconfig,
    InCluster,
    DelayedByProxy,
}

/// Copies `tests/clients/SOURCE` to a new directory for `name`, and runs `script` there.
fn install_client(name: &str, source: &str, script: &str) -> PathBuf {
    let directory = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("clients").join(name);
    let _ = fs::remove_dir_all(&directory);
    fs::create_dir_all(&directory).unwrap();
    let output = Command::new("sh")
        .args(["-ec", &format!(r#"cp -R "$0"/. . && {script}"#)])
        .arg(format!("{}/clients/{source}", env!("CARGO_MANIFEST_DIR")))
        .current_dir(&directory)
        .output()
        .unwrap();
    assert!(output.status.success(), "could not install {name}: {output:?}");
    directory
}

fn apply_input(name: &str) -> Value {
    let metadata = json!({"name": name, "labels": {"role": "input"}});
    json!({"apply": {"objects": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}]}})
}

fn wait_for_output(name: &str) -> Value {
    json!({"wait": {"kind": "ConfigMap", "name": name, "within": "90s"}})
}

/// `last_steps` follow the client's response to the watch event.
fn build_scenario(command: &[&str], connection: Connection, last_steps: &[Value]) -> Scenario {
    // No proxy from the environment may take the client's requests off loopback.
    let mut process =
        json!({"command": command, "env": {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}});
    let mut start = json!({"start": "client"});
    if connection == Connection::InCluster {
        process["replaces"] = json!("default/deployment/client");
        let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/clients/deployment.yaml");
        start = json!({"apply": {"files": [manifest], "within": "90s"}});
    }
    let delay = json!({"disturb": {"target": "client", "delayWatch": "configmaps", "lag": format!("{LAG_SECONDS}s")}});
    let watch_steps = (connection == Connection::DelayedByProxy)
        .then_some(delay)
        .into_iter()
        .chain([apply_input("second"), wait_for_output("watched-second")])
        .chain(last_steps.iter().cloned());
    let scenario = json!({
        "version": 1,
        "name": "clients",
        "nodes": {"workers": {"count": 1}},
        "processes": {"client": process},
        "phases": [
            {"name": "list", "steps": [apply_input("first"), start, wait_for_output("listed-first")]},
            {"name": "watch", "steps": Vec::from_iter(watch_steps)},
        ],
        "expect": [{"that": "errorLogs.count == 0", "component": "client"}],
    });
    Scenario::from_yaml(scenario.to_string()).unwrap()
}

async fn assert_client_works(directory: PathBuf, command: &[&str], last_steps: &[Value]) {
    for connection in [Connection::Kubeconfig, Connection::InCluster, Connection::DelayedByProxy] {
        let scenario = build_scenario(command, connection, last_steps).relative_to(&directory);
        let options = options().backend(Backend::Local).side_by_side();
        let run = kubegale::run(&scenario, &options).await.unwrap();
        let watch_seconds = run.report().phases.last().unwrap().seconds;
        println!("{command:?}, {connection:?}: the phase `watch` took {watch_seconds:.2} s");
        run.assert_passed();
        if connection == Connection::DelayedByProxy {
            assert_check(&run, "show configmaps", Verdict::Pass, "it took effect");
            assert!(watch_seconds >= LAG_SECONDS);
        }
    }
}

#[tokio::test]
#[parallel]
#[ignore = "it installs the client with pip, and boots three clusters"]
async fn the_official_python_client_lists_watches_and_writes() {
    let directory = install_client("python", "python", INSTALL_PYTHON);
    assert_client_works(directory, &["venv/bin/python", "official_client.py"], &[]).await;
}

#[tokio::test]
#[parallel]
#[ignore = "it installs kopf with pip, and boots three clusters"]
async fn kopf_lists_watches_and_writes() {
    let directory = install_client("kopf", "python", INSTALL_PYTHON);
    let command =
        ["venv/bin/kopf", "run", "--standalone", "--namespace=default", "kopf_operator.py"];
    let until = ".metadata.annotations.source=watched";
    let patched =
        json!({"wait": {"kind": "ConfigMap", "name": "second", "until": until, "within": "30s"}});
    assert_client_works(directory, &command, &[patched]).await;
}

#[tokio::test]
#[parallel]
#[ignore = "it builds the client with Maven, and boots three clusters"]
async fn fabric8_lists_watches_and_writes() {
    let script = "mvn --batch-mode --quiet compile dependency:copy-dependencies";
    let command = ["java", "-cp", "target/classes:target/dependency/*", "Client"];
    assert_client_works(install_client("fabric8", "fabric8", script), &command, &[]).await;
}

#[tokio::test]
#[parallel]
#[ignore = "it installs the client with npm, and boots three clusters"]
async fn the_node_client_lists_watches_and_writes() {
    let directory = install_client("node", "node", "npm ci --omit=dev --ignore-scripts");
    assert_client_works(directory, &["node", "client.js"], &[]).await;
}
