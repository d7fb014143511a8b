//! Branches and loops.

use super::*;

fn with_steps(steps: &str) -> Result<Scenario, String> {
    let head = "version: 1\nname: t\nnodes: {n: {count: 3}}\nworkloads: {web: {}, db: {}}\nprocesses: {a: {command: [a]}}";
    Scenario::from_yaml(format!(
        "{head}\nexpect: [errorLogs.count == 0]\nphases: [{{name: p, steps: [\n  {steps}]}}]"
    ))
    .map_err(|it| it.to_string())
}

const SCALE: &str = "scale: {workload: web, to: 2}";

#[test]
fn what_cannot_run_is_refused_on_its_line() {
    for (steps, message) in [
        (format!("parallel: [{SCALE}, [sleep: 1s, {SCALE}]]"), "sets the replicas of web too"),
        (
            format!(
                "background: [{SCALE}], sleep: 1s, parallel: [hpa: {{workload: web, max: 3, cpu: 1m}}]"
            ),
            "sets the replicas of web too",
        ),
        (
            format!(
                "parallel: [{SCALE}, patch: {{kind: deploy, namespace: kubegale, name: web, with: {{spec: {{replicas: 1}}}}}}]"
            ),
            "sets the replicas of web too",
        ),
        (
            format!("repeat: {{times: 2, steps: [background: [{SCALE}], sleep: 1s]}}"),
            "in round 1: a parallel branch sets the replicas",
        ),
        ("parallel: [restart: a, restart: a]".into(), "acts on a too"),
        (format!("parallel: [restart: kube-apiserver, {SCALE}]"), "`retryRefusals: true`"),
        (format!("parallel: [{SCALE}, restart: etcd]"), "`retryRefusals: true`"),
        ("repeat: {for: 1m, steps: [kill: a]}".into(), "in round 1: `a` is not running here"),
        (
            "repeat: {times: 4, steps: [drain: {names: ['n-${{ round }}']}]}".into(),
            "in round 3: no such node `n-3`",
        ),
        (
            "repeat: {times: 3, steps: [sleep: '${{ 1 // (2 - round) }}s']}".into(),
            "in round 2: in `1 // (2 - round)`",
        ),
        ("repeat: {steps: [sleep: 1s]}".into(), "this would never end"),
        ("repeat: {times: 2}".into(), "the key `steps` is missing"),
        ("repeat: {times: 2, steps: []}".into(), "needs at least one step"),
        (
            "repeat: {times: 4000000000, steps: [sleep: '${{ round }}s']}".into(),
            "limit of 100000 steps",
        ),
        (
            "repeat: {times: 1000, steps: [repeat: {times: 1000, steps: [sleep: 1s]}]}".into(),
            "limit of 100000 steps",
        ),
        ("sleep: 1s, background: [sleep: 1s]".into(), "no step follows"),
        ("parallel: [sleep: 1s, []]".into(), "a branch needs at least one step"),
        ("parallel: [slep: 1s]".into(), "unknown key `slep`"),
        (
            "apply: {objects: [{a: '${{ sise }}'}], values: {size: 1}}".into(),
            "did you mean `size`?",
        ),
        ("apply: {objects: [{}], expectRefusal: '*'}".into(), "quote a part of the refusal"),
        ("churn: {workload: web, kind: Pod, share: 10%}".into(), "either `workload` or `kind`"),
        ("churn: {workload: web, share: 10%, arrivals: poisson}".into(), "needs a `rate`"),
        ("run: {command: []}".into(), "list the program"),
    ] {
        let found = with_steps(&steps).unwrap_err();
        assert!(found.starts_with("line 8,") && found.contains(message), "{steps}: {found}");
    }
}

#[test]
fn steps_that_share_nothing_or_follow_each_other_are_no_conflict() {
    for steps in [
        format!("{SCALE}, parallel: [[{SCALE}, {SCALE}], scale: {{workload: db, to: 2}}], {SCALE}"),
        format!("background: [repeat: {{steps: [churn: {{workload: web, share: 1%}}]}}], {SCALE}"),
        "parallel: [restart: kube-apiserver, scale: {workload: web, to: 2, retryRefusals: true}, wait: {workload: db, ready: 1}]".into(),
        "repeat: {times: 0, steps: [start: a]}".into(),
    ] {
        assert_eq!(with_steps(&steps).map(drop), Ok(()), "{steps}");
    }
}

#[test]
fn rust_builds_the_same_branches_and_loops_and_a_history_keeps_them() {
    let second = std::time::Duration::from_secs(1);
    let written =
        "background: [repeat: {for: 1s, steps: [sleep: 1s]}], parallel: [[run: {command: [a]}],
        repeat: {times: 3, steps: [drain: {names: ['n-${{ round }}']}]}]";
    let read = with_steps(written).unwrap();
    let drains = Repeat::times(3, |round| [Drain::new(Nodes::all().names([format!("n-{round}")]))]);
    let built = [
        Step::background([Repeat::lasting(second, move |_| [Step::Sleep(second)])]),
        Step::parallel([[Step::from(Command::new("a"))], [drains.into()]]),
    ];
    assert_eq!(read.phases[0].steps[1], built[1]);
    let saved = serde_json::to_string(&built).unwrap();
    assert_eq!(serde_json::to_string(&read.phases[0].steps).unwrap(), saved);
    assert_eq!(
        serde_json::to_string(&serde_json::from_str::<Vec<Step>>(&saved).unwrap()).unwrap(),
        saved
    );
}

#[test]
fn an_inserted_restart_is_checked_in_its_place() {
    let after = |steps: usize| {
        let restart = Disturb::new("a").restart_on_old("pods").before("DELETE pods");
        let scenario = with_steps("start: a, stop: a").unwrap();
        scenario.insert(Insertion::new("p", steps, restart)).validate().is_ok()
    };
    assert_eq!([0, 1, 2].map(after), [false, true, false]);
}
