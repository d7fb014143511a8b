//! A scenario's own measures on objects, and rates.

use super::*;
use crate::{
    base::Verdict::{Fail, Inconclusive, Pass},
    history::{MeasuredObject, ObjectState, Verb},
};

const LATENCY: &str = "{kind: Widget, to: Admitted, by: class}";
const COUNT: &str = "{kind: Widget, where: Queued}";
const ARRIVES: &str = "every object arrives";

impl Run {
    /// One phase lasts from 0 to 100 s, and the measure is called `m`.
    pub(super) fn measuring(measure: &str, expect: &str) -> Self {
        let mut run = Self::of(&format!(
            "phases: [{{name: p, steps: [sleep: 100s]}}]\nmeasures: {{m: {measure}}}\nexpect: [{expect}]"
        ));
        run.at(0, Event::Measuring { measure: "m".into(), not_before: None });
        run.at(0, Event::PhaseStarted { phase: 0 }).at(100_000, Event::PhaseEnded { phase: 0 });
        run
    }

    /// Even widgets are large.
    fn widget(&mut self, time: u64, number: u64, state: ObjectState) -> &mut Self {
        let object = MeasuredObject {
            uid: number.to_string(),
            owner: None,
            object: format!("widget/w-{number}"),
            labels: labels(&[("class", ["large", "small"][number as usize % 2])]),
            states: [("m".to_owned(), state)].into(),
        };
        self.at(time, Event::ObjectMeasured(object.into()))
    }

    fn waiting(&mut self, time: u64, number: u64) -> &mut Self {
        self.widget(
            time,
            number,
            ObjectState { is_in: true, shown: "it is queued".into(), ..ObjectState::default() },
        )
    }

    fn trip(&mut self, number: u64, from: u64, to: u64) -> &mut Self {
        self.waiting(from, number).widget(
            to,
            number,
            ObjectState { is_in: true, has_arrived: true, ..ObjectState::default() },
        )
    }

    fn deleting(&mut self, time: u64, object: &str) -> &mut Self {
        self.at(
            time,
            Event::ObjectRequested {
                op: OpId(9),
                object: object.into(),
                due: ms(time),
                is_awaited: true,
                verb: Some(Verb::Delete),
            },
        )
    }

    fn removed(&mut self, time: u64, number: u64) -> &mut Self {
        self.at(time, Event::MeasuredObjectGone { uid: number.to_string() })
    }
}

#[test]
fn each_class_has_its_own_mean_in_checks_tables_and_comparisons() {
    let mut run =
        Run::measuring(LATENCY, "{that: m.mean < 1s, selector: class=large}, m.mean < 2s");
    run.trip(0, 10, 1010).trip(2, 10, 3010).trip(1, 10, 110).trip(3, 10, 310);
    assert_check(&run.check("class=large"), Fail, "widget/w-2: 3.00s");
    assert_eq!(run.check("m.mean < 2s").value, Some(1.1));
    let (report, detail) = crate::report::examine(&History::parse(run.file().as_bytes()).unwrap());
    let means =
        Vec::from_iter(report.phases[0].measures.iter().map(|it| (it.subject.as_deref(), it.mean)));
    assert_eq!(
        means,
        [(None, Some(1.1)), (Some("class=large"), Some(2.0)), (Some("class=small"), Some(0.2))]
    );
    assert!(
        detail
            .measures
            .iter()
            .any(|it| it.name == "m.mean for class=small during p" && it.value == 0.2)
    );
}

#[test]
fn one_in_100_that_never_arrives_passes_a_p99_but_not_the_run_even_if_it_is_cleaned_up() {
    let mut run = Run::measuring(LATENCY, "m.p99 < 1s, m.mean < 1h");
    (1..100).for_each(|it| _ = run.trip(it, 10, 310));
    run.waiting(10, 0);
    assert_eq!(["p99", "mean"].map(|it| run.check(it).verdict), [Pass, Fail]);
    assert_check(&run.check(ARRIVES), Fail, "widget/w-0: never; it is queued");

    let mut run = Run::measuring(LATENCY, "m.p50 < 1s");
    run.trip(1, 10, 310).trip(2, 10, 310).waiting(10, 0);
    assert_check(
        &run.deleting(9000, "widget/w-0").removed(9010, 0).check(ARRIVES),
        Fail,
        "went away after 9.00s",
    );
}

