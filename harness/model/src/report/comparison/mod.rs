//! Whether one set of runs is worse than another. Each run counts once, whatever its number of
//! pods: the pods of one run share its luck.

mod change;
mod interval;
pub(super) mod set_ups;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use change::Bar;
pub use change::{Change, Gate};
pub use interval::Ratio;
use serde::Serialize;

use super::FORMAT_VERSION;
use crate::{
    base::{Verdict, digest, plural},
    judge::ACCOUNTING,
    report::{
        Report,
        detail::{Detail, Measure},
    },
};

/// Two runs give an interval, but one too wide for any use.
pub const FEWEST_RUNS: usize = 3;
/// The chance that any of the gates' intervals misses the truth.
const RISK: f64 = 0.05;
/// Medians, since a p99 varies too much from run to run for a few runs to settle it.
const DEFAULT_GATES: [&str; 2] = ["podStartup.p50", "podDeletion.p50"];

#[derive(Debug, Clone)]
pub struct Run {
    pub(super) report: Report,
    scenario: serde_json::Value,
    pub(super) is_complete: bool,
    pub(super) measures: Vec<Measure>,
}

impl Run {
    pub fn new(report: &Report, detail: &Detail) -> Self {
        Self {
            report: report.clone(),
            scenario: detail.scenario.clone(),
            is_complete: detail.is_complete,
            measures: detail.measures.clone(),
        }
    }

    /// Tells a copy of a run from another run.
    pub(super) fn fingerprint(&self) -> u64 {
        digest(0, &serde_json::to_string(&self.report).unwrap_or_default())
    }

    pub(super) fn measure(&self, name: &str) -> Option<&Measure> {
        self.measures.iter().find(|it| it.name == name)
    }
}

