//! Searches over made-up runs.

use serde_json::json;

use super::{fit::fit, *};
use crate::{
    base::Unit,
    history::{Period, Traffic, census::Masks},
    report::detail::{Better, Measure},
    scenario::{Extension, Scenario, Write},
    tests::Run,
};

const CLAIM: &str = "persistentvolumeclaim/data";

fn scenario() -> Scenario {
    let text = "version: 1\nname: t\nprocesses: {op: {command: [op]}}\nphases: [{name: p, steps: [sleep: 1s]}]\nexpect: [errorLogs.count == 0]";
    Scenario::from_yaml(text).unwrap()
}

fn passing() -> Trial {
    let (mut report, detail) = Run::expecting("podStartup.count == 0").examine();
    (report.verdict, report.checks) = (Verdict::Pass, Vec::new());
    Trial { folder: "run".into(), report, detail }
}

fn trial(size: &str, noise: usize) -> Trial {
    let mut trial = passing();
    let write = |verb: &str, name: &str| Write {
        verb: verb.into(),
        resource: "statefulsets".into(),
        name: name.into(),
        ..Write::default()
    };
    let writes = vec![
        write("POST", "db-0"),
        write("POST", "db-1"),
        write("DELETE", "db-0"),
        write("PUT", &"x".repeat(noise + 1)),
    ];
    trial.detail.traffic =
        vec![("op".into(), Period::Phase(0), Traffic { writes, ..Traffic::default() })];
    let claim = json!({"spec": {"size": size, "port": noise}});
    trial.detail.census =
        [(CLAIM.to_owned(), Masks::default().facts(&[claim], 1, false, None))].into();
    trial
}

/// `size` gives the claim's size from the number of the run and its scenario.
fn explore(size: impl Fn(usize, &Scenario) -> &'static str) -> SearchReport {
    let mut search = Exploration::new(&scenario(), "op");
    for number in 0.. {
        let Some(next) = search.next() else { break };
        next.scenario.validate().unwrap();
        search.record(trial(size(number, &next.scenario), number), 1.0);
    }
    search.report(search.findings())
}

fn crashes_after_the_delete(scenario: &Scenario) -> bool {
    scenario.disturbances().any(|it| it.crash_after.as_deref() == Some("DELETE statefulsets/db-0"))
}

#[test]
fn a_sound_target_passes_and_only_the_first_of_its_copies_and_the_writes_that_recur_are_planned() {
    let report = explore(|_, _| "15Gi");
    assert_eq!((report.verdict, report.plans.len()), (Verdict::Pass, 6));
    assert_eq!(report.plans[0].plan.disturb.to_string(), "kill op after DELETE statefulsets/db-0");
}

#[test]
fn a_difference_that_repeats_is_a_finding_whose_file_asks_for_it_alone() {
    let report = explore(|_, it| if crashes_after_the_delete(it) { "10Gi" } else { "15Gi" });
    let [bug] = &report.findings[..] else { panic!("{report:#?}") };
    assert_eq!(
        bug.message,
        format!("kill op after DELETE statefulsets/db-0: {CLAIM} has .spec.size 10Gi, not 15Gi")
    );
    let file = Extension::from_yaml(bug.extension.to_yaml().unwrap()).unwrap().unwrap();
    assert_eq!(
        json!(file.apply_to(scenario()).end_state.unwrap().objects),
        json!({CLAIM: {".spec.size": "15Gi"}})
    );
    assert_eq!(report.verdict, Verdict::Fail);
}

#[test]
fn what_comes_only_after_a_pause_is_awaited_and_not_taken_for_noise() {
    let explore = |is_buggy: bool| {
        explore(|_, it| {
            let waits = it.phases.len() > 1
                || it.end_state.iter().any(|end| end.objects.contains_key(CLAIM));
            if waits && !(is_buggy && crashes_after_the_delete(it)) { "15Gi" } else { "10Gi" }
        })
    };
    assert_eq!(explore(true).findings.len(), 1);
    assert!(explore(false).plans.iter().all(|it| it.outcome == Outcome::Clean));
}

#[test]
fn what_only_the_long_runs_agree_on_is_given_up() {
    let report = explore(|run, _| if run < 2 { "15Gi" } else { "10Gi" });
    assert_eq!(report.verdict, Verdict::Pass);
    assert!(matches!(&report.notes[..], [it] if it.contains("`.spec.size`")), "{:?}", report.notes);
}

