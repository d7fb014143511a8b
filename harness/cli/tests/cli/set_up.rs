//! `init`, `schema`, `completions` and `clean`.

use std::fs;

use crate::Desk;

#[test]
fn init_writes_a_valid_scenario_and_never_over_a_file() {
    let desk = Desk::with("precious");
    desk.expect(0, "init");
    desk.expect(0, "validate scenario.yaml");
    assert!(desk.expect(2, "init s.yaml").stderr.contains("File exists"));
    assert_eq!(fs::read_to_string(desk.path("s.yaml")).unwrap(), "precious");
}

#[test]
fn the_committed_schema_is_current() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../manifests/scenario.schema.json");
    let is_current = fs::read_to_string(file).unwrap() == Desk::with("").expect(0, "schema").stdout;
    assert!(is_current, "run `kubegale schema > manifests/scenario.schema.json`");
}

#[test]
fn completions_know_the_flags() {
    assert!(Desk::with("").expect(0, "completions bash").stdout.contains("--write-kubeconfig"));
}

#[test]
fn clean_removes_only_the_folders_of_dead_runs() {
    let desk = Desk::with("");
    let owner = |name: &str| {
        fs::create_dir(desk.path(name)).unwrap();
        fs::File::create(desk.path(name).join("kubegale-owner.lock")).unwrap()
    };
    let (_dead, alive) = (owner("kubegale-dead"), owner("kubegale-alive"));
    alive.lock().unwrap();
    fs::create_dir(desk.path("kubegale-runs")).unwrap();
    assert!(desk.command("clean").env("TMPDIR", desk.path("")).output().unwrap().status.success());
    let left =
        ["kubegale-dead", "kubegale-alive", "kubegale-runs"].map(|name| desk.path(name).exists());
    assert_eq!(left, [false, true, true]);
}

#[test]
fn a_built_in_scenario_is_shown_as_a_file_that_takes_parameters() {
    let desk = Desk::with("");
    fs::write(desk.path("s.yaml"), desk.expect(0, "show load").stdout).unwrap();
    desk.expect(0, "validate s.yaml --set nodes=250");
    assert!(
        desk.expect(2, "validate s.yaml --set node=250").stderr.contains("did you mean `nodes`?")
    );
    assert!(desk.expect(2, "run load --set nodes").stderr.contains("NAME=VALUE"));
    assert!(desk.expect(2, "show laod").stderr.contains("did you mean `load`?"));
}
