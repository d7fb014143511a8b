//! The change of one measure, and its gate's verdict.

use serde::Serialize;

use super::{
    FEWEST_RUNS, RISK, Ratio, Run,
    interval::{log_mean, ratio},
};
use crate::{
    base::{Unit, Verdict, plural},
    report::detail::{Better, Measure},
};

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub measure: String,
    pub unit: Unit,
    /// Geometric means over the runs.
    pub base: Option<f64>,
    pub new: Option<f64>,
    /// New over base. `None` if the runs do not give one, and `note` says why.
    pub ratio: Option<Ratio>,
    pub note: Option<String>,
    pub gate: Option<Gate>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub verdict: Verdict,
    /// The ratio that must not be passed. It is below 1 where more is better.
    pub limit: f64,
    /// Whether the slack set the limit, and not the tolerance.
    pub is_slack: bool,
    /// Whether as great a fall is past it too.
    pub is_two_sided: bool,
}

/// What a gated measure is held to.
#[derive(Clone, Copy)]
pub(super) struct Bar {
    pub(super) tolerance: f64,
    pub(super) slack: f64,
    pub(super) confidence: f64,
}

pub(super) fn of(measure: &Measure, sides: &[Vec<&Run>; 2], bar: Option<Bar>) -> Change {
    let Measure { name, unit, better, .. } = measure;
    let [base, new] = sides
        .each_ref()
        .map(|runs| Vec::from_iter(runs.iter().filter_map(|run| run.measure(name))));
    let lacking = sides[0].len() + sides[1].len() - base.len() - new.len();
    let [base_never, new_never] =
        [&base, &new].map(|side| side.iter().filter(|it| it.value.is_infinite()).count());
    // Zero has no logarithm, so such a measure is shifted by its smallest step.
    let step = if matches!(unit, Unit::Seconds | Unit::Share) { 0.001 } else { 1.0 };
    let shift = if base.iter().chain(&new).any(|it| it.bounds[0] <= 0.0) { step } else { 0.0 };
    let seen = |side: &[&Measure]| Vec::from_iter(side.iter().map(|it| it.value + shift));
    let bound = |side: &[&Measure], which: usize| {
        Vec::from_iter(side.iter().map(|it| it.bounds[which] + shift))
    };
    let mean = |side: &[&Measure]| {
        Some(log_mean(&seen(side)).exp() - shift).filter(|it| it.is_finite()).map(|it| it.max(0.0))
    };
    let has_enough = base.len().min(new.len()) >= FEWEST_RUNS;
    let note = match (lacking, base_never + new_never) {
        _ if base.iter().chain(&new).any(|it| it.bounds[0] < 0.0) => {
            Some("a negative figure has no ratio".to_owned())
        }
        (0, 0) => (!has_enough).then(|| "too few runs".to_owned()),
        (_, 0) => Some(format!("no figure in {}", plural(lacking, "run"))),
        _ => Some(format!("some never finished in {base_never} base and {new_never} new runs")),
    };
    let ratio = note.is_none().then(|| {
        let confidence = bar.map_or(1.0 - RISK, |bar| bar.confidence);
        let Ratio { low, best, high } = ratio(&seen(&base), &seen(&new), confidence);
        // What the harness could not time must not pass for a change, nor hide one.
        let low = low.min(ratio(&bound(&base, 1), &bound(&new, 0), confidence).low);
        Ratio {
            low,
            best,
            high: high.max(ratio(&bound(&base, 0), &bound(&new, 1), confidence).high),
        }
    });
    let gate = bar.map(|Bar { tolerance, slack, .. }| {
        let slack = mean(&base)
            .filter(|_| *unit == Unit::Seconds)
            .map_or(0.0, |base| slack / (base + shift));
        let (floor, ceiling) = (1.0 - tolerance.max(slack), 1.0 + tolerance.max(slack));
        let (limit, allowed) = match better {
            Better::Less => (ceiling, f64::NEG_INFINITY..=ceiling),
            Better::More => (floor, floor..=f64::INFINITY),
            Better::Unknown => (ceiling, floor..=ceiling),
        };
        let verdict = match ratio {
            Some(it) if it.high < *allowed.start() || it.low > *allowed.end() => Verdict::Fail,
            Some(it) if allowed.contains(&it.low) && allowed.contains(&it.high) => Verdict::Pass,
            None if has_enough && base_never == 0 && new_never == new.len() => Verdict::Fail,
            _ => Verdict::Inconclusive,
        };
        Gate {
            verdict,
            limit,
            is_slack: slack > tolerance,
            is_two_sided: *better == Better::Unknown,
        }
    });
    Change {
        measure: name.clone(),
        unit: *unit,
        base: mean(&base),
        new: mean(&new),
        ratio,
        note,
        gate,
    }
}