#[derive(Debug, Clone)]
pub struct Rules {
    /// The measures that decide, each with any tolerance of its own. Empty for the default ones.
    pub gates: Vec<(String, Option<f64>)>,
    /// The share by which a measure may get worse.
    pub tolerance: f64,
    /// The seconds by which a time may get worse, if that is more and it has no tolerance of its own.
    pub slack: f64,
    /// Whether to give every leg and phase, and not only the chief measures.
    pub is_full: bool,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub format_version: u32,
    /// A fail is a regression.
    pub verdict: Verdict,
    pub message: String,
    /// That of each gate's interval. The other measures have 0.95.
    pub confidence: f64,
    pub scenarios: Vec<Compared>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Compared {
    pub scenario: String,
    pub base_runs: usize,
    pub new_runs: usize,
    /// How the set-ups differ.
    pub differences: Vec<String>,
    /// The runs that were left out, or did not pass.
    pub notes: Vec<String>,
    /// The gates come first.
    pub changes: Vec<Change>,
}

/// The usable runs of one scenario.
struct Pair<'r> {
    scenario: &'r str,
    sides: [Vec<&'r Run>; 2],
    notes: Vec<String>,
    /// Why the new runs' figures may flatter them.
    doubt: Option<String>,
    /// The checks that a new run failed, and no base run did.
    new_failures: Vec<String>,
}

/// Refuses a gate on a measure that no run has, and a run that is on both sides.
pub fn compare(base: &[Run], new: &[Run], rules: &Rules) -> Result<Comparison, String> {
    let in_base = BTreeSet::from_iter(base.iter().map(|run| run.fingerprint()));
    if let Some(run) = new.iter().find(|run| in_base.contains(&run.fingerprint())) {
        return Err(format!(
            "the run of {} that began at {} is in both sets, where it can show no change",
            run.report.scenario, run.report.setup.started_at
        ));
    }
    let names = BTreeSet::from_iter(base.iter().chain(new).map(|run| run.report.scenario.as_str()));
    let pairs = Vec::from_iter(names.into_iter().map(|name| Pair::of(name, [base, new])));
    let known =
        BTreeSet::from_iter(pairs.iter().flat_map(Pair::measures).map(|it| it.name.as_str()));
    if let Some((name, _)) =
        rules.gates.iter().find(|it| !known.is_empty() && !known.contains(it.0.as_str()))
    {
        let near = crate::base::near_name(name, known.iter().copied());
        return Err(format!(
            "--gate: no run has the measure `{}`{}. `--all` lists them. A p90 needs 10 samples and a p99 100, and a histogram's are left out",
            name.escape_debug(),
            near.map(|it| format!(", and the nearest is `{it}`")).unwrap_or_default()
        ));
    }
    let defaults = DEFAULT_GATES.map(|name| (name.to_owned(), None));
    let gates = if rules.gates.is_empty() { &defaults[..] } else { &rules.gates };
    let gate = |name: &str| gates.iter().rfind(|it| it.0 == name).map(|it| it.1);
    let count = pairs.iter().flat_map(Pair::measures).filter(|it| gate(&it.name).is_some()).count();
    // Bonferroni's correction.
    let confidence = 1.0 - RISK / count.max(1) as f64;
    let bar = |own: Option<f64>| Bar {
        tolerance: own.unwrap_or(rules.tolerance),
        slack: if own.is_some() { 0.0 } else { rules.slack },
        confidence,
    };
    let scenarios = Vec::from_iter(pairs.iter().map(|pair| {
        let shown = pair
            .measures()
            .into_iter()
            .filter(|it| rules.is_full || gate(&it.name).is_some() || it.is_chief);
        let mut changes =
            Vec::from_iter(shown.map(|it| change::of(it, &pair.sides, gate(&it.name).map(bar))));
        changes.sort_by_key(|it| it.gate.is_none());
        let [base, new] = &pair.sides;
        let differences = if base.is_empty() || new.is_empty() {
            Vec::new()
        } else {
            set_ups::differences(base, new)
        };
        Compared {
            scenario: pair.scenario.to_owned(),
            base_runs: base.len(),
            new_runs: new.len(),
            differences,
            notes: pair.notes.clone(),
            changes,
        }
    }));
    let (verdict, message) = conclusion(&scenarios, &pairs);
    Ok(Comparison { format_version: FORMAT_VERSION, verdict, message, confidence, scenarios })
}

impl Comparison {
    /// Keeps it from passing, since an error or an interrupt left some of its runs out.
    pub fn with_missing_runs(mut self, count: usize) -> Self {
        if count > 0 {
            self.message += &format!("; but it ended early, without {}", plural(count, "run"));
            self.verdict = self.verdict.max(Verdict::Inconclusive);
        }
        self
    }

