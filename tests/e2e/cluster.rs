//! A cluster's life, and what users do with one.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use kubegale::{
    ErrorKind, Options,
    report::Verdict,
    scenario::{Load, NodeGroup, Scenario, Step, Workload},
    units::Quantity,
};
use serial_test::parallel;

use crate::options;

#[tokio::test]
#[parallel]
async fn kubectl_top_shows_the_load_shared_among_the_pods() {
    let scenario = Scenario::new("top")
        .nodes("workers", NodeGroup::new(1))
        .workload("web", Workload::new(3))
        .phase("load", [Load::new("web").cpu(Quantity::millicores(900))])
        .expect("errorLogs.count == 0".parse().unwrap());
    let run = kubegale::run(&scenario, &options().side_by_side().keep(true)).await.unwrap();
    run.assert_passed();
    let cluster = run.cluster().unwrap();
    let (kubectl, home) = (cluster.kubectl().await.unwrap(), tempfile::tempdir().unwrap());
    let cpu_of = |what: &[&str]| -> Vec<String> {
        let mut top = Command::new(&kubectl);
        top.env("KUBECONFIG", cluster.kubeconfig()).env("HOME", home.path());
        let output = top.arg("top").args(what).arg("--no-headers").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let table = String::from_utf8(output.stdout).unwrap();
        table.lines().map(|row| row.split_whitespace().nth(1).unwrap().to_owned()).collect()
    };
    assert_eq!(cpu_of(&["pods", "--namespace=kubegale"]), ["300m"; 3]);
    assert_eq!(cpu_of(&["node", "workers-0"]), ["900m"]);
}

#[tokio::test]
#[parallel]
async fn a_component_that_dies_is_reported_with_its_status_and_last_words() {
    let dir = tempfile::tempdir().unwrap();
    let scheduler = dir.path().join("kube-scheduler");
    let script = "#!/bin/sh\n[ \"$1\" = --version ] && exec echo v9.9.9\necho last words; exit 7\n";
    fs::write(&scheduler, script).unwrap();
    fs::set_permissions(&scheduler, fs::Permissions::from_mode(0o755)).unwrap();
    let scenario = Scenario::new("death")
        .phase("wait", [Step::Sleep(std::time::Duration::from_secs(600))])
        .expect("errorLogs.count == 0".parse().unwrap());
    let options = Options::new().side_by_side().bin_dir(dir.path()).out(dir.path());
    let error = kubegale::run(&scenario, &options).await.unwrap_err();
    let message = error.to_string();
    assert_eq!(error.kind(), ErrorKind::Environment);
    assert!(message.starts_with("kube-scheduler died (exit status: 7)"), "{message}");
    assert!(message.ends_with("| last words"), "{message}");
    assert_eq!(error.partial_run().unwrap().report().verdict, Verdict::Inconclusive);
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_scenario_can_ask_for_the_large_profile() {
    let run = crate::run_beside_others(
        "
profile: large
workloads: {web: {replicas: 6}}
phases: [{name: look, steps: [wait: {kind: Lease, namespace: kube-node-lease, name: workers-0, until: .spec.leaseDurationSeconds == 240, within: 20s}]}]
expect: [podStartup.count == 6, errorLogs.count == 0]",
    )
    .await;
    run.assert_passed();
    let setup = &run.report().setup;
    assert!(
        setup.profile == kubegale::Profile::Large
            && setup.details.contains_key("scheduler scoring"),
        "{setup:?}"
    );
}
