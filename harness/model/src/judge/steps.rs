//! The checks on a phase's steps: one for each operation that waits, or that did not take place.

use std::collections::BTreeMap;

use super::{Check, Measurements, beside, seconds, uncertainty, waits};
use crate::{
    base::Verdict,
    history::Event,
    measure::{NEVER, OpRun, Sample, Window},
    plan::{Action, Effect, Op, Place, Plan, Target, WaitCondition},
    scenario::Expectation,
};

pub(crate) const MISSED: &str = "it hit nothing: the target made no such call";

/// A step that ran more often than this has one check, for its worst round.
const MOST_ROUNDS_SHOWN: usize = 20;

/// Adds the background steps that the phase's end left out, and that need no check, to `skipped`.
pub(super) fn of_phase(
    measured: &Measurements<'_>,
    index: usize,
    skipped: &mut Vec<String>,
) -> Vec<Check> {
    let phase = &measured.scenario.phases[index];
    let first = measured.ops.partition_point(|run| run.op.place.phase < index);
    let mut by_step: BTreeMap<Vec<usize>, Vec<(&OpRun<'_>, Check)>> = BTreeMap::new();
    let mut begun: BTreeMap<&[usize], Vec<u32>> = BTreeMap::new();
    for run in measured.ops[first..].iter().take_while(|run| run.op.place.phase == index) {
        let Place { path, rounds, .. } = &run.op.place;
        let counts = begun.entry(path).or_insert_with(|| vec![0; rounds.len()]);
        counts
            .iter_mut()
            .zip(rounds)
            .for_each(|(count, round)| *count = round.saturating_add(1).max(*count));
        let check = of_run(measured, &phase.name, run);
        by_step.entry(run.op.place.path.clone()).or_default().extend(check.map(|it| (run, it)));
    }
    let mut checks: BTreeMap<_, _> =
        by_step.into_iter().map(|(path, runs)| (path, folded(&phase.name, runs))).collect();

    let has_ended = measured.phases.get(index).is_some_and(|it| it.end.is_some());
    Plan::of_phase(phase, index, measured.scenario).for_each_op(measured.scenario, &mut |op| {
        let of_step = checks
            .entry(op.place.path.clone())
            .or_insert_with(|| Vec::from_iter(of_missing(&phase.name, op, has_ended, skipped)));
        if let Some(counts) = begun.remove(&op.place.path[..])
            && has_ended
            && op.place.is_background
        {
            of_step.extend(of_missing_rounds(&phase.name, op, &counts));
        }
    });
    checks.into_values().flatten().collect()
}

fn of_run(measured: &Measurements<'_>, phase: &str, run: &OpRun<'_>) -> Option<Check> {
    let name = || run.op.place.title(phase, &run.op.label);
    if matches!(run.effect(), Some(Effect::Disrupted { nodes, .. }) if nodes.is_empty()) {
        return Some(Check::new(name(), Verdict::Fail, "there is no such node"));
    }
    if let Some(Effect::Disturbed { .. }) = run.effect() {
        return Some(
            match measured
                .events()
                .any(|it| matches!(it, Event::Disturbed { op } if *op == run.op.op))
            {
                true => Check::new(name(), Verdict::Pass, "it took effect"),
                false => Check::inconclusive(name(), MISSED),
            },
        );
    }
    let seconds = Some(run.end.unwrap_or(measured.end).since(run.start).as_secs_f64());
    run.progress
        .as_ref()
        .map(|progress| Check { seconds, ..waits::check(measured, name(), run, progress) })
}

fn checks_or_breaks(op: &Op) -> bool {
    let is_expectation = |it: &Target| {
        it.within.or(it.hold).is_some()
            || matches!(it.condition, WaitCondition::Answered | WaitCondition::Exited)
    };
    op.target.as_ref().is_some_and(is_expectation)
        || op.effect.as_ref().is_some_and(Effect::is_fault)
}

/// `begun` says how far the step got in each loop that holds it.
fn of_missing_rounds(phase: &str, op: &Op, begun: &[u32]) -> Option<Check> {
    let (begun, promised) =
        begun.iter().zip(&op.place.promised).find(|(begun, promised)| begun < promised)?;
    let name = Place { rounds: Vec::new(), ..op.place.clone() }.title(phase, &op.label);
    let cause = format!("the phase's other steps ended after {begun} of its {promised} rounds");
    checks_or_breaks(op).then(|| Check::inconclusive(format!("{name}, in the later rounds"), cause))
}

/// A step that never began cannot pass if it expects something, or was to break something.
fn of_missing(
    phase: &str,
    op: &Op,
    has_phase_ended: bool,
    skipped: &mut Vec<String>,
) -> Option<Check> {
    let name = op.place.title(phase, &op.label);
    let limit = op.target.as_ref().and_then(|it| seconds(it.within?));
    if !(has_phase_ended && op.place.is_background) {
        return op.target.as_ref().map(|_| Check {
            limit,
            ..Check::inconclusive(name, "the run ended before this step")
        });
    }
    if checks_or_breaks(op) {
        return Some(Check {
            limit,
            ..Check::inconclusive(name, "the phase's other steps ended before this one began")
        });
    }
    if !matches!(op.action, Action::Sleep(_)) {
        skipped.push(format!("{name}: the phase's other steps ended before it began"));
    }
    None
}

/// The checks of one step's rounds, or if there are many, one for them all.
fn folded(phase: &str, rounds: Vec<(&OpRun<'_>, Check)>) -> Vec<Check> {
    if rounds.len() <= MOST_ROUNDS_SHOWN {
        return rounds.into_iter().map(|(_, check)| check).collect();
    }
    let (first, count) = (rounds[0].0.op, rounds.len());
    let name = Place { rounds: Vec::new(), ..first.place.clone() }.title(phase, &first.label);
    let missed = rounds.iter().filter(|(_, check)| check.verdict != Verdict::Pass).count();
    let seconds = rounds.iter().map(|(_, check)| check.seconds).sum();
    let time = |check: &Check| check.value.unwrap_or(f64::INFINITY);
    let worst = rounds
        .into_iter()
        .max_by(|(_, a), (_, b)| a.verdict.cmp(&b.verdict).then(time(a).total_cmp(&time(b))));
    Vec::from_iter(worst.map(|(run, check)| {
        let round = Vec::from_iter(run.op.place.rounds.iter().map(u32::to_string)).join(".");
        let step = if run.op.label == first.label {
            String::new()
        } else {
            format!(" ({})", run.op.label)
        };
        let message = format!(
            "{} of {count} rounds passed; the worst was round {round}{step}: {}",
            count - missed,
            check.message
        );
        Check { name: format!("{name}, in each round"), message, seconds, ..check }
    }))
}

/// From the start of a phase's first step to the end of its last, or the same over all phases.
pub(super) fn duration(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
) -> Check {
    let phases =
        Vec::from_iter(measured.phases.iter().filter(|it| window.time.contains(&it.start)));
    if phases.is_empty() {
        return Check::inconclusive(expectation, "no such phase began");
    }
    let times = Vec::from_iter(
        phases.iter().map(|it| measured.gaps.time(it.start, it.end.unwrap_or(measured.end), true)),
    );
    let (least, seen) =
        (times.iter().map(|it| it.best).sum(), times.iter().map(|it| it.seen).sum());
    let has_given_up = measured.history.records.iter().any(|it| {
        matches!(it.event, Event::OpEnded { timed_out: true, .. }) && window.time.contains(&it.at)
    });
    let is_whole = !has_given_up
        && phases.iter().all(|it| it.end.is_some())
        && (expectation.during.is_some() || measured.history.cut_short.is_none());
    let (limit, most) = (expectation.that.time(), if is_whole { seen } else { NEVER });
    let verdict = expectation.that.comparison.judge(least, most, limit);
    let message = format!("{}, limit {}", beside(seen, limit), expectation.that.limit_text());
    let doubt = if is_whole {
        uncertainty(Sample { best: least, seen, worst: most })
    } else {
        "its steps did not all finish".to_owned()
    };
    Check {
        value: seconds(seen),
        limit: seconds(limit),
        ..Check::new(expectation, verdict, message)
    }
    .doubted((verdict == Verdict::Inconclusive).then_some(&doubt))
}
