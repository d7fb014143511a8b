//! `explore` and `sweep` each find the defect that no single run shows, and nothing in the sound operator.

use kubegale::{
    Explore, Options, Search, Sweep,
    report::{Outcome, Verdict},
    scenario::{Disturb, EndState, Extension, Insertion, Scenario},
};

fn scenario(bug: &str, greetings: u64) -> Scenario {
    let params = [
        ("bug", bug),
        ("greetings", &greetings.to_string()),
        ("program", env!("CARGO_BIN_EXE_example-operator")),
    ];
    let scenario = Scenario::from_yaml_with(include_str!("../search.yaml"), params).unwrap();
    scenario.read_from("search.yaml").relative_to(env!("CARGO_MANIFEST_DIR"))
}

fn options() -> Options {
    Options::new().out(concat!(env!("CARGO_TARGET_TMPDIR"), "/runs")).side_by_side()
}

async fn explore(bug: &str) -> Search {
    kubegale::explore(&scenario(bug, 1), &Explore::new("operator"), &options()).await.unwrap()
}

async fn sweep(bug: &str) -> Search {
    kubegale::sweep(
        &Sweep::over("greetings", [20, 40, 80].map(|it| (it, scenario(bug, it)))),
        &options(),
    )
    .await
    .unwrap()
}

#[tokio::test]
async fn a_disturbance_that_hits_is_survived_and_one_that_hits_nothing_cannot_pass() {
    let crash =
        |write: &str| Insertion::new("create", 0, Disturb::new("operator").crash_after(write));
    let end = EndState::new().at_rest("operator").fact(
        "configmap/hello",
        ".data.text",
        "Hello, guest 0!",
    );
    let scenario = scenario("none", 1)
        .insert(crash("PATCH configmaps"))
        .insert(crash("DELETE secrets"))
        .end_state(end);
    let run = kubegale::run(&scenario, &options()).await.unwrap();
    let others =
        Vec::from_iter(run.report().checks.iter().filter(|it| it.verdict != Verdict::Pass));
    assert!(
        matches!(others[..], [it] if it.name.contains("DELETE secrets") && it.verdict == Verdict::Inconclusive),
        "{others:#?}"
    );
    assert!(run.report().checks.iter().any(|it| it.message == "2 starts"));
}

#[tokio::test]
#[ignore = "it is slow; ci/thorough runs it"]
async fn explore_finds_the_status_that_comes_too_early_and_its_file_passes_once_that_is_mended() {
    let search = explore("ready-first").await;
    let [bug] = &search.report().findings[..] else { panic!("{:#?}", search.report().checks) };
    assert_eq!(
        bug.message,
        "kill operator after PATCH greetings/hello/status: configmap/hello is missing"
    );
    let file = std::fs::read(search.dir().join(bug.file.as_ref().unwrap())).unwrap();
    let mended = Extension::from_yaml(file).unwrap().unwrap().apply_to(scenario("none", 1));
    kubegale::run(&mended, &options()).await.unwrap().assert_passed();
}

#[tokio::test]
#[ignore = "it is slow; ci/thorough runs it"]
async fn explore_finds_nothing_in_the_sound_operator() {
    let search = explore("none").await;
    search.assert_passed();
    assert!(search.report().plans.iter().filter(|it| it.outcome == Outcome::Clean).count() >= 6);
}

#[tokio::test]
#[ignore = "it is slow; ci/thorough runs it"]
async fn sweep_finds_the_list_in_each_reconcile() {
    let search = sweep("list-all").await;
    let failed = search.report().checks.iter().filter(|it| it.verdict == Verdict::Fail);
    assert_eq!(
        Vec::from_iter(failed.map(|it| &it.name)),
        ["listBytes for operator grows no faster than linearly"]
    );
}

#[tokio::test]
#[ignore = "it is slow; ci/thorough runs it"]
async fn sweep_finds_nothing_in_the_sound_operator() {
    sweep("none").await.assert_passed();
}
