//! Operations that overlap, repeat, are cut short or are meant to be refused.

use super::*;
use crate::{
    history::{CommandOutcome, Sighting},
    plan::{Op, OpId, for_each_op},
    report::{
        Verdict,
        Verdict::{Fail, Inconclusive, Pass},
    },
};

/// A run whose one phase has begun, with the operations of its steps.
fn phase(steps: &str) -> (Run, Vec<Op>) {
    let mut run = Run::of(&format!(
        "phases: [{{name: p, steps: [{steps}]}}]\nexpect: [objectLatency.max < 1h]"
    ));
    let mut ops = Vec::new();
    for_each_op(&run.scenario, |op| ops.push(op.clone()));
    run.at(0, Event::PhaseStarted { phase: 0 });
    (run, ops)
}

impl Run {
    fn write(&mut self, time: u64, op: u32, object: &str) -> &mut Self {
        let (op, object) = (OpId(op), object.to_owned());
        self.at(
            time,
            Event::ObjectRequested {
                op,
                object: object.clone(),
                due: ms(time),
                is_awaited: true,
                verb: None,
            },
        );
        self.at(time, Event::ObjectWritten { op, object, version: 1 })
            .at(time, Event::OpUnderWay { op })
    }

    fn met(&mut self, time: u64, op: u32, object: &str) -> &mut Self {
        let (op, object) = (OpId(op), object.to_owned());
        self.at(
            time,
            Event::ObjectSeen(Sighting {
                labels: Default::default(),
                op,
                object,
                version: 2,
                is_met: true,
                is_gone: false,
                shown: String::new(),
                is_stale: false,
            }),
        )
    }

    fn finish(&mut self, time: u64, op: u32) -> &mut Self {
        self.at(time, Event::OpEnded { op: OpId(op), timed_out: false })
    }

    fn outcome(&self, name: &str) -> (Verdict, Option<f64>) {
        let check = self.check(name);
        (check.verdict, check.value)
    }
}

const PATCH: &str = "patch: {kind: a, with: {}, until: Ready, within: 2s}";

#[test]
fn each_branch_has_its_own_clock_and_verdict_even_on_one_object() {
    let (mut run, ops) = phase(&format!("parallel: [{PATCH}, {PATCH}]"));
    run.begin_op(0, &ops[0]).write(0, 1, "a/x").begin_op(500, &ops[1]).write(500, 2, "a/x");
    run.met(1500, 2, "a/x").finish(1510, 2).met(9000, 1, "a/x").finish(9010, 1);
    assert_eq!(
        [run.outcome("(branch 1)"), run.outcome("(branch 2)")],
        [(Fail, Some(9.0)), (Pass, Some(1.0))]
    );
}

#[test]
fn a_branch_is_not_ended_by_its_neighbours_end() {
    let (mut run, ops) = phase("parallel: [scale: {workload: web, to: 1, within: 2s}, sleep: 1s]");
    run.begin_op(0, &ops[0])
        .scale(0, 1)
        .begin_op(0, &ops[1])
        .finish(1000, 2)
        .started(1200, 1500, 0)
        .finish(1510, 1);
    assert_eq!(run.outcome("scale web"), (Pass, Some(1.5)));
}

#[test]
fn one_late_round_fails_a_loop_however_many_pass() {
    for (rounds, checks) in [(3_u32, 3), (30, 1)] {
        let (mut run, mut ops) = phase(&format!("repeat: {{times: {rounds}, steps: [{PATCH}]}}"));
        for round in 0..rounds {
            let (start, time) = (u64::from(round) * 5000, if round == 1 { 3000 } else { 10 });
            ops[0].place.rounds = vec![round];
            run.begin_op(start, &ops[0])
                .write(start, round + 1, "a/x")
                .met(start + time, round + 1, "a/x")
                .finish(start + time, round + 1);
        }
        let found =
            Vec::from_iter(run.report().checks.into_iter().filter(|it| it.name.contains("patch")));
        let failed = Vec::from_iter(
            found
                .iter()
                .filter(|it| it.verdict != Pass)
                .map(|it| format!("{}: {}", it.name, it.message)),
        );
        assert!(
            found.len() == checks && failed.len() == 1 && failed[0].contains("round 1"),
            "{found:#?}"
        );
    }
}

