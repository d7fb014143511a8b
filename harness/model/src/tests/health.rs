use super::*;
use crate::{
    base::Verdict::{Fail, Inconclusive, Pass},
    history::{NodeState, Subject},
};

fn second_phase(expectation: &str) -> Run {
    let phases = "phases: [{name: a, steps: [sleep: 1s]}, {name: b, steps: [sleep: 1s]}]";
    let mut run = Run::of(&format!("{phases}\nexpect: [{{during: b, {expectation}}}]"));
    run.at(0, Event::PhaseStarted { phase: 0 }).at(1000, Event::PhaseStarted { phase: 1 });
    run
}

#[test]
fn a_node_counts_if_it_was_not_ready_at_any_moment() {
    let verdict = |changes: &[(u64, bool)]| {
        let mut run = second_phase("that: nodes.notReady == 0");
        changes.iter().for_each(|&(time, ready)| {
            _ = run.at(
                time,
                Event::NodeSeen(
                    NodeState { name: "n-0".into(), ready, ..NodeState::default() }.into(),
                ),
            )
        });
        run.check("nodes").verdict
    };
    assert_eq!(verdict(&[(10, false), (900, true)]), Pass);
    assert_eq!(verdict(&[(10, false), (1100, true)]), Pass, "it was joining");
    assert_eq!(verdict(&[(5, true), (10, false), (1100, true)]), Fail);
    assert_eq!(verdict(&[(10, false)]), Fail, "it never joined");
    assert_eq!(verdict(&[(10, true), (1100, false), (1200, true)]), Fail);
    assert_eq!(verdict(&[]), Inconclusive);
}

#[test]
fn a_node_that_an_annotation_silenced_unnoticed_gives_no_pass() {
    let mut run = second_phase("that: nodes.notReady == 0");
    let node = NodeState { name: "n-0".into(), ready: true, ..NodeState::default() };
    run.at(1100, Event::NodeSeen(NodeState { is_told_to_fail: true, ..node }.into()));
    assert_eq!(run.check("nodes").verdict, Inconclusive);
}

#[test]
fn warnings_need_a_watch_and_a_kind_that_exists() {
    let verdict = |kind: &str, is_watched: bool| {
        let mut run = second_phase(&format!("that: warningEvents.count == 0, kind: {kind}"));
        is_watched.then(|| run.at(5, Event::Watching(Subject::Warnings)));
        run.at(
            1500,
            Event::Warned {
                object: "pod/a".into(),
                reason: "BackOff".into(),
                message: String::new(),
            },
        );
        run.at(2000, Event::KindsListed(vec!["Pod".into(), "Job".into()]))
            .check("warningEvents")
            .verdict
    };
    assert_eq!(
        [verdict("Pod", true), verdict("Job", true), verdict("hpa", true), verdict("Job", false)],
        [Fail, Pass, Inconclusive, Inconclusive]
    );
}