    /// Keeps it from passing, since a run that could not be read may have been the slow one.
    pub fn with_damaged_runs(mut self, count: usize) -> Self {
        if count > 0 {
            self.message += &format!("; but {} could not be read", plural(count, "run"));
            self.verdict = self.verdict.max(Verdict::Inconclusive);
        }
        self
    }
}

fn conclusion(scenarios: &[Compared], pairs: &[Pair<'_>]) -> (Verdict, String) {
    let doubt = pairs.iter().find_map(|it| it.doubt.as_deref());
    let new_failures = Vec::from_iter(pairs.iter().flat_map(|it| &it.new_failures).cloned());
    let gates = |verdict| {
        let all = scenarios.iter().flat_map(|it| it.changes.iter().map(move |change| (it, change)));
        let chosen =
            all.filter(|(_, change)| change.gate.is_some_and(|gate| gate.verdict == verdict));
        Vec::from_iter(chosen.map(|(it, change)| format!("{} in {}", change.measure, it.scenario)))
    };
    let [passed, open, failed] = [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail].map(gates);
    let short = scenarios.iter().find(|it| it.base_runs.min(it.new_runs) < FEWEST_RUNS);
    match short {
        _ if !failed.is_empty() => {
            (Verdict::Fail, format!("a regression past the tolerance: {}", failed.join(", ")))
        }
        _ if !new_failures.is_empty() => (
            Verdict::Fail,
            format!("new runs failed what no base run did: {}", new_failures.join(", ")),
        ),
        Some(Compared { scenario, base_runs, new_runs, .. }) => (
            Verdict::Inconclusive,
            format!(
                "too few runs: {scenario} has {base_runs} and {new_runs}, and each side needs {FEWEST_RUNS}"
            ),
        ),
        _ if let Some(doubt) = doubt => (Verdict::Inconclusive, doubt.to_owned()),
        _ if !open.is_empty() => (
            Verdict::Inconclusive,
            format!("these runs cannot settle {}; more runs narrow an interval", open.join(", ")),
        ),
        _ if passed.is_empty() => {
            (Verdict::Inconclusive, "no measure gates: name one with --gate".to_owned())
        }
        _ => (
            Verdict::Pass,
            format!(
                "no regression past the tolerance in {}",
                plural(passed.len(), "gated measure")
            ),
        ),
    }
}

impl<'r> Pair<'r> {
    fn of(scenario: &'r str, all: [&'r [Run]; 2]) -> Self {
        let (mut sides, mut notes) = ([Vec::new(), Vec::new()], Vec::new());
        for ((runs, kept), side) in all.into_iter().zip(&mut sides).zip(["base", "new"]) {
            let (mut cut_short, mut copies, mut seen) = (0, 0, BTreeSet::new());
            for run in runs.iter().filter(|run| run.report.scenario == scenario) {
                match run.is_complete {
                    false => cut_short += 1,
                    // A copy would narrow the interval with no new evidence.
                    true if !seen.insert(run.fingerprint()) => copies += 1,
                    true => kept.push(run),
                }
            }
            let amiss = kept.iter().filter(|run| run.report.verdict != Verdict::Pass).count();
            for (count, what) in [
                (cut_short, "left out, having ended early"),
                (copies, "left out as a copy of another"),
                (amiss, "did not pass"),
            ] {
                notes.extend(
                    (count > 0)
                        .then(|| format!("{} {what}", plural(count, &format!("{side} run")))),
                );
            }
        }
        // A run that ended early can have failed a check, as when its process died.
        let checks = |side: usize, verdict| {
            let runs = all[side].iter().filter(|run| run.report.scenario == scenario);
            let checks = runs.flat_map(|run| &run.report.checks).filter(|it| it.verdict == verdict);
            BTreeSet::from_iter(checks.map(|check| &check.name))
        };
        let failed = checks(1, Verdict::Fail);
        let new_failures = failed
            .difference(&checks(0, Verdict::Fail))
            .map(|check| format!("`{check}` in {scenario}"))
            .collect();
        let is_undecided =
            |run: &&Run| run.report.checks.iter().any(|it| it.verdict == Verdict::Inconclusive);
        let has_lost_pods = |run: &&Run| {
            run.report.checks.iter().any(|it| it.name == ACCOUNTING && it.verdict != Verdict::Pass)
        };
        let doubt = if all[1].iter().any(|run| run.report.scenario == scenario && !run.is_complete)
        {
            Some(format!("a new run of {scenario} ended early, and may have been the slow one"))
        } else if sides[1].iter().any(has_lost_pods) {
            Some(format!(
                "a new run of {scenario} cannot account for every pod, which no median shows"
            ))
        } else if !sides[1].is_empty() && sides[1].iter().all(is_undecided) {
            Some(format!("each new run of {scenario} has a check that is inconclusive"))
        } else {
            None
        };
        Self { scenario, sides, notes, doubt, new_failures }
    }

    /// One of each name, in the order of the runs.
    fn measures(&self) -> Vec<&'r Measure> {
        let mut seen = BTreeSet::new();
        self.sides
            .iter()
            .flatten()
            .flat_map(|run| &run.measures)
            .filter(|it| seen.insert(&it.name))
            .collect()
    }
}
