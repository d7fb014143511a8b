//! kubegale as a step of GitHub Actions.

use std::{fs, process::Command};

use serial_test::parallel;

use crate::{Desk, Ended, canned::Canned, releases::serve};

#[test]
fn the_only_workflow_commands_are_our_annotations() {
    let desk = Desk::with("");
    Canned::HOSTILE.save(&desk, "run");
    fs::write(desk.path("summary"), "earlier\n").unwrap();
    let mut command = desk.command("check run");
    let ended = Ended::from(
        command
            .env("GITHUB_ACTIONS", "true")
            .env("GITHUB_STEP_SUMMARY", "summary")
            .output()
            .unwrap(),
    );
    let all = ended.stdout + &ended.stderr;
    let commands = all.lines().filter(|line| line.trim_start().starts_with("::"));
    let heads = Vec::from_iter(commands.map(|line| line[2..].split_once("::").unwrap().0));
    let titles = [
        "podStartup.p99 < 5s",
        "errorLogs.count == 0",
        "podDeletion.max < 1s",
        "%3A%3Aerror%3A%3Aname",
    ];
    assert_eq!(heads[..4], titles.map(|it| format!("error title=canned%3A {it}")));
    assert_eq!(heads[4..], ["notice title=canned%3A diagnosis"]);
    assert!(!all.contains("##[") && ended.stderr.contains("h 100%25"), "{all}");
    let summary = fs::read_to_string(desk.path("run/summary.md")).unwrap();
    assert_eq!(fs::read_to_string(desk.path("summary")).unwrap(), format!("earlier\n{summary}\n"));
}

#[test]
#[parallel]
fn the_actions_script_takes_its_inputs_as_text() {
    let desk = Desk::side_by_side("");
    let file = "$(touch ran) *.yaml";
    fs::write(desk.path(file), "{version: 1, name: s, nodes: {n: {count: 1}}, workloads: {web: {}}, expect: [podStartup.max < 30s]}").unwrap();
    Canned { pods: 1, start_ms: 400, is_hostile: false }.save(&desk, "baseline");
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../ci/action"));
    script
        .current_dir(desk.path(""))
        .env_remove("GITHUB_ACTIONS")
        .env("KUBEGALE", env!("CARGO_BIN_EXE_kubegale"));
    script.envs([
        ("SCENARIOS", &*format!("{file}\r\n\n")),
        ("ARGS", "--seed 7"),
        ("OUT", "kubegale-runs"),
        ("BASELINE", "baseline"),
    ]);
    script.envs([
        ("GATES", "podStartup.max\n"),
        ("GITHUB_OUTPUT", "outputs"),
        ("GITHUB_STEP_SUMMARY", "summary"),
    ]);
    let ended = Ended::from(script.output().unwrap());
    let read = |name| fs::read_to_string(desk.path(name)).unwrap();
    assert_eq!(
        (ended.status, read("outputs").as_str()),
        (Some(4), "verdict=inconclusive\n"),
        "{ended:?}"
    );
    assert!(
        read("summary").starts_with("## s: ✓ pass") && read("summary").contains("too few runs"),
        "{ended:?}"
    );
    assert!(desk.report().setup.seed == 7 && !desk.path("ran").exists());
}

/// Names an archive for this machine as `ci/package` does.
const PACKAGE: &str = r#"
archive=kubegale-$(rustc --print host-tuple).tar.gz
echo genuine >kubegale
mkdir v1 v2
tar -czf "v1/$archive" kubegale
(cd v1 && shasum -a 256 "$archive" >"$archive.sha256")
echo tampered >kubegale
tar -czf "v2/$archive" kubegale
cp v1/*.sha256 v2
"#;

#[test]
fn the_action_takes_a_released_program_only_if_it_matches_its_checksum() {
    let desk = Desk::with("");
    let packed = Command::new("sh").args(["-ec", PACKAGE]).current_dir(desk.path("")).status();
    assert!(packed.unwrap().success());
    let address = serve(desk.path(""));
    let download = |release: &str| {
        let dir = desk.path(format!("from {release}"));
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../ci/download"));
        script.arg(format!("{address}/{release}")).arg(&dir).env("no_proxy", "127.0.0.1");
        (script.output().unwrap().status.code(), fs::read_to_string(dir.join("kubegale")).ok())
    };
    assert_eq!(download("v1"), (Some(0), Some("genuine\n".to_owned())));
    assert_eq!(download("v2"), (Some(2), None));
    assert_eq!(download("unreleased"), (Some(1), None));
}