#[test]
fn what_does_not_repeat_or_needs_no_disturbance_is_only_noted() {
    for report in [
        explore(|run, _| if run == 3 { "10Gi" } else { "15Gi" }),
        explore(|run, _| if run >= 3 { "10Gi" } else { "15Gi" }),
    ] {
        assert_eq!(
            (report.verdict, report.plans[0].outcome, report.notes.len()),
            (Verdict::Pass, Outcome::Dismissed, 1)
        );
    }
}

#[test]
fn a_search_that_tried_too_little_cannot_pass() {
    let after = |runs: usize, edit: fn(usize, &mut Trial)| {
        let mut search = Exploration::new(&scenario(), "op");
        for number in 0..runs {
            let mut trial = trial("1Gi", number);
            edit(number, &mut trial);
            if search.next().is_some() {
                search.record(trial, 1.0);
            }
        }
        let report = search.report(Vec::new());
        assert_eq!(report.verdict, Verdict::Inconclusive);
        report.checks[0].message.clone()
    };
    assert!(after(1, |_, _| {}).contains("during the undisturbed runs"));
    assert!(after(5, |_, _| {}).starts_with("2 of 6 plans"));
    assert!(after(99, |_, it| it.detail.traffic.clear()).contains("there is none"));
    assert!(after(99, |_, it| it.report.verdict = Verdict::Fail).contains("must first pass"));
    assert!(
        after(99, |run, it| it.report.verdict =
            if run < 3 { Verdict::Pass } else { Verdict::Inconclusive })
        .contains("6 could not be decided")
    );
}

fn exponent(cost: impl Fn(f64) -> f64, noise: f64, random: &mut fastrand::Rng) -> Exponent {
    let sizes = [50.0, 100.0, 200.0];
    let values =
        sizes.map(|size| [0; 3].map(|_| cost(size) * (1.0 + noise * (random.f64() * 2.0 - 1.0))));
    fit(&Vec::from_iter(sizes.into_iter().zip(values.iter().map(|it| &it[..]))), 1.0).exponent
}

#[test]
fn fixed_costs_neither_hide_a_square_nor_make_one() {
    let mut random = fastrand::Rng::with_seed(1);
    assert!(exponent(|n| 20_000.0 + n * n, 0.01, &mut random).low > 1.5);
    assert!(exponent(|_| 500.0, 0.1, &mut random).high < 0.5);
    for noise in [0.0, 0.05, 0.3] {
        let flagged = (0..200)
            .filter(|_| exponent(|n| 300.0 + 7.0 * n, noise, &mut random).low > 1.25)
            .count();
        assert!(flagged <= 2, "{flagged} with a noise of {noise}");
    }
}

#[test]
fn a_rise_that_noise_leaves_unclear_rules_out_no_exponent() {
    let sizes: [(f64, &[f64]); 3] =
        [(10.0, &[250.0, 330.0]), (20.0, &[400.0, 550.0]), (40.0, &[700.0, 1080.0])];
    let Exponent { low, best, high } = fit(&sizes, 1.0).exponent;
    assert!(low == 0.0 && best > 1.0 && high == 4.0, "{low} {best} {high}");
}

fn sweep(cost: impl Fn(f64, f64) -> f64, gates: &[&str]) -> Verdict {
    let runs = Vec::from_iter([0.0, 1.0, 2.0].into_iter().flat_map(|round| {
        [50, 100, 200].map(|size| {
            let (mut trial, value) = (passing(), cost(size as f64, round));
            let name = "apiCalls for op".to_owned();
            trial.detail.measures = vec![Measure {
                name,
                value,
                bounds: [value; 2],
                unit: Unit::Number,
                better: Better::Less,
                is_chief: true,
            }];
            (size, trial)
        })
    }));
    let gates = Vec::from_iter(gates.iter().map(|it| it.parse().unwrap()));
    sweep_report(&scenario(), "n", &runs, &gates, true).verdict
}