#[test]
fn a_background_step_that_never_began_cannot_pass_if_it_was_to_check_or_break_something() {
    let (mut run, ops) = phase(&format!(
        "background: [sleep: 1h, {PATCH}, stopHeartbeats: {{}}, rollout: {{workload: web}}], sleep: 1s"
    ));
    run.begin_op(0, &ops[0])
        .begin_op(0, &ops[4])
        .finish(1000, 2)
        .finish(1000, 1)
        .at(1000, Event::PhaseEnded { phase: 0 });
    assert_eq!([run.check("patch").verdict, run.check("heartbeats").verdict], [Inconclusive; 2]);
    assert_eq!(
        run.report().skipped,
        ["p: roll web (background): the phase's other steps ended before it began"]
    );
}

#[test]
fn a_counted_loop_in_the_background_cannot_pass_on_some_of_its_rounds() {
    for (end, missing) in [("times: 3", 1), ("times: 1", 0), ("times: 3, for: 1h", 0)] {
        let (mut run, ops) =
            phase(&format!("background: [repeat: {{{end}, steps: [{PATCH}]}}], sleep: 1s"));
        run.begin_op(0, &ops[0]).write(0, 1, "a/x").met(10, 1, "a/x").finish(10, 1);
        let checks = run.at(1000, Event::PhaseEnded { phase: 0 }).report().checks;
        let open =
            checks.iter().filter(|it| it.name.contains("patch") && it.verdict == Inconclusive);
        assert_eq!(open.count(), missing, "{end}: {checks:#?}");
    }
}

#[test]
fn a_scale_that_is_cut_short_owes_what_it_asked_for() {
    for (started, verdict) in [(2, Pass), (1, Fail)] {
        let (mut run, ops) =
            phase("background: [scale: {workload: web, to: 9, rate: 1/s}], sleep: 1s");
        run.begin_op(0, &ops[0])
            .scale(0, 2)
            .of_op(1000, |op| Event::OpCutShort { op, replicas: Some(2) });
        (0..started).for_each(|pod| _ = run.started(1100, 1200, pod));
        assert_eq!(run.end(100_000, started < 2).check("scale").verdict, verdict);
    }
}

#[test]
fn a_write_that_is_to_be_refused_passes_only_with_that_refusal() {
    for (refusal, verdict) in [(Some(true), Pass), (Some(false), Fail), (None, Fail)] {
        let (mut run, ops) = phase("patch: {kind: a, with: {}, expectRefusal: quota}");
        let object = || "a/x".to_owned();
        run.begin_op(0, &ops[0]).of_op(0, |op| Event::ObjectRequested {
            op,
            object: object(),
            due: ms(0),
            is_awaited: false,
            verb: None,
        });
        run.of_op(5, |op| match refusal {
            Some(is_expected) => {
                Event::ObjectRefused { op, object: object(), message: String::new(), is_expected }
            }
            None => Event::ObjectWritten { op, object: object(), version: 1 },
        });
        assert_eq!(run.under_way(5).end(6, false).check("is refused").verdict, verdict);
    }
    let (mut run, ops) = phase("patch: {kind: a, with: {}, expectRefusal: quota}");
    assert_eq!(
        run.begin_op(0, &ops[0]).under_way(5).end(6, false).check("is refused").verdict,
        Fail
    );
}

#[test]
fn a_command_passes_only_if_it_succeeds_in_time() {
    for (time, code, verdict) in
        [(500, Some(0), Pass), (1500, Some(0), Fail), (500, Some(1), Fail), (5000, None, Fail)]
    {
        let (mut run, ops) = phase("run: {command: [a], within: 1s}");
        let outcome = CommandOutcome {
            status: code.map(|it: i32| it.to_string()),
            is_success: code == Some(0),
            log: "log".into(),
            last_lines: vec!["oops".into()],
        };
        run.begin_op(0, &ops[0])
            .of_op(time, |op| Event::CommandEnded { op, outcome: outcome.into() })
            .end(time, code.is_none());
        let check = run.check("run a");
        assert_eq!(
            (check.verdict, check.evidence.len()),
            (verdict, usize::from(verdict == Fail)),
            "{check:?}"
        );
    }
}

#[test]
fn a_node_step_whose_selector_chose_nothing_fails() {
    let (mut run, ops) = phase("drain: {selector: pool=none}, cordon: {selector: pool=none}");
    run.begin_op(0, &ops[0]).end(1, false).begin_op(2, &ops[1]).end(3, false);
    assert_eq!([run.check("drain").verdict, run.check("cordon").verdict], [Fail; 2]);
}