#[test]
fn an_object_that_goes_early_is_excused_only_if_a_step_can_have_taken_it() {
    let mut run = Run::measuring(LATENCY, "m.max < 1s");
    run.trip(1, 10, 310).waiting(10, 0).removed(200, 0);
    assert_eq!(["m.max", ARRIVES].map(|it| run.check(it).verdict), [Fail, Fail]);
    run.scale(100, 0).deleting(100, "widget/w-7").deleting(100, "namespace/other");
    assert_eq!(run.check(ARRIVES).verdict, Fail);
    assert_check(
        &run.deleting(100, "namespace/default").check("m.max"),
        Pass,
        "1 taken away first",
    );
}

#[test]
fn what_may_never_arrive_or_began_after_the_last_step_is_counted_apart() {
    let mut run = Run::measuring("{kind: Widget, to: Evicted, mayNeverArrive: true}", "m.max < 1s");
    assert_check(
        &run.trip(1, 10, 310).waiting(10, 0).check("m.max"),
        Pass,
        "1 that may never arrive",
    );
    let mut run = Run::measuring(LATENCY, "m.max < 1s");
    run.trip(1, 10, 310).at(599_000, Event::AwaitingPods { is_end: true }).waiting(599_500, 0);
    assert_check(&run.check("m.max"), Pass, "1 begun too late");
}

#[test]
fn a_gap_or_a_late_watch_widens_a_sample() {
    let mut run = Run::measuring(LATENCY, "m.max < 1s");
    assert_eq!(run.trip(1, 3000, 3100).check("m.max").verdict, Pass);
    assert_eq!(run.gap(1000, 2900, GapCause::WatchResumed).check("m.max").verdict, Inconclusive);
    let mut run = Run::measuring(LATENCY, "m.max < 1s");
    run.trip(1, 3000, 3000)
        .at(3001, Event::Measuring { measure: "m".into(), not_before: Some(ms(1000)) });
    assert_check(&run.check("m.max"), Inconclusive, "and 2.00s");
}

#[test]
fn no_object_is_no_evidence() {
    for (measure, expect) in [
        (LATENCY, "m.max < 1s"),
        (LATENCY, "m.count == 0"),
        (LATENCY, "m.rate < 1/s"),
        (COUNT, "m.max == 0"),
    ] {
        assert_eq!(Run::measuring(measure, expect).check("m.").verdict, Inconclusive, "{expect}");
    }
    let mut run = Run::measuring(COUNT, "{that: m.max == 0, selector: class=lrage}");
    assert_check(&run.waiting(5, 0).check("m.max"), Inconclusive, "nothing ever matched");
    assert_eq!(Run::measuring("{kind: Widget}", "m.max == 0").check("m.max").verdict, Pass);
}

#[test]
fn a_count_is_weighed_by_time_and_a_sum_comes_back_to_zero() {
    let mut run = Run::measuring(
        "{kind: Widget, sum: .spec.cpu}",
        "m.max == 300m, m.mean < 1, m.final == 0, m.p50 == 0",
    );
    let sized =
        |amount| ObjectState { is_in: true, amount: Some(amount), ..ObjectState::default() };
    run.widget(10_000, 0, sized(0.1))
        .widget(10_000, 1, sized(0.2))
        .removed(20_000, 0)
        .removed(30_000, 1);
    assert_eq!(run.report().verdict, Pass, "{:#?}", run.report().checks);
    assert!((run.check("mean").value.unwrap() - 0.05).abs() < 1e-9);
    run.gap(40_000, 41_000, GapCause::WatchLost);
    assert_eq!(
        ["max", "mean", "final"].map(|it| run.check(it).verdict),
        [Inconclusive, Inconclusive, Pass]
    );
}

#[test]
fn idle_time_does_not_dilute_a_rate_and_a_slow_pace_is_not_idle() {
    let rate = |starts: Vec<u64>| {
        let mut run = Run::measuring(LATENCY, "m.rate > 1/s");
        (0..).zip(starts).for_each(|(number, at)| _ = run.trip(number, at + 1, at + 11));
        run.check("m.rate").value.unwrap()
    };
    let burst = |from: u64| (0..100).map(move |it| from + it * 20);
    let (one, two) = (rate(burst(0).collect()), rate(burst(0).chain(burst(60_000)).collect()));
    assert!((50.0..51.0).contains(&one) && one == two, "{one} {two}");
    assert!((0.5..0.55).contains(&rate((0..30).map(|it| it * 2000).collect())));
}

#[test]
fn a_phase_that_gave_up_has_no_duration() {
    let mut run =
        Run::measuring(COUNT, "{that: phaseDuration < 101s, during: p}, phaseDuration < 99s");
    assert_eq!(["101s", "99s"].map(|it| run.check(it).verdict), [Pass, Fail]);
    run.at(5, Event::OpEnded { op: OpId(1), timed_out: true });
    assert_eq!(["101s", "99s"].map(|it| run.check(it).verdict), [Inconclusive, Fail]);
}