#[test]
fn a_gate_is_judged_by_the_whole_interval() {
    assert_eq!(sweep(|n, _| n * n, &[]), Verdict::Fail);
    assert_eq!(sweep(|n, _| n * n, &["apiCalls for *=quadratic"]), Verdict::Pass);
    assert_eq!(sweep(|n, _| 9.0 * n, &[]), Verdict::Pass);
    assert_eq!(sweep(|n, _| 9.0 * n, &["apiCalls for op=constant"]), Verdict::Fail);
    assert_eq!(
        sweep(|n, round| 9.0 * n * (1.0 + round), &["apiCalls for op<1.1"]),
        Verdict::Inconclusive
    );
    assert_eq!(sweep(|n, _| n, &["other=linear"]), Verdict::Inconclusive);
    assert!(
        ["a", "a=cubic", "=linear", "a<=1", "a<NaN"].iter().all(|it| it.parse::<Gate>().is_err())
    );
}

/// Explores a target that `replaces` a Deployment. `edit` receives each run, and whether its plan
/// kills the target.
fn explore_replaced_target(edit: impl Fn(&mut Trial, bool)) -> SearchReport {
    let text = "{version: 1, name: t, nodes: {n: {count: 1}}, phases: [{name: p, steps: [sleep: 1s]}], \
        processes: {op: {command: [op], replaces: shop/deployment/op}}, expect: [errorLogs.count == 0]}";
    let mut search = Exploration::new(&Scenario::from_yaml(text).unwrap(), "op");
    while let Some(next) = search.next() {
        let mut trial = trial("1Gi", 0);
        edit(&mut trial, next.scenario.disturbances().any(|disturb| disturb.crash_after.is_some()));
        search.record(trial, 1.0);
    }
    search.report(search.findings())
}

fn insert_pod(trial: &mut Trial, namespace: &str, deployment: &str, status: serde_json::Value) {
    let owner = json!({"kind": "ReplicaSet", "name": format!("{deployment}-5d8f7c9b4")});
    let pod = json!({"metadata": {"ownerReferences": [owner]}, "status": {"containerStatuses": [status]}});
    let facts = Masks::default().facts(&[pod], 1, false, None);
    trial.detail.census.insert(format!("{namespace}/pod/{deployment}-*-*"), facts);
}

fn get_container_status(has_restarted: bool) -> serde_json::Value {
    let last_state = has_restarted.then(|| json!({"terminated": {"exitCode": 137}}));
    json!({"name": "main", "ready": true, "restartCount": u8::from(has_restarted), "lastState": last_state})
}

#[test]
fn only_the_restart_of_the_targets_own_pod_is_exempt() {
    for (namespace, deployment, finding_count) in
        [("shop", "op", 0), ("shop", "op-db", 1), ("other", "op", 1)]
    {
        let report = explore_replaced_target(|trial, is_killed| {
            insert_pod(trial, namespace, deployment, get_container_status(is_killed));
        });
        assert_eq!(report.findings.len(), finding_count, "{namespace}/{deployment}");
        assert!(report.notes.iter().any(|note| note.contains("`restartCount`")));
    }
    let report = explore_replaced_target(|trial, is_killed| {
        let mut status = get_container_status(is_killed);
        status["ready"] = json!(!is_killed);
        insert_pod(trial, "shop", "op", status);
    });
    assert!(report.findings[0].message.ends_with(".ready false, not true"), "{report:#?}");
}

#[test]
fn plans_tell_apart_resources_that_share_a_plural() {
    let report = explore_replaced_target(|trial, _| {
        let create_write = |group: &str| Write {
            verb: "POST".into(),
            resource: "services".into(),
            group: group.into(),
            name: "web".into(),
            ..Write::default()
        };
        trial.detail.traffic[0].2 = Traffic {
            writes: vec![create_write(""), create_write("serving.knative.dev")],
            watched: ["events", "leases.coordination.k8s.io", "leases.example.com", "jobs.batch"]
                .map(String::from)
                .into(),
            ..Traffic::default()
        };
    });
    let disturbances = report.plans.iter().map(|attempt| &attempt.plan.disturb);
    let selected = disturbances
        .filter_map(|disturb| disturb.refuse.as_deref().or(disturb.delay_watch.as_deref()));
    assert_eq!(
        Vec::from_iter(selected),
        [
            "jobs",
            "leases.example.com",
            "POST services./web",
            "POST services.serving.knative.dev/web"
        ]
    );
}
