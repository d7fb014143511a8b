use super::*;
use crate::{base::Unit, report::detail::Better, tests::Run as History};

/// A run whose median start took `seconds`.
fn run(seconds: f64) -> Run {
    static SEED: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    static REPORT: std::sync::LazyLock<Report> =
        std::sync::LazyLock::new(|| History::expecting("podStartup.count == 0").report());
    let mut report = REPORT.clone();
    report.setup.seed = SEED.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    let measure = |name: &str, value| Measure {
        name: name.into(),
        value,
        bounds: [value; 2],
        unit: Unit::Seconds,
        better: Better::Less,
        is_chief: true,
    };
    Run {
        report,
        scenario: serde_json::json!({}),
        is_complete: true,
        measures: vec![
            measure("podStartup.p50", seconds),
            measure("cpuTime for etcd", 100.0 / seconds.min(9.0)),
        ],
    }
}

fn rules(gates: &[&str]) -> Rules {
    Rules {
        gates: gates.iter().map(|&it| (it.to_owned(), None)).collect(),
        tolerance: 0.1,
        slack: 0.02,
        is_full: false,
    }
}

fn runs(seconds: &[f64]) -> Vec<Run> {
    seconds.iter().copied().map(run).collect()
}

fn verdict(base: &[f64], new: &[f64]) -> Verdict {
    compare(&runs(base), &runs(new), &rules(&[])).unwrap().verdict
}

const STEADY: [f64; 5] = [1.0, 1.02, 0.98, 1.01, 0.99];

#[test]
fn the_interval_is_welchs() {
    // Logarithms of 1, 2, 3 and of 3, 5, 7: a difference of 3, a standard error of √(5/3), and
    // 50/17 degrees of freedom, for which t is 3.2188.
    let [base, new] = [[1.0, 2.0, 3.0], [3.0, 5.0, 7.0]].map(|logs| logs.map(f64::exp));
    let ratio = interval::ratio(&base, &new, 0.95);
    assert!((ratio.best.ln() - 3.0).abs() < 1e-9);
    assert!((ratio.high.ln() - 3.0 - 3.2188 * (5.0_f64 / 3.0).sqrt()).abs() < 0.005, "{ratio:?}");
}

#[test]
fn a_change_is_judged_by_its_whole_interval() {
    assert_eq!(verdict(&STEADY, &STEADY.map(|it| it * 1.03)), Verdict::Pass);
    assert_eq!(verdict(&STEADY, &STEADY.map(|it| it * 1.11)), Verdict::Inconclusive);
    assert_eq!(verdict(&STEADY, &STEADY.map(|it| it * 1.25)), Verdict::Fail);
    assert_eq!(verdict(&STEADY, &[0.6, 1.6, 1.0, 0.8, 1.2]), Verdict::Inconclusive);
    assert_eq!(verdict(&[1.0; 3], &[1.0; 3]), Verdict::Pass);
    assert_eq!(verdict(&[0.0; 3], &[0.5; 3]), Verdict::Fail);
}

#[test]
fn a_few_milliseconds_are_no_regression() {
    assert_eq!(verdict(&STEADY.map(|it| it * 0.01), &STEADY.map(|it| it * 0.02)), Verdict::Pass);
}

#[test]
fn only_named_measures_gate_and_they_share_the_risk() {
    let (base, faster) = (runs(&STEADY), runs(&STEADY.map(|it| it * 0.5)));
    assert_eq!(compare(&base, &faster, &rules(&[])).unwrap().verdict, Verdict::Pass);
    let both = compare(&base, &faster, &rules(&["podStartup.p50", "cpuTime for etcd"])).unwrap();
    assert_eq!((both.verdict, both.confidence), (Verdict::Fail, 0.975));
    assert!(
        compare(&base, &faster, &rules(&["podStartup.p5"])).unwrap_err().contains("podStartup.p50")
    );
}

#[test]
fn thin_evidence_never_passes() {
    assert_eq!(verdict(&STEADY, &[1.0, 1.0]), Verdict::Inconclusive);
    assert_eq!(verdict(&STEADY, &[]), Verdict::Inconclusive);
    assert_eq!(verdict(&STEADY, &[1.0, 1.0, 1.0, f64::INFINITY]), Verdict::Inconclusive);
    assert_eq!(verdict(&STEADY, &[f64::INFINITY; 3]), Verdict::Fail);
    let cut_short = Vec::from_iter(STEADY.map(|it| Run { is_complete: false, ..run(it) }));
    for (new, note) in [
        (vec![run(1.0); 5], "4 new runs left out as a copy"),
        (cut_short, "5 new runs left out, having ended early"),
    ] {
        let compared = compare(&runs(&STEADY), &new, &rules(&[])).unwrap();
        assert_eq!(compared.verdict, Verdict::Inconclusive);
        assert!(compared.scenarios[0].notes[0].starts_with(note), "{compared:?}");
    }
}

