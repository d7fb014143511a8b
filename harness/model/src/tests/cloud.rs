use super::*;
use crate::{
    base::{
        Verdict,
        Verdict::{Fail, Inconclusive, Pass},
    },
    history::{CloudAnswer, NodeState},
};

/// The cloud's group `c` has from 1 to 2 nodes. `n` stands by.
fn clouded(expression: &str) -> Run {
    let text = format!(
        "{{version: 1, name: t, nodes: {{n: {{count: 1}}, c: {{count: 1, min: 1, max: 2}}}}, workloads: {{web: {{}}}}, processes: {{a: {{autoscaler: externalgrpc}}}}, expect: ['{expression}']}}"
    );
    let mut run =
        Run { scenario: Scenario::from_yaml(text).unwrap(), records: Vec::new(), op: OpId(0) };
    run.node(0, "n-0", false).node(0, "c-0", false);
    run
}

impl Run {
    fn node(&mut self, time: u64, name: &str, is_doomed: bool) -> &mut Self {
        self.at(
            time,
            Event::NodeSeen(
                NodeState {
                    name: name.into(),
                    group: name[..1].into(),
                    ready: true,
                    is_doomed,
                    ..NodeState::default()
                }
                .into(),
            ),
        )
    }

    fn node_gone(&mut self, time: u64, name: &str) -> &mut Self {
        self.at(time, Event::NodeGone { name: name.into() })
    }

    fn answered(&mut self, time: u64, answer: CloudAnswer) -> &mut Self {
        self.at(time, Event::CloudAnswered(answer))
    }

    /// A pod is stuck at 1 s, its node is asked for at 3 s and Ready at 7 s, and it is Ready at 8 s.
    fn scaled_up(&mut self) -> &mut Self {
        self.scale(0, 1).pod(1000, 0, |pod| pod.unschedulable = Some("no room".into()));
        self.answered(
            3000,
            CloudAnswer::Increased {
                group: "c".into(),
                instances: vec!["c-1".into()],
                refusal: None,
            },
        );
        self.node(7000, "c-1", false)
            .pod(7500, 0, |pod| pod.node = Some("c-1".into()))
            .ready(8000, 0)
    }
}

#[test]
fn a_scale_up_is_timed_by_leg() {
    let value = |leg| {
        clouded(&format!("nodeScaleUp.{leg}.max < 1m")).scaled_up().check("nodeScaleUp").value
    };
    assert_eq!(["total", "request", "boot", "start"].map(value), [7.0, 2.0, 4.0, 1.0].map(Some));
    let mut run = clouded("nodeScaleUp.max < 1m");
    let check = run
        .scale(0, 1)
        .pod(1000, 0, |pod| pod.unschedulable = Some("no room".into()))
        .check("nodeScaleUp");
    assert!(check.verdict == Fail && check.evidence[0].ends_with("no room"), "{check:?}");
}

#[test]
fn an_empty_node_must_go_unless_the_group_needs_it() {
    let emptied = || {
        let mut run = clouded("nodeScaleDown.max < 10s");
        run.scaled_up().scale(9000, 0).marked(9000, 0).gone(10_000, 0);
        run
    };
    assert_eq!(emptied().check("nodeScaleDown").verdict, Fail);
    let check = emptied().node_gone(14_000, "c-1").check("nodeScaleDown");
    assert_eq!((check.verdict, check.value), (Pass, Some(4.0)));
}

#[test]
fn a_target_size_counts_only_at_rest() {
    let verdict = |time, size| {
        let mut run = clouded("nodeGroups.drift == 0");
        run.scaled_up().answered(
            7100,
            CloudAnswer::Instances { group: "c".into(), changing: 0, failed: Vec::new() },
        );
        run.answered(time, CloudAnswer::TargetSize { group: "c".into(), size })
            .check("drift")
            .verdict
    };
    assert_eq!(
        [verdict(9000, 2), verdict(9000, 3), verdict(5000, 2), verdict(7500, 3)],
        [Pass, Fail, Inconclusive, Inconclusive]
    );
}

#[test]
fn bounds_and_bystanders_are_kept() {
    let bounds = || clouded("nodeGroups.boundsBroken == 0");
    assert_eq!(bounds().scaled_up().check("bounds").verdict, Pass);
    assert_eq!(bounds().scaled_up().node(9000, "c-2", false).check("bounds").verdict, Fail);
    assert_eq!(bounds().node_gone(9000, "c-0").check("bounds").verdict, Fail);
    let tainted = |name| {
        clouded("nodeGroups.bystandersTouched == 0")
            .node(9000, name, true)
            .check("bystanders")
            .verdict
    };
    assert_eq!(["c-0", "n-0"].map(tainted), [Pass, Fail]);
}

#[test]
fn node_time_runs_from_the_request() {
    let mut run = clouded("nodeGroups.nodeTime < 10m");
    let check = run.scaled_up().node_gone(13_000, "c-1").check("nodeTime");
    assert_eq!((check.verdict, check.value), (Fail, Some(610.0)));
}

#[test]
fn a_right_size_before_the_last_change_proves_nothing() {
    let mut run = clouded("nodeGroups.drift == 0");
    run.answered(1500, CloudAnswer::TargetSize { group: "c".into(), size: 1 });
    assert_eq!(run.check("drift").verdict, Pass);
    assert_eq!(run.scaled_up().check("drift").verdict, Inconclusive);
}

#[test]
fn a_pod_left_on_a_node_that_the_autoscaler_removed_is_not_excused() {
    let mut run = clouded("nodes.max <= 9");
    run.scale(0, 1).pod(10, 0, |pod| pod.node = Some("c-0".into())).ready(20, 0);
    run.scale(1000, 0).marked(1010, 0).node_gone(2000, "c-0");
    assert_eq!(run.check("accounted").verdict, Inconclusive);
}

/// A pod is stuck at 1 s and goes at 200 s. `legs` are the times until its node is Ready, until it
/// is, and until the node goes. Only the first `kept` of those events are seen.
fn node_verdict(expression: &str, [boot, start, stay]: [u64; 3], kept: usize) -> Verdict {
    let mut run = clouded(expression);
    run.scale(0, 1).pod(1000, 0, |pod| pod.unschedulable = Some("no room".into()));
    let instances = vec!["c-1".into()];
    run.answered(1000, CloudAnswer::Increased { group: "c".into(), instances, refusal: None });
    let bound = 1000 + boot;
    if kept > 0 {
        run.node(bound, "c-1", false).pod(bound, 0, |pod| pod.node = Some("c-1".into()));
    }
    if kept > 1 {
        run.ready(bound + start, 0).scale(200_000, 0).marked(200_000, 0).gone(200_010, 0);
    }
    if kept > 2 {
        run.node_gone(200_010 + stay, "c-1");
    }
    run.report().verdict
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_slower_or_a_lost_node_never_turns_a_fail_into_a_pass(
        expression in r"(nodeScaleUp(\.boot|\.start)?|nodeScaleDown)\.(min|max) < [1-3]s",
        legs in [1..6000_u64, 1..6000, 1..6000],
        (leg, delay, kept) in (0..3_usize, 1..60_000_u64, 0..3_usize),
    ) {
        proptest::prop_assume!(node_verdict(&expression, legs, 3) == Fail);
        let mut slower = legs;
        slower[leg] += delay;
        proptest::prop_assert_ne!(node_verdict(&expression, slower, 3), Pass);
        proptest::prop_assert_ne!(node_verdict(&expression, legs, kept), Pass);
    }
}
