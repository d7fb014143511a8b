use super::*;
use crate::{
    base::{
        Verdict::{Fail, Inconclusive, Pass},
        names::{API_SERVER, CONTROL_PLANE, ETCD, FAKE_NODE, SCHEDULER},
    },
    history::{LogLine, LogReading, Period},
};

/// A pod is asked for, `component` is away from 1 s to 31 s, and the pod is then found Ready.
fn outage(component: &str, expect: &str) -> Run {
    let mut run = Run::of(&format!(
        "phases:
  - {{name: outage, steps: [kill: {component}, start: {component}, wait: {{workload: web, ready: 1, within: 5s}}]}}
  - {{name: after, steps: [sleep: 1s]}}
expect: [{expect}]"
    ));
    run.at(0, Event::PhaseStarted { phase: 0 }).scale(10, 1).bound(20, 0);
    for (step, from, to) in [(0, 1000, 1001), (1, 1002, 31_000), (2, 31_001, 31_002)] {
        run.begin(from, 0, step);
        run.end(to, false);
    }
    run.ready(30_000, 0).gap(20, 30_000, GapCause::WatchLost);
    run.at(32_000, Event::PhaseStarted { phase: 1 }).scale(32_010, 2).started(32_020, 32_030, 1);
    run
}

impl Run {
    /// Reads every log, and finds an error in that of `noisy`.
    fn logs(&mut self, time: u64, phase: usize, is_early: bool, noisy: &str) -> &mut Self {
        for name in CONTROL_PLANE.into_iter().chain([FAKE_NODE]) {
            let errors = Vec::from_iter((name == noisy).then(|| LogLine {
                line: 1,
                text: "refused".into(),
                ..LogLine::default()
            }));
            let (period, component) = (Period::Phase(phase), name.into());
            let reading = LogReading {
                period,
                is_early,
                component,
                lines: 1,
                understood: 1,
                errors,
                unread: Vec::new(),
                problem: None,
            };
            self.at(time, Event::LogRead(reading.into()));
        }
        self
    }
}

#[test]
fn a_declared_gap_spoils_neither_the_recovery_nor_the_next_phase() {
    let expect = "{that: podStartup.run.max < 1s, during: after}";
    assert_eq!(outage(API_SERVER, expect).report().verdict, Pass);
    // No watch breaks for lack of a scheduler.
    let undeclared = outage(SCHEDULER, expect);
    for check in ["accounted", "web has 1", "podStartup"] {
        assert_eq!(undeclared.check(check).verdict, Inconclusive, "{check}");
    }
}

#[test]
fn a_sample_from_an_outage_is_kept_and_flagged() {
    let run = outage(API_SERVER, "podStartup.max < 1m");
    let check = run.check("podStartup");
    assert_eq!((check.verdict, check.value), (Inconclusive, Some(29.99)));
    assert!(check.message.contains("2 pods (1 in an outage)"), "{check:?}");
    let flagged = run.report().phases.into_iter().map(|it| it.pod_startup[0].in_outage);
    assert_eq!(Vec::from_iter(flagged), [1, 0]);
}

#[test]
fn the_diagnosis_blames_nobody_for_a_declared_outage() {
    let mut run = Run::of(
        "phases: [{name: p, steps: [pause: kube-scheduler, resume: kube-scheduler]}]
expect: [podStartup.max < 1s]",
    );
    run.at(0, Event::PhaseStarted { phase: 0 }).scale(10, 20);
    for (step, at) in [(0, 5), (1, 9000)] {
        run.begin(at, 0, step);
        run.end(at + 1, false);
    }
    (0..20).for_each(|pod| _ = run.started(9100, 9200, pod));
    let report = run.report();
    assert!(report.verdict == Fail && report.diagnosis.is_empty(), "{report:#?}");
}

#[test]
fn only_the_errors_that_an_outage_explains_are_excused() {
    for (away, [before, during, after], verdict) in [
        (API_SERVER, ["", SCHEDULER, ""], Pass),
        (ETCD, ["", API_SERVER, ""], Pass),
        (SCHEDULER, ["", SCHEDULER, ""], Pass),
        (SCHEDULER, ["", API_SERVER, ""], Fail),
        (API_SERVER, [SCHEDULER, "", ""], Fail),
        (API_SERVER, ["", "", SCHEDULER], Fail),
        (API_SERVER, ["", FAKE_NODE, ""], Fail),
    ] {
        let mut run = outage(away, "errorLogs.count == 0");
        run.logs(999, 0, true, before).logs(31_500, 0, false, during).logs(33_000, 1, false, after);
        assert_eq!(run.check("errorLogs").verdict, verdict, "{away}: {before}, {during}, {after}");
        assert_eq!(run.report().allowed_logs.len(), usize::from(verdict == Pass));
    }
}

#[test]
fn a_reading_from_before_an_outage_does_not_vouch_for_its_phase() {
    let mut run = outage(API_SERVER, "{that: errorLogs.count == 0, during: outage}");
    assert_eq!(run.logs(999, 0, true, "").check("errorLogs").verdict, Inconclusive);
}

#[test]
fn what_did_not_run_in_a_phase_passes_no_check_of_it() {
    for (step, verdict) in [("sleep: 1s", Inconclusive), ("start: kube-scheduler", Pass)] {
        let mut run = Run::of(&format!(
            "phases: [{{name: a, steps: [kill: kube-scheduler]}}, {{name: b, steps: [{step}]}}]
expect: [{{that: errorLogs.count == 0, component: kube-scheduler, during: b}}]"
        ));
        run.begin(5, 0, 0).at(10, Event::PhaseStarted { phase: 1 }).begin(11, 1, 0);
        run.logs(2000, 1, false, "");
        assert_eq!(run.check("errorLogs").verdict, verdict, "{step}");
    }
}

#[test]
fn an_api_server_that_began_anew_has_no_latency_to_judge() {
    let check = outage(API_SERVER, "apiLatency.object.p99 <= 1s").check("apiLatency");
    assert!(check.verdict == Inconclusive && check.message.contains("restarted"), "{check:?}");
}

#[test]
fn errors_are_not_blamed_on_the_cluster_while_the_harness_was_frozen() {
    for (stall, verdict) in [(100, Fail), (5000, Inconclusive)] {
        let mut run =
            Run::of("phases: [{name: p, steps: [sleep: 9s]}]\nexpect: [errorLogs.count == 0]");
        run.gap(1000, 1000 + stall, GapCause::Stall).logs(9000, 0, false, API_SERVER);
        assert_eq!(run.check("errorLogs").verdict, verdict);
    }
}
