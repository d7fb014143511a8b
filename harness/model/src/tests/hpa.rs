use serde_json::{Value, json};

use super::*;
use crate::{
    base::{
        Verdict,
        Verdict::{Fail, Inconclusive, Pass},
        names::CONTROLLER_MANAGER,
    },
    history::{
        ClusterFacts, ComponentFacts, Subject,
        autoscaling::{Autoscaler, Served, Source},
    },
};

impl Run {
    /// The millicores of pods 0, 1 and so on.
    pub(super) fn served(&mut self, time: u64, usage: &[u64]) -> &mut Self {
        let samples = (0..)
            .zip(usage)
            .map(|(pod, &cpu)| (format!("web-{pod}"), [("cpu".into(), cpu)].into()));
        self.at(
            time,
            Event::HpaRead(
                Served {
                    workload: WEB.into(),
                    source: Source::Resources,
                    age_millis: 0,
                    samples: samples.collect(),
                }
                .into(),
            ),
        )
    }

    /// A sync at each of these seconds.
    fn syncs(&mut self, seconds: std::ops::RangeInclusive<u64>, usage: &[u64]) -> &mut Self {
        seconds.fold(self, |run, second| run.served(second * 1000, usage))
    }

    /// The HPA's choice just after the sync at `second`, and the pods that follow.
    fn chose(&mut self, second: u64, from: u32, to: u32) -> &mut Self {
        let time = second * 1000 + 10;
        self.spec(time, to);
        (from..to).for_each(|pod| _ = self.started(time + 10, time + 20, pod));
        (to..from).for_each(|pod| _ = self.marked(time + 10, pod).gone(time + 20, pod));
        self
    }

    /// Deletes the HPA, which would otherwise be silent for the rest of the ten minutes.
    fn until(&mut self, second: u64) -> Check {
        self.at(second * 1000 + 500, Event::HpaGone { workload: WEB.into() }).check("hpa.")
    }

    pub(super) fn hpa(&mut self, time: u64, behavior: &Value, is_held_back: bool) -> &mut Self {
        let metric = json!({"source": "resources", "key": "cpu", "target": {"utilization": 50}});
        let rules = serde_json::from_value(
            json!({"min": 1, "max": 20, "metrics": [metric], "behavior": behavior}),
        )
        .unwrap();
        self.at(
            time,
            Event::HpaSeen(Box::new(Autoscaler {
                workload: WEB.into(),
                rules,
                is_held_back,
                is_failing: false,
            })),
        )
    }
}

/// Four pods that request 100m, under an HPA that aims at 50%, syncs each second and has a
/// downscale window of 5 s.
fn autoscaled(expression: &str, behavior: &Value) -> Run {
    syncing_every("1s", expression, behavior)
}

fn syncing_every(period: &str, expression: &str, behavior: &Value) -> Run {
    let mut run =
        Run::of(&format!("phases: [{{name: p, steps: [sleep: 1s]}}]\nexpect: ['{expression}']"));
    let flags = [
        &format!("sync-period={period}"),
        "downscale-stabilization=5s",
        "cpu-initialization-period=0s",
        "initial-readiness-delay=0s",
    ];
    let flags = flags.map(|flag| format!("--horizontal-pod-autoscaler-{flag}")).into();
    let components =
        vec![ComponentFacts { name: CONTROLLER_MANAGER.into(), version: String::new(), flags }];
    run.at(0, Event::ClusterStarted(ClusterFacts { components, ..ClusterFacts::default() }.into()));
    run.at(0, Event::Watching(Subject::Autoscalers)).scale(0, 4);
    (0..4).for_each(|pod| _ = run.started(10, 20, pod));
    run.at(100, Event::PhaseStarted { phase: 0 }).hpa(2000, behavior, false);
    run
}

fn deciding() -> Run {
    autoscaled("hpa.wrongDecisions == 0", &Value::Null)
}

