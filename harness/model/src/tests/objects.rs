use super::*;
use crate::{
    base::Verdict::{Fail, Inconclusive, Pass},
    history::Sighting,
};

const WIDGET: &str = "widget/a";

fn step(step: &str) -> Run {
    let mut run = Run::of(&format!(
        "phases: [{{name: p, steps: [{step}]}}]\nexpect: [objectLatency.max < 2s]"
    ));
    run.at(0, Event::PhaseStarted { phase: 0 }).begin(0, 0, 0);
    run
}

impl Run {
    fn sees(&mut self, time: u64, version: u64, is_met: bool) -> &mut Self {
        let shown = format!("Ready is {is_met}");
        self.at(
            time,
            Event::ObjectSeen(Sighting {
                labels: Default::default(),
                op: OpId(1),
                object: WIDGET.into(),
                version,
                is_met,
                is_gone: false,
                shown,
                is_stale: false,
            }),
        )
    }

    /// The write is due at 100 ms, and answered at 500 ms.
    fn writes(&mut self, version: u64) -> &mut Self {
        self.of_op(100, |op| Event::ObjectRequested {
            op,
            object: WIDGET.into(),
            due: ms(100),
            is_awaited: true,
            verb: None,
        });
        self.of_op(500, |op| Event::ObjectWritten { op, object: WIDGET.into(), version })
            .under_way(500)
    }

    fn end_step(&mut self, time: u64) -> &mut Self {
        self.end(time, false)
    }
}

fn patch() -> Run {
    step("patch: {kind: Widget, with: {a: 1}, until: Ready}")
}

#[test]
fn a_state_from_before_the_write_does_not_count() {
    let check = patch()
        .sees(10, 1, true)
        .sees(200, 2, true)
        .writes(3)
        .sees(600, 3, false)
        .sees(3100, 4, true)
        .end_step(3100)
        .check("objectLatency");
    assert_eq!((check.verdict, check.value), (Fail, Some(3.0)));
}

#[test]
fn a_state_may_be_seen_before_the_write_is_answered() {
    assert_eq!(
        patch().sees(300, 4, true).writes(3).end_step(500).check("objectLatency").value,
        Some(0.2)
    );
    assert_eq!(
        patch().sees(10, 3, true).writes(3).end_step(500).check("objectLatency").value,
        Some(0.4)
    );
}

#[test]
fn an_object_that_never_gets_there_is_named_with_what_it_shows() {
    let mut run = patch();
    run.writes(3).sees(600, 3, false).end_step(9000);
    for check in [run.check("p: "), run.check("objectLatency")] {
        assert_eq!(check.verdict, Fail);
        assert_eq!(check.evidence, ["widget/a: never; Ready is false"]);
    }
}

#[test]
fn a_step_that_finds_no_object_does_not_pass() {
    for mut run in [patch(), step("wait: {kind: Widget, until: Ready}")] {
        run.under_way(10).end_step(9000);
        assert_eq!(
            (run.check("p: ").verdict, run.check("objectLatency").verdict),
            (Fail, Inconclusive)
        );
    }
}

#[test]
fn a_hold_fails_on_a_blip_and_needs_its_whole_time() {
    let held = || {
        let mut run = step("wait: {kind: Widget, until: Ready, hold: 5s}");
        run.sees(10, 1, true).under_way(10);
        run
    };
    assert_eq!(held().end_step(5010).check("p: ").verdict, Pass);
    assert_eq!(held().end_step(4000).check("p: ").verdict, Inconclusive);
    let blip = held().sees(2010, 2, false).sees(2020, 3, true).end_step(9000).check("p: ");
    assert!(blip.verdict == Fail && blip.message.ends_with("held for only 2.00s"), "{blip:?}");
}

#[test]
fn a_churned_pod_and_its_replacement_are_timed_from_their_causes() {
    let mut run = Run::of("expect: [podDeletion.max < 1s, podStartup.max < 1s]");
    run.scale(0, 1).started(10, 20, 0).of_op(1000, |op| Event::PodDeleteRequested {
        op,
        uid: "uid-0".into(),
        due: ms(900),
    });
    run.marked(2000, 0).gone(2900, 0).started(4900, 5000, 1);
    assert_eq!(
        [run.check("podDeletion").value, run.check("podStartup").value],
        [Some(2.0), Some(3.0)]
    );
}

#[test]
fn a_jobs_pod_is_owed_no_deletion_and_may_skip_ready() {
    let mut run = Run::expecting("podStartup.count == 1");
    run.pod(10, 0, |pod| pod.workload = "job/a".into())
        .pod(20, 0, |pod| pod.phase = PodPhase::Succeeded);
    assert_eq!(run.report().verdict, Pass);
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_object_that_is_later_or_never_seen_still_fails(late in 2200..9000_u64, delay in 0..60_000_u64, is_lost: bool) {
        let verdicts = |time, is_seen| {
            let mut run = step("patch: {kind: Widget, with: {a: 1}, until: Ready, within: 2s}");
            run.writes(3).sees(600, 3, false);
            if is_seen {
                run.sees(time, 4, true);
            }
            run.end_step(time);
            ["p: ", "objectLatency"].map(|name| run.check(name).verdict)
        };
        assert_eq!(verdicts(1000, true), [Pass; 2]);
        assert_eq!(verdicts(late + delay, !is_lost), [Fail; 2]);
    }
}

#[test]
fn a_status_from_before_the_write_does_not_answer_it() {
    let mut run =
        step("{patch: {kind: Widget, with: {spec: {size: 2}}, until: Ready, within: 1s}}");
    let stale = Sighting {
        labels: Default::default(),
        op: OpId(1),
        object: WIDGET.into(),
        version: 7,
        is_met: true,
        is_gone: false,
        shown: String::new(),
        is_stale: true,
    };
    run.sees(50, 7, true).writes(8).at(600, Event::ObjectSeen(stale));
    assert_eq!(run.end(9000, true).check("patch").verdict, Inconclusive);
}
