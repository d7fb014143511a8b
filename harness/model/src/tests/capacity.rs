use super::*;
use crate::base::{
    Verdict,
    Verdict::{Fail, Inconclusive, Pass},
};

/// A ramp over 1/s, 2/s and 4/s, at which a pod's deletion takes `delays`.
fn ramped(at_least: &str, delays: &[u64]) -> Report {
    let mut run = Run::of(&format!(
        "phases: [{{name: up, steps: [scale: {{workload: web, to: 4}}]}}]\n\
         ramp: {{workload: web, from: 1/s, to: 4/s, by: 100%, hold: 1s, atLeast: {at_least}, while: [podDeletion.max < 1s]}}"
    ));
    run.at(0, Event::PhaseStarted { phase: 0 }).begin(0, 0, 0).scale(0, 4);
    (0..4).for_each(|pod| _ = run.started(1, 2, pod));
    run.end(3, false);
    let ramp = run.scenario.ramp.clone().unwrap();
    for (index, (rate, delay)) in ramp.rates().into_iter().zip(delays).enumerate() {
        let (phase, pod, start) = (index + 1, index as u32, (index as u64 + 1) * 10_000);
        run.scenario.phases.push(ramp.phase(rate, 4).unwrap());
        run.at(start, Event::PhaseStarted { phase }).begin(start, phase, 0);
        run.of_op(start, |op| Event::PodDeleteRequested {
            op,
            uid: format!("uid-{pod}"),
            due: ms(start),
        })
        .under_way(start);
        run.marked(start + 1, pod).started(start + 2, start + 3, pod + 4).gone(start + delay, pod);
        run.end(start + delay, false);
    }
    run.report()
}

fn outcome(report: &Report) -> (Verdict, Option<f64>) {
    (report.verdict, report.capacity.as_ref().unwrap().held)
}

#[test]
fn a_break_above_the_required_rate_passes_and_is_named() {
    let report = ramped("2/s", &[10, 20, 3000]);
    assert_eq!(outcome(&report), (Pass, Some(2.0)));
    let message = &report.checks[1].message;
    assert!(
        message.starts_with("2/s held; at 4/s, podDeletion.max < 1s (3.00s")
            && message.ends_with("gave way"),
        "{message}"
    );
    assert_eq!(report.diagnosis[0].phase.as_deref(), Some("ramp at 4/s"));
}

#[test]
fn the_required_rate_must_be_seen_to_hold() {
    assert_eq!(outcome(&ramped("2/s", &[10, 3000])), (Fail, Some(1.0)));
    assert_eq!(outcome(&ramped("2/s", &[3000, 10, 10])), (Fail, None));
    assert_eq!(outcome(&ramped("2/s", &[10])), (Inconclusive, Some(1.0)));
    assert!(ramped("4/s", &[10, 10, 10]).checks[1].message.ends_with("nothing gave way"));
}

#[test]
fn a_ramp_that_cannot_work_is_refused() {
    for (keys, problem) in [
        (
            "from: 1/s, to: 90/s, while: [podStartup.max < 1s]",
            "90/s replaces 900 pods, and web has only 100",
        ),
        ("from: 1/s, to: 9/s, while: [podStartup.p99 < 1s]", "`podStartup.p99` needs 100"),
        ("from: 9/s, to: 1/s, while: [podStartup.max < 1s]", "`to` is below `from`"),
        ("from: 1/s, to: 9/s, while: []", "nothing could end the ramp"),
    ] {
        let text = format!(
            "{{version: 1, name: t, nodes: {{n: {{count: 1}}}}, workloads: {{web: {{replicas: 100}}}}, ramp: {{workload: web, {keys}}}}}"
        );
        let error = Scenario::from_yaml(text).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
