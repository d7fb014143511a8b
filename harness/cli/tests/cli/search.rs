//! `explore`, `sweep`, and the files that extend a scenario.

use std::{fs, process::Command};

use kubegale::report::{SearchReport, Verdict};
use serial_test::parallel;

use crate::{Desk, Ended};

const SIZED: &str = "{version: 1, name: sized, params: {pods: 1}, nodes: {n: {count: 1}}, \
    phases: [{name: up, steps: [scale: {workload: web, to: '${{ pods }}'}]}], workloads: {web: {replicas: 0}}, \
    expect: [podStartup.count == 1]}";

fn search_report(desk: &Desk) -> SearchReport {
    serde_json::from_slice(&fs::read(desk.run_dir().join("report.json")).unwrap()).unwrap()
}

#[test]
fn a_search_that_cannot_be_made_is_refused_before_any_boot() {
    let desk = Desk::with(SIZED);
    for (arguments, cause) in [
        ("explore s.yaml --target kube-schedular", "did you mean `kube-scheduler`"),
        ("sweep s.yaml --over pod=1,2,4", "did you mean `pods`"),
        ("sweep s.yaml --over pods=1,2,2", "three or more different values of pods"),
        ("sweep s.yaml --over pods=1,2,x", "whole numbers"),
        ("sweep s.yaml --over pods=1,2,4 --set pods=3", "both --over and --set"),
        ("sweep s.yaml --over pods=1,2,4 --repeat 1", "2 or more"),
        ("sweep s.yaml --over pods=1,2,4 --gate cpuTime=flat", "expected MEASURE=constant"),
    ] {
        let ended = desk.expect(2, arguments);
        assert!(ended.stderr.contains(cause), "{arguments}: {ended:?}");
    }
    assert!(!desk.path("kubegale-runs").exists());
}

#[test]
fn a_mistake_in_an_extension_is_named() {
    let desk = Desk::with(SIZED);
    let insert = |phase| {
        format!(
            "extends: s.yaml\ninsert: [{{phase: {phase}, after: 0, disturb: {{target: kube-scheduler, refuse: POST pods}}}}]"
        )
    };
    let validate = |status, keys: &str| {
        fs::write(desk.path("more.yaml"), format!("version: 1\n{keys}")).unwrap();
        desk.expect(status, "validate more.yaml")
    };
    validate(0, &insert("up"));
    for (keys, cause) in [
        (&*insert("upp"), "did you mean `up`"),
        ("extends: gone.yaml", "gone.yaml"),
        ("extends: s.yaml\nslak: 3s", "more.yaml:3"),
        ("extends: s.yaml\nset: {pod: 3}", "did you mean `pods`"),
        ("extends: s.yaml\nset: {pods: x}", "extended by more.yaml"),
    ] {
        let ended = validate(2, keys);
        assert!(ended.stderr.contains(cause), "{keys}: {ended:?}");
    }
}

#[test]
#[parallel]
fn the_action_explores_no_scenario_that_fails_undisturbed() {
    let desk = Desk::side_by_side(SIZED);
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../ci/action"));
    script.current_dir(desk.path("")).env_remove("GITHUB_ACTIONS").env("TMPDIR", desk.path(""));
    script.envs([
        ("KUBEGALE", env!("CARGO_BIN_EXE_kubegale")),
        ("COMMAND", "explore"),
        ("SCENARIOS", "s.yaml"),
        ("ARGS", "--target kube-scheduler --set pods=2"),
        ("OUT", "kubegale-runs"),
        ("GITHUB_OUTPUT", "outputs"),
        ("GITHUB_STEP_SUMMARY", "summary"),
    ]);
    let ended = Ended::from(script.output().unwrap());
    assert_eq!((ended.status, search_report(&desk).verdict), (Some(4), Verdict::Inconclusive));
    let files = ["junit.xml", "summary.md", "report.html"].map(|it| desk.run_dir().join(it));
    for file in files.into_iter().chain([desk.path("summary")]) {
        let text = fs::read_to_string(&file).unwrap();
        assert!(text.contains("must first pass undisturbed"), "{file:?}: {text}");
    }
}