#[test]
fn a_pod_that_was_never_made_is_selected_by_its_template() {
    let mut run = Run::of(
        "expect: [{that: podStartup.max < 5s, selector: tier=front}, {that: podStartup.count == 0, selector: tier=frnt}]",
    );
    let spec =
        crate::history::WorkloadSpec { labels: labels(&[("tier", "front")]), ..Default::default() };
    run.at(0, Event::SpecSeen { workload: WEB.into(), replicas: 2, spec: Some(spec.into()) });
    run.pod(5, 0, |pod| pod.labels = labels(&[("tier", "front")])).started(10, 20, 0);
    assert_check(&run.check("podStartup.max"), Fail, "never appeared");
    assert_check(&run.check("podStartup.count"), Inconclusive, "no pod ever matched");
}

#[test]
fn mistakes_in_measures_and_rules_are_explained() {
    for (part, why) in [
        ("measures: {m: {kind: A, to: B}}\nexpect: [mm.max < 1s]", "did you mean `m`"),
        ("expect: [podStartUp.p99 < 5s]", "did you mean `podStartup`"),
        (
            "measures: {m: {kind: A, to: B}}\nexpect: [m.final < 1s]",
            "is not `mean`, `rate`, `count`",
        ),
        ("measures: {m: {kind: A, to: B}}\nexpect: [m.max < 5]", "no unit"),
        ("measures: {m: {kind: A}}\nexpect: [m.max < 5s]", "a number or a quantity"),
        ("measures: {m: {component: etcd, metric: a_ms}}\nexpect: [m.max < 5s]", "counts `ms`"),
        ("measures: {m: {kind: A, from: B}}", "`from` does not apply"),
        ("measures: {m: {metric: a}}", "needs `component`"),
        ("measures: {m: {component: ecd, metric: a}}", "did you mean `etcd`"),
        ("measures: {nodes: {kind: A}}", "built-in"),
        ("measures: {m: {kind: A, sum: spec.a}}", "`.spec.replicas`"),
        ("expect: [topologySkew.max <= 1]", "whose pods"),
        ("expect: [{that: podStartup.max < 1s, selector: a b}]", "not a label selector"),
        ("rules: [{kind: A, when: B}]", "does nothing"),
        ("rules: [{kind: A, after: 5, delete: true}]", "no unit"),
        ("rules: [{kind: A, patch: {a: '${{ object.a + b }}'}}]", "unknown parameter `b`"),
        ("processes: {p: {command: [a], metrics: 'http://example.test:80'}}", "loopback"),
    ] {
        let message =
            Scenario::from_yaml(format!("version: 1\nname: t\n{part}")).unwrap_err().to_string();
        assert!(message.contains(why), "{part}: {message}");
    }
}

#[test]
fn an_object_that_loses_its_label_on_the_way_is_still_judged() {
    let mut run =
        Run::measuring("{kind: Widget, to: Admitted, selector: class=large}", "m.max < 1s");
    let states = [("m".to_owned(), ObjectState { is_in: true, ..ObjectState::default() })].into();
    let moved = MeasuredObject {
        uid: "0".into(),
        object: "widget/w-0".into(),
        states,
        ..MeasuredObject::default()
    };
    run.trip(2, 10, 310).waiting(10, 0).at(3000, Event::ObjectMeasured(moved.into()));
    assert_eq!(["m.max", ARRIVES].map(|it| run.check(it).verdict), [Fail, Fail]);
}

#[test]
fn a_deletion_that_nothing_holds_up_takes_no_time() {
    let mut run = Run::measuring("{kind: Widget, from: deleted, to: gone}", "m.mean < 1s");
    run.widget(5, 0, ObjectState::default())
        .widget(5, 1, ObjectState::default())
        .waiting(1000, 1)
        .removed(1000, 0)
        .removed(1500, 1);
    assert_eq!(run.check("m.mean").value, Some(0.25));
}

#[test]
fn the_way_that_is_worse_holds_for_each_figure_of_a_measure() {
    use crate::report::detail::Better;
    let better = |expect: &str| {
        let file = Run::measuring(COUNT, expect).waiting(5, 0).file();
        let (_, detail) = crate::report::examine(&History::parse(file.as_bytes()).unwrap());
        detail.measures.iter().find(|it| it.name == "m.mean during p").unwrap().better
    };
    assert_eq!(
        ["m.min > 0", "m.max < 9", "m.final == 1", "m.min > 0, m.max < 9"].map(better),
        [Better::More, Better::Less, Better::Unknown, Better::Unknown]
    );
}
