//! Judges each rate of a ramp, and how far the ramp got.

use super::{Capacity, Check, Level, expectation, steps};
use crate::{
    base::{Unit, Verdict, units::Rate},
    measure::Measurements,
    scenario::{Expectation, Ramp},
};

/// The rates that were tried, each with the index of its phase.
pub(super) fn tried(measured: &Measurements<'_>) -> Vec<(Rate, usize)> {
    let phase = |rate| {
        let name = Ramp::phase_name(rate);
        Some((rate, measured.scenario.phases.iter().position(|it| it.name == name)?))
    };
    measured.scenario.ramp.iter().flat_map(Ramp::rates).map_while(phase).collect()
}

/// Adds the expectations that failed to `broken`.
pub(super) fn judge(
    measured: &Measurements<'_>,
    ramp: &Ramp,
    broken: &mut Vec<Expectation>,
) -> (Capacity, Check) {
    let (mut levels, mut rates) = (Vec::new(), Vec::new());
    for (rate, index) in tried(measured) {
        let phase = Ramp::phase_name(rate);
        let mut checks = steps::of_phase(measured, index, &mut Vec::new());
        for limit in &ramp.limits {
            let check = expectation(measured, &limit.clone().during(&phase), broken);
            checks.push(Check { name: limit.to_string(), ..check });
        }
        let verdict = checks.iter().map(|it| it.verdict).max().unwrap_or(Verdict::Inconclusive);
        levels.push(Level { phase, rate: rate.each_second(), verdict, checks });
        rates.push(rate);
    }
    let passed = levels.iter().take_while(|level| level.verdict == Verdict::Pass).count();
    let (held, last) = (rates[..passed].last().copied(), levels.get(passed));
    let required = ramp.required();
    let verdict = match held {
        Some(held) if held.each_second() >= required.each_second() => Verdict::Pass,
        _ => last.map_or(Verdict::Inconclusive, |level| level.verdict),
    };
    let ending = match last {
        Some(level) => {
            let culprits = level.checks.iter().filter(|it| it.verdict == level.verdict);
            let culprits =
                Vec::from_iter(culprits.map(|it| format!("{} ({})", it.name, it.message)))
                    .join(" and ");
            let fate =
                if level.verdict == Verdict::Fail { "gave way" } else { "could not be judged" };
            format!("at {}, {culprits} {fate}", rates[passed])
        }
        None if passed == ramp.rates().len() => {
            "that is the top of the ramp, and nothing gave way".to_owned()
        }
        None => "the ramp ended before its top".to_owned(),
    };
    let start = held.map_or("no rate held".to_owned(), |held| format!("{held} held"));
    let held = held.map(Rate::each_second);
    let name = format!("the capacity for churn of {} is at least {required}", ramp.workload);
    let check = Check {
        value: held,
        limit: Some(required.each_second()),
        unit: Unit::Number,
        ..Check::new(name, verdict, format!("{start}; {ending}"))
    };
    (Capacity { held, levels }, check)
}