#[test]
fn only_the_formulas_count_passes() {
    // 80% of a target of 50% over four pods is 6.4 pods.
    let verdict = |to: u32| deciding().syncs(3..=3, &[80; 4]).chose(3, 4, to).until(3).verdict;
    assert_eq!([6, 7, 8].map(verdict), [Fail, Pass, Fail]);
    let doubled = |to: u32| deciding().syncs(3..=3, &[500; 4]).chose(3, 4, to).until(3).verdict;
    assert_eq!([8, 20].map(doubled), [Pass, Fail]);
}

#[test]
fn a_sync_that_a_new_spec_brings_forward_is_judged_by_that_spec() {
    let policies = json!([{"type": "Pods", "value": 10, "periodSeconds": 15}]);
    let behavior = |up: &str| {
        let rules = |select| json!({"stabilizationWindowSeconds": 0, "selectPolicy": select, "policies": policies});
        json!({"scaleUp": rules(up), "scaleDown": rules("Max")})
    };
    let verdict = |to| {
        let mut run = syncing_every("15s", "hpa.wrongDecisions == 0", &behavior("Disabled"));
        run.served(3000, &[80; 4]).hpa(7950, &behavior("Max"), false);
        run.served(8000, &[80; 4]).chose(8, 4, to).until(8).verdict
    };
    assert_eq!([7, 8].map(verdict), [Pass, Fail]);
}

#[test]
fn doing_nothing_is_a_decision() {
    let verdict = |usage| deciding().syncs(3..=9, &[usage; 4]).until(9).verdict;
    assert_eq!([54, 56].map(verdict), [Pass, Fail]);
    assert_eq!(deciding().syncs(3..=3, &[54; 4]).chose(3, 4, 5).until(3).verdict, Fail);
}

#[test]
fn a_terminating_pods_sample_counts_for_two_syncs_at_most() {
    let check = |second: u64| {
        let mut run = deciding();
        run.started(30, 40, 4).marked(4500, 4);
        run.syncs(second..=second, &[50, 50, 50, 50, 500]).chose(second, 4, 8).until(second)
    };
    assert_eq!(check(6).verdict, Pass);
    assert_eq!(
        check(7).evidence,
        [
            "at 7.01s: it went from 4 to 8, but the formula allows 4 (cpu is 50% over 4 of the pods, target 50%)"
        ]
    );
}

#[test]
fn a_missing_sample_speaks_against_the_change() {
    let verdict = |usage, to| deciding().syncs(3..=3, &[usage; 3]).chose(3, 4, to).until(3).verdict;
    // Up, it counts as idle: 75% over four pods. Down, as full: 32%.
    assert_eq!(
        [verdict(100, 6), verdict(100, 8), verdict(10, 3), verdict(10, 1)],
        [Pass, Fail, Pass, Fail]
    );
}

#[test]
fn a_scale_down_waits_out_the_window_and_no_longer() {
    let verdict = |second| {
        deciding()
            .syncs(3..=10, &[50; 4])
            .syncs(11..=second, &[25; 4])
            .chose(second, 4, 2)
            .until(second)
            .verdict
    };
    assert_eq!([12, 15, 16, 21].map(verdict), [Fail, Pass, Pass, Fail]);
}

#[test]
fn a_policy_bounds_each_period() {
    let scaling = json!({"stabilizationWindowSeconds": 0, "selectPolicy": "Max", "policies": [{"type": "Pods", "value": 2, "periodSeconds": 6}]});
    let verdict = |first: u32, second| {
        let mut run = autoscaled(
            "hpa.wrongDecisions == 0",
            &json!({"scaleUp": scaling, "scaleDown": scaling}),
        );
        run.syncs(3..=3, &[500; 4])
            .chose(3, 4, first)
            .syncs(4..=second, &vec![500; first as usize]);
        run.chose(second, first, first + 2).until(second).verdict
    };
    assert_eq!(
        [verdict(6, 9), verdict(7, 9), verdict(6, 6), verdict(6, 15)],
        [Pass, Fail, Fail, Fail]
    );
}

