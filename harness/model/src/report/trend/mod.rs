//! Each measure over the saved runs of a scenario, and the runs at which it turned.

mod turns;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::{
    comparison::{Run, set_ups::differences},
    detail::Measure,
};
use crate::base::{Unit, Verdict, plural};

/// The chance that a scenario with no change shows a turn in any of its measures.
const RISK: f64 = 0.02;
/// A chief measure gets this many times the risk of another.
const CHIEF: f64 = 4.0;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trend {
    pub scenario: String,
    /// From the oldest on.
    pub runs: Vec<Entry>,
    /// Those that turned come first.
    pub measures: Vec<Line>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its folder.
    pub name: String,
    pub started_at: String,
    pub verdict: Verdict,
    /// How its set-up differs from that of the run before.
    pub changes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub name: String,
    pub unit: Unit,
    pub is_chief: bool,
    /// One for each run. `None` if it has none, or it falls on what never finished.
    pub values: Vec<Option<f64>>,
    pub turns: Vec<Turn>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    /// The first run at the new level, counted from 1.
    pub run: usize,
    /// The medians on either side.
    pub before: f64,
    pub after: f64,
}

/// One for each scenario. Runs that began in the same second go by their names, `9` before `10`.
pub fn trends(runs: &[(String, Run)]) -> Vec<Trend> {
    let mut by_scenario: BTreeMap<&str, Vec<&(String, Run)>> = BTreeMap::new();
    for named in runs {
        by_scenario.entry(&named.1.report.scenario).or_default().push(named);
    }
    by_scenario.into_iter().map(|(scenario, runs)| trend(scenario, runs)).collect()
}

fn trend(scenario: &str, mut runs: Vec<&(String, Run)>) -> Trend {
    runs.sort_by_key(|(name, run)| (&run.report.setup.started_at, name.len(), name));
    let (all, mut seen) = (runs.len(), HashSet::new());
    runs.retain(|it| seen.insert(it.1.fingerprint()));
    let mut notes = Vec::new();
    if runs.len() < all {
        notes.push(format!("{} left out as a copy of another", plural(all - runs.len(), "run")));
    }
    match runs.iter().filter(|it| !it.1.is_complete).count() {
        0 => {}
        count => notes.push(format!("{} ended early, and gave no figures", plural(count, "run"))),
    }
    if runs.iter().filter(|it| it.1.is_complete).count() < 2 * turns::FEWEST_ON_A_SIDE {
        notes.push(format!("a turn needs {} runs on either side", turns::FEWEST_ON_A_SIDE));
    }
    let mut names = BTreeSet::new();
    let known = Vec::from_iter(
        runs.iter().rev().flat_map(|it| &it.1.measures).filter(|it| names.insert(&it.name)),
    );
    // A measure that never varies cannot turn by chance, and so takes none of the risk.
    let weight = |it: &Measure| if it.is_chief { CHIEF } else { 1.0 };
    let varies = |it: &&&Measure| {
        runs.iter().filter_map(|run| run.1.measure(&it.name)).any(|other| other.value != it.value)
    };
    let all: f64 = known.iter().filter(varies).map(|it| weight(it)).sum();
    let mut measures =
        Vec::from_iter(known.iter().map(|it| line(it, &runs, RISK * weight(it) / all.max(CHIEF))));
    measures.sort_by_key(|it| (it.turns.is_empty(), !it.is_chief));
    let entries = runs.iter().enumerate().map(|(index, (name, run))| {
        // One that did not boot knows too little of its set-up.
        let before = runs[..index].iter().rfind(|it| it.1.is_complete).filter(|_| run.is_complete);
        Entry {
            name: name.clone(),
            started_at: run.report.setup.started_at.clone(),
            verdict: run.report.verdict,
            changes: before.map_or_else(Vec::new, |it| differences(&[&it.1], &[run])),
        }
    });
    Trend { scenario: scenario.to_owned(), runs: entries.collect(), measures, notes }
}

fn line(
    Measure { name, unit, is_chief, .. }: &Measure,
    runs: &[&(String, Run)],
    risk: f64,
) -> Line {
    let value = |(_, run): &&(String, Run)| {
        Some(run.measure(name)?.value).filter(|it| it.is_finite() && run.is_complete)
    };
    let values = Vec::from_iter(runs.iter().map(value));
    let (places, known): (Vec<usize>, Vec<f64>) =
        values.iter().enumerate().filter_map(|(index, it)| Some((index, (*it)?))).unzip();
    // The kernel counts CPU time in ticks of 10 ms.
    let least_step = match unit {
        Unit::Seconds if name.starts_with("cpuTime ") => 0.05,
        Unit::Seconds => 0.002,
        Unit::Bytes | Unit::Number | Unit::PerSecond | Unit::Share => 0.0,
    };
    // Only what is above zero has a logarithm.
    let lowest = known.iter().copied().fold(f64::INFINITY, f64::min);
    let shift = if lowest > 0.0 {
        0.0
    } else {
        known.iter().map(|it| it.abs()).fold(1e-3, f64::max) - lowest
    };
    let found = turns::of(&Vec::from_iter(known.iter().map(|it| it + shift)), least_step, risk);
    let bounds = [&[0], &found[..], &[known.len()]].concat();
    let turns = bounds.windows(3).map(|it| Turn {
        run: places[it[1]] + 1,
        before: turns::median(&known[it[0]..it[1]]),
        after: turns::median(&known[it[1]..it[2]]),
    });
    Line { name: name.clone(), unit: *unit, is_chief: *is_chief, turns: turns.collect(), values }
}
