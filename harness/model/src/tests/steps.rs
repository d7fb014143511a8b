use super::*;
use crate::base::Verdict::{Fail, Inconclusive, Pass};

fn step(steps: &str, index: usize) -> Run {
    let mut run = Run::of(&format!("phases: [{{name: p, steps: [{steps}]}}]"));
    run.at(0, Event::PhaseStarted { phase: 0 });
    run.begin(0, 0, index);
    run
}

fn scale_to_two() -> Run {
    let mut run = step("scale: {workload: web, to: 2, within: 5s}", 0);
    run.scale(0, 2).started(10, 20, 0);
    run
}

fn settle_at_one() -> Run {
    let hpa = "hpa: {workload: web, max: 9, cpu: 50%}";
    let mut run = step(&format!("{hpa}, settle: {{workload: web, at: 1, within: 5s}}"), 1);
    run.spec(0, 1).started(10, 20, 0).hpa(30, &serde_json::Value::Null, false);
    run
}

impl Run {
    fn ended(&mut self, time: u64, timed_out: bool) -> Check {
        self.end(time, timed_out).check("p: ")
    }

    fn hpa_reads(&mut self, times: [u64; 2], samples: usize) -> &mut Self {
        for time in times {
            self.served(time, &vec![50; samples]);
        }
        self
    }
}

#[test]
fn a_step_converges_with_its_last_pod() {
    let check = scale_to_two().started(30, 4000, 1).ended(4500, false);
    assert_eq!((check.verdict, check.value), (Pass, Some(4.0)));
}

#[test]
fn a_late_step_says_whose_time_it_was() {
    let check = scale_to_two().started(9000, 9010, 1).ended(9010, false);
    assert_eq!(check.verdict, Fail);
    assert!(check.message.ends_with("before the pod was created (kube-controller-manager)"));
    assert!(check.evidence[0].starts_with("kubegale/web-1 on n-0"), "{check:?}");
}

#[test]
fn the_runners_word_is_not_taken() {
    assert_eq!(scale_to_two().ended(25_000, false).verdict, Fail);
}

#[test]
fn a_terminating_pod_holds_a_step_up() {
    let mut run = scale_to_two();
    run.marked(30, 0).started(40, 50, 1).started(60, 70, 2);
    let check = run.gone(8000, 0).ended(8000, false);
    assert_eq!((check.verdict, check.value), (Fail, Some(8.0)));
}

#[test]
fn an_hpa_settles_once_it_has_read_samples_and_changed_nothing() {
    assert_eq!(settle_at_one().hpa_reads([1000, 2000], 1).ended(2000, false).verdict, Pass);
}

#[test]
fn the_right_count_under_a_blind_hpa_is_no_pass() {
    let check = settle_at_one().hpa_reads([1000, 2000], 0).ended(25_000, true);
    assert_eq!(check.verdict, Inconclusive);
    assert!(check.message.contains("got no sample"), "{check:?}");
}

#[test]
fn passing_through_the_right_count_is_not_settling() {
    let mut run = settle_at_one();
    run.spec(500, 2).started(600, 700, 1).hpa_reads([1000, 2000], 2);
    let check = run.ended(25_000, true);
    assert_eq!((check.verdict, check.evidence.len()), (Fail, 0));
    assert!(check.message.ends_with("the HPA chose 2, not 1"), "{check:?}");
}

#[test]
fn a_rest_before_the_step_does_not_count() {
    let hpa = "hpa: {workload: web, max: 9, cpu: 50%}";
    let mut run = step(&format!("{hpa}, settle: {{workload: web, at: 1, within: 5s}}"), 0);
    run.spec(0, 1).started(10, 20, 0).hpa_reads([1000, 2000], 1);
    let check = run.begin(3000, 0, 1).ended(3001, false);
    assert_eq!((check.verdict, check.value), (Inconclusive, None));
}

#[test]
fn a_pod_on_a_silent_node_does_not_make_a_workload_whole() {
    let mut run = step("stopHeartbeats: {}, wait: {workload: web, ready: 1, within: 5s}", 0);
    run.spec(0, 1).started(10, 20, 0).begin(30, 0, 1);
    run.marked(7000, 0).pod(7010, 1, |pod| pod.node = Some("elsewhere-0".into())).ready(7030, 1);
    let check = run.ended(7030, false);
    assert_eq!((check.verdict, check.value), (Fail, Some(7.0)));
}

#[test]
fn a_drain_that_a_budget_blocks_names_the_pod() {
    let mut run = step("sleep: 1s, drain: {within: 5s}", 0);
    run.spec(0, 1).started(10, 20, 0).begin(1000, 0, 1);
    let check = run.ended(26_000, true);
    assert_eq!(check.verdict, Fail);
    assert_eq!(check.evidence, ["kubegale/web-0 on n-0: was not evicted"]);
}

#[test]
fn a_scale_down_does_not_end_while_a_silent_node_keeps_its_pod() {
    let mut run = step("stopHeartbeats: {}, scale: {workload: web, to: 0, within: 5s}", 0);
    run.spec(0, 1).started(10, 20, 0).begin(30, 0, 1);
    let check = run.scale(30, 0).marked(40, 0).ended(25_030, true);
    assert_eq!(check.verdict, Fail);
    assert_eq!(check.evidence, ["kubegale/web-0 on n-0: never went away"]);
}

#[test]
fn a_pod_that_will_exit_is_excused_only_once_it_has() {
    let verdict = |has_crashed| {
        let mut run = step("scale: {workload: web, to: 1, within: 5s}", 0);
        run.scale(0, 1).bound(10, 0).pod(20, 0, |pod| {
            pod.behaviour = Some(std::sync::Arc::new("run: 1h".parse().unwrap()));
            (pod.phase, pod.has_crashed) = (PodPhase::Running, has_crashed);
        });
        run.ready(8000, 0).ended(8000, false).verdict
    };
    assert_eq!([verdict(false), verdict(true)], [Fail, Pass]);
}