#[test]
fn a_change_at_the_tolerance_is_rarely_called_either_way() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noisy = |factor: f64| {
        [(); 5].map(|()| factor * ((0..6).map(|_| random.f64() - 0.5).sum::<f64>() * 0.2).exp())
    };
    let called =
        (0..400).filter(|_| verdict(&noisy(1.0), &noisy(1.1)) != Verdict::Inconclusive).count();
    assert!((5..=30).contains(&called), "{called} of 400");
}

#[test]
fn differing_set_ups_are_named() {
    let mut new = runs(&STEADY);
    new.iter_mut().for_each(|run| {
        (run.report.setup.cores, run.scenario) = (8, serde_json::json!({"nodes": {"n": 3}}))
    });
    new[0].report.setup.platform = "arm".into();
    let differences = &compare(&runs(&STEADY), &new, &rules(&[])).unwrap().scenarios[0].differences;
    assert_eq!(
        differences[..],
        ["cores: 2 → 8", "platform: x86 → a mix of arm and x86", "scenario.nodes.n: none → 3"]
    );
}

#[test]
fn figures_that_may_flatter_never_pass() {
    let spoilt = |edit: fn(&mut Run)| {
        let mut new = runs(&STEADY);
        new[..2].iter_mut().for_each(edit);
        compare(&runs(&STEADY), &new, &rules(&[])).unwrap().verdict
    };
    assert_eq!(spoilt(|_| {}), Verdict::Pass);
    assert_eq!(spoilt(|run| run.is_complete = false), Verdict::Inconclusive);
    assert_eq!(spoilt(|run| run.measures[0].bounds[1] = 2.0), Verdict::Inconclusive);
    let mut failed = [runs(&STEADY), runs(&STEADY)];
    for side in &mut failed {
        side[0].report.checks.iter_mut().for_each(|it| it.verdict = Verdict::Fail);
    }
    let verdict = compare(&failed[0], &failed[1], &rules(&[])).unwrap().verdict;
    assert_eq!(verdict, Verdict::Inconclusive);
}

#[test]
fn a_gates_own_tolerance_has_no_slack() {
    let rules = Rules { gates: vec![("podStartup.p50".into(), Some(0.1))], ..rules(&[]) };
    let [base, new] = [0.01, 0.02].map(|factor| runs(&STEADY.map(|it| it * factor)));
    assert_eq!(compare(&base, &new, &rules).unwrap().verdict, Verdict::Fail);
}

#[test]
fn a_set_is_not_compared_with_itself() {
    let runs = runs(&STEADY);
    assert!(compare(&runs, &runs, &rules(&[])).unwrap_err().contains("is in both sets"));
}

/// Steady runs of the scenario `name`, whose first check has this verdict.
fn judged(name: &str, verdict: Verdict) -> Vec<Run> {
    let mut runs = runs(&STEADY);
    for Run { report, .. } in &mut runs {
        (report.scenario, report.verdict, report.checks[0].verdict) =
            (name.into(), verdict, verdict);
    }
    runs
}

#[test]
fn new_runs_that_fail_or_decide_nothing_never_pass_whatever_another_scenario_did() {
    for new in [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail] {
        let [base, new_runs] = [Verdict::Pass, new].map(|verdict| {
            Vec::from_iter(
                judged("broken", Verdict::Fail).into_iter().chain(judged("sound", verdict)),
            )
        });
        assert_eq!(compare(&base, &new_runs, &rules(&[])).unwrap().verdict, new);
    }
}

#[test]
fn a_measure_that_is_not_known_to_be_better_either_way_is_held_on_both_sides() {
    let verdict = |factor: f64| {
        let [base, new] = [1.0, factor].map(|factor| {
            let mut runs = runs(&STEADY.map(|it| it * factor));
            runs.iter_mut().for_each(|it| it.measures[0].better = Better::Unknown);
            runs
        });
        compare(&base, &new, &rules(&[])).unwrap().verdict
    };
    assert_eq!([0.5, 1.0, 2.0].map(verdict), [Verdict::Fail, Verdict::Pass, Verdict::Fail]);
}
