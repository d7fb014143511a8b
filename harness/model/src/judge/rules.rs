//! Whether each rule stood in for its controller.

use std::collections::BTreeMap;

use super::Check;
use crate::{
    base::{Verdict, plural},
    history::Event,
    measure::Measurements,
};

/// A rule that did nothing, or not all that it should, leaves the run a different test.
pub(super) fn acted(measured: &Measurements<'_>) -> Vec<Check> {
    let counts = BTreeMap::from_iter(measured.events().filter_map(|event| match event {
        Event::RuleCounted { rule, accepted, problem } => {
            Some((*rule, (*accepted, problem.as_deref())))
        }
        _ => None,
    }));
    let checks = measured.scenario.rules.iter().enumerate().map(|(index, rule)| {
        let name = format!("rule {} acts on {}", index + 1, rule.kind);
        match counts.get(&index) {
            Some((_, Some(problem))) => Check::inconclusive(name, problem),
            Some((0, None)) if measured.history.cut_short.is_none() => {
                Check::inconclusive(name, "no object was in its state for as long as its delay")
            }
            Some((accepted @ 1.., None)) => {
                Check::new(name, Verdict::Pass, plural(*accepted, "time"))
            }
            Some(_) | None => Check::inconclusive(name, "the run ended early"),
        }
    });
    checks.collect()
}