#[test]
fn a_steps_own_scale_is_not_the_hpas() {
    assert_eq!(deciding().syncs(3..=8, &[50; 4]).scale(8100, 9).until(8).verdict, Pass);
}

#[test]
fn an_hpa_that_is_blind_or_falls_silent_passes_nothing() {
    for expression in [
        "hpa.wrongDecisions == 0",
        "hpa.reversals == 0",
        "hpa.overshoot == 0",
        "hpa.settlingTime < 5s",
    ] {
        let verdict = |usage: &[u64], end| {
            autoscaled(expression, &Value::Null).syncs(3..=9, usage).until(end).verdict
        };
        assert_eq!(
            [verdict(&[50; 4], 9), verdict(&[], 9), verdict(&[50; 4], 30)],
            [Pass, Inconclusive, Inconclusive],
            "{expression}"
        );
    }
}

#[test]
fn the_way_to_the_last_count_is_measured() {
    let check = |expression, last_sync| -> (Verdict, Option<f64>) {
        let mut run = autoscaled(expression, &Value::Null);
        let check = run
            .syncs(3..=last_sync, &[50; 4])
            .chose(3, 4, 8)
            .chose(4, 8, 9)
            .chose(6, 9, 6)
            .until(last_sync);
        (check.verdict, check.value)
    };
    assert_eq!(check("hpa.overshoot <= 2", 8), (Fail, Some(3.0)));
    assert_eq!(check("hpa.reversals == 0", 8), (Fail, Some(1.0)));
    assert_eq!(check("hpa.settlingTime < 6s", 8), (Pass, Some(5.91)));
    assert_eq!(check("hpa.settlingTime < 6s", 7).0, Inconclusive);
    assert_eq!(check("hpa.overshoot <= 5", 7).0, Inconclusive);
}

#[test]
fn an_hpa_that_holds_a_change_back_has_not_settled() {
    let mut run = autoscaled("hpa.settlingTime < 5s", &Value::Null);
    run.hpa(3010, &Value::Null, true).syncs(3..=599, &[25; 4]);
    assert_eq!(run.check("hpa.").verdict, Inconclusive);
}

#[test]
fn only_a_busy_terminating_pod_is_proof() {
    let verdict = |usage| {
        let mut run = autoscaled("hpa.terminatingSamples >= 3", &Value::Null);
        run.marked(2500, 3).syncs(3..=5, &[50, 50, 50, usage]).until(5).verdict
    };
    assert_eq!([500, 0].map(verdict), [Pass, Fail]);
}

#[test]
fn an_hpa_that_cannot_compute_a_metric_neither_rests_nor_passes() {
    let steps = "hpa: {workload: web, max: 9, cpu: 50%}, settle: {workload: web, within: 5s}";
    let verdicts = |is_failing| {
        let mut run = autoscaled("hpa.reversals == 0", &Value::Null);
        run.scenario.phases =
            Run::of(&format!("phases: [{{name: p, steps: [{steps}]}}]")).scenario.phases;
        let hpa = Autoscaler { workload: WEB.into(), rules: None, is_held_back: false, is_failing };
        run.begin(2500, 0, 1).at(3010, Event::HpaSeen(hpa.into()));
        run.syncs(3..=6, &[50; 4]).end(6100, is_failing);
        [run.until(6).verdict, run.check("settles").verdict]
    };
    assert_eq!([verdicts(false), verdicts(true)], [[Pass; 2], [Inconclusive; 2]]);
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_later_change_or_lost_samples_never_settle_an_hpa_in_time(change in 6..12_u64, later in 0..9_u64, last_sync in 3..30_u64) {
        let verdict = |change, last_sync| {
            let mut run = autoscaled("hpa.settlingTime < 5s", &Value::Null);
            run.syncs(3..=last_sync, &[50; 4]).chose(change, 4, 8).until(30).verdict
        };
        proptest::prop_assert_eq!(verdict(change, 30), Fail);
        proptest::prop_assert_ne!(verdict(change + later, last_sync), Pass);
    }
}
