//! The operator's scale test, and the proof that it catches each of the operator's bugs.

use std::time::Duration;

use kubegale::{
    Options, Run,
    report::Verdict,
    scenario::{Apply, Expectation, Process, Scenario, Step},
    units::Rate,
};

async fn scale_test(bug: &str, count: u32) -> Result<Run, Box<dyn std::error::Error>> {
    let operator = Process::new(env!("CARGO_BIN_EXE_example-operator")).env("BUG", bug);
    // Two slow cores carry about 65 a second. Below that, the latency measures no queue.
    let greetings = Apply::file("greeting.yaml").copies(count).rate(Rate::per_second(50));
    let scenario = Scenario::new("greetings")
        .process("operator", operator)
        .phase("install", [Apply::file("crd.yaml").into(), Step::Start("operator".into())])
        .phase("create", [greetings.until("Ready".parse()?)])
        .phase("idle", [Step::Sleep(Duration::from_secs(3))])
        .expect("apiCalls.writesPerObject <= 1".parse()?)
        .expect("apiCalls.count == 0".parse::<Expectation>()?.during("idle"))
        .expect("process.peakMemory < 200Mi".parse()?)
        .expect("errorLogs.count == 0".parse()?);
    let options = Options::from_env()?.out(concat!(env!("CARGO_TARGET_TMPDIR"), "/runs"));
    if !bug.is_empty() {
        // Each bug shows however busy the machine is, so these runs share it and judge no time.
        return Ok(kubegale::run(&scenario, &options.side_by_side()).await?);
    }
    let quick = "objectLatency.p99 < 5s".parse::<Expectation>()?.during("create");
    Ok(kubegale::run(&scenario.expect(quick), &options).await?)
}

#[tokio::test]
async fn a_thousand_greetings() {
    scale_test("", 1000).await.unwrap().assert_passed();
}

/// `failing` names every check that must fail, and `quote` is among the grounds of the last.
async fn fails(bug: &str, failing: &[&str], quote: &str) {
    let run = scale_test(bug, 100).await.unwrap();
    let failed =
        Vec::from_iter(run.report().checks.iter().filter(|it| it.verdict == Verdict::Fail));
    assert_eq!(Vec::from_iter(failed.iter().map(|check| &check.name)), failing, "{failed:#?}");
    assert!(format!("{:?}", failed.last()).contains(quote), "{failed:#?}");
}

#[tokio::test]
async fn a_hot_loop_breaks_the_budget_and_the_silence() {
    let failing = ["apiCalls.writesPerObject <= 1", "apiCalls.count == 0 during idle"];
    fails("hot-loop", &failing, "PATCH greetings/status").await;
}

#[tokio::test]
async fn an_error_line_is_quoted() {
    fails("errors", &["errorLogs.count == 0"], "guest's title").await;
}

#[tokio::test]
async fn a_crash_is_quoted() {
    fails("crash", &["errorLogs.count == 0", "operator keeps running"], "cannot greet hello-13")
        .await;
}
