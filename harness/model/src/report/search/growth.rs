//! How each cost of a sweep grows, and the verdicts on that.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use serde::{Deserialize, Serialize};

use super::{
    SearchReport, Trial,
    fit::{Exponent, fit, mean},
};
use crate::{
    base::{
        ParseError, Unit, Verdict,
        names::{CONTROLLER_MANAGER, SCHEDULER},
        plural, unknown_name, wildcard,
    },
    judge::Check,
    report::detail::Measure,
    scenario::Scenario,
};

/// Sorting, at n log n, stays below this over a range of sizes such as 50 to 400.
const FASTER_THAN_LINEAR: f64 = 1.25;
const PROJECTED_FACTOR: f64 = 10.0;
/// A wider interval of the exponent leaves a projection open by more than a hundred times.
const WIDEST_PROJECTED: f64 = 2.0;

/// A limit on how a measure may grow: `MEASURE=constant`, `=linear`, `=quadratic`, or `MEASURE<1.2`.
///
/// A word allows any exponent that is nearer to it than to the next. `*` in the name stands for any text.
#[derive(Debug, Clone, PartialEq)]
pub struct Gate {
    measure: String,
    limit: f64,
}

impl FromStr for Gate {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let by_word = text.rsplit_once('=').and_then(|(name, word)| {
            let words = [["constant", "0"], ["linear", "1"], ["quadratic", "2"]];
            Some((name, words.iter().position(|it| it.contains(&word.trim()))? as f64 + 0.5))
        });
        let by_number = || {
            text.rsplit_once('<').and_then(|(name, limit)| Some((name, limit.trim().parse().ok()?)))
        };
        let gate = by_word.or_else(by_number).filter(|it| {
            !it.0.trim().is_empty() && !it.0.ends_with('<') && it.1 > 0.0 && it.1 < 4.0
        });
        gate.map(|(name, limit)| Self { measure: name.trim().to_owned(), limit }).ok_or_else(|| {
            ParseError("expected MEASURE=constant, =linear or =quadratic, or MEASURE<EXPONENT with one between 0 and 4".into())
        })
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} grows with an exponent under {}", self.measure, self.limit)
    }
}

/// How one cost grows with the size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Curve {
    /// As a gate spells it.
    pub name: String,
    /// That of its values.
    pub unit: Unit,
    /// Whether it is judged with no gate.
    pub is_count: bool,
    /// Whether it is shown without being asked for.
    pub is_chief: bool,
    /// By rising size.
    pub points: Vec<Point>,
    /// That of the part which grows.
    pub exponent: Exponent,
    /// The part that does not.
    pub fixed: f64,
    /// What the fit gives at ten times the largest size. It was not measured.
    pub projection: f64,
}

/// The runs at one size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// The parameter's value.
    pub size: u64,
    /// One for each run.
    pub values: Vec<f64>,
}

impl Curve {
    /// What the fit gives at `size`.
    pub fn fitted(&self, size: f64) -> f64 {
        let largest = self.points.last().map_or(1.0, |it| it.size as f64);
        self.fixed
            + (self.projection - self.fixed)
                * (size / largest / PROJECTED_FACTOR).powf(self.exponent.best)
    }

    /// The mean at each size.
    #[doc(hidden)]
    pub fn course(&self) -> String {
        Vec::from_iter(self.points.iter().map(|it| self.unit.show(mean(&it.values)))).join(" → ")
    }

    #[doc(hidden)]
    pub fn growth(&self) -> String {
        let Exponent { low, best, high } = self.exponent;
        format!("{best:.2} ({low:.2} to {high:.2})")
    }

    #[doc(hidden)]
    pub fn projected(&self) -> String {
        if self.exponent.high - self.exponent.low > WIDEST_PROJECTED {
            return "too unclear".to_owned();
        }
        let size = self.points.last().map_or(0.0, |it| it.size as f64) * PROJECTED_FACTOR;
        format!("{} at {size}", self.unit.show(self.projection))
    }

    fn line(&self) -> String {
        format!("{} went {}, with the exponent {}", self.name, self.course(), self.growth())
    }

    fn is_superlinear(&self) -> bool {
        self.is_count && self.exponent.low > FASTER_THAN_LINEAR
    }
}

/// kubegale's own calls are the load, and its nodes' heartbeats grow with the nodes times the time.
fn is_count(measure: &Measure, scenario: &Scenario) -> bool {
    let (name, client) = (&measure.name, measure.name.rsplit(" for ").next().unwrap_or_default());
    let is_under_test = [CONTROLLER_MANAGER, SCHEDULER].contains(&client)
        || scenario.processes.get(client).is_some_and(|it| !it.node_daemon);
    let is_own = scenario
        .measures
        .keys()
        .any(|it| ["count", "increase"].iter().any(|word| *name == format!("{it}.{word}")));
    (is_under_test && ["apiCalls for ", "listBytes for "].iter().any(|it| name.starts_with(it)))
        || (is_own && measure.unit == Unit::Number)
}

/// One for each measure that the complete runs have at three sizes or more.
#[doc(hidden)]
pub fn curves(scenario: &Scenario, runs: &[(u64, Trial)]) -> Vec<Curve> {
    let complete = Vec::from_iter(runs.iter().filter(|it| it.1.detail.is_complete));
    let by_name = Vec::from_iter(complete.iter().map(|(size, run)| {
        (
            *size,
            BTreeMap::from_iter(
                run.detail.costs.iter().chain(&run.detail.measures).map(|it| (&it.name, it)),
            ),
        )
    }));
    let known = BTreeMap::from_iter(by_name.iter().flat_map(|it| it.1.clone()));
    let all = known.into_values().filter_map(|measure| {
        let Measure { name, unit, is_chief, .. } = measure;
        // A client that made no list has no figure for it.
        let otherwise =
            ["apiCalls for", "listBytes "].iter().any(|it| name.starts_with(it)).then_some(0.0);
        let mut sizes = BTreeMap::<u64, Vec<f64>>::new();
        for (size, own) in &by_name {
            if let Some(value) = own.get(name).map(|it| it.value).or(otherwise) {
                sizes.entry(*size).or_default().push(value);
            }
        }
        let is_whole = sizes.len() >= 3 && sizes.values().flatten().all(|it| it.is_finite());
        let grain = match unit {
            // The kernel counts CPU time in ticks of 10 ms.
            Unit::Seconds if name.starts_with("cpuTime ") => 0.02,
            Unit::Seconds => 1e-6,
            Unit::Bytes => 2048.0,
            Unit::Number if name.starts_with("apiCalls") => 3.0,
            Unit::Number | Unit::PerSecond | Unit::Share => 0.01,
        };
        let found = is_whole.then(|| {
            fit(&Vec::from_iter(sizes.iter().map(|(size, all)| (*size as f64, &all[..]))), grain)
        })?;
        Some(Curve {
            name: name.clone(),
            unit: *unit,
            is_count: is_count(measure, scenario),
            is_chief: *is_chief,
            points: sizes.into_iter().map(|(size, values)| Point { size, values }).collect(),
            projection: found.fixed + found.growing * PROJECTED_FACTOR.powf(found.exponent.best),
            exponent: found.exponent,
            fixed: found.fixed,
        })
    });
    let mut all = Vec::from_iter(all);
    all.sort_by(|a, b| b.exponent.low.total_cmp(&a.exponent.low));
    all
}

impl Gate {
    fn covers(&self, name: &str) -> bool {
        wildcard::is_whole(&self.measure, name)
    }

    fn check(&self, curves: &[Curve]) -> Check {
        let verdict = |it: &Curve| match it.exponent {
            Exponent { high, .. } if high < self.limit => Verdict::Pass,
            Exponent { low, .. } if low >= self.limit => Verdict::Fail,
            _ => Verdict::Inconclusive,
        };
        let own = curves.iter().filter(|it| self.covers(&it.name));
        let Some(worst) = own.max_by(|a, b| {
            verdict(a).cmp(&verdict(b)).then(a.exponent.high.total_cmp(&b.exponent.high))
        }) else {
            return Check::inconclusive(self, "it has no finite figures at three sizes");
        };
        let doubt = if verdict(worst) == Verdict::Inconclusive {
            "; the interval spans the limit, and larger sizes would narrow it"
        } else {
            ""
        };
        let check = Check::new(self, verdict(worst), worst.line() + doubt);
        Check {
            value: Some(worst.exponent.best),
            limit: Some(self.limit),
            unit: Unit::Number,
            ..check
        }
    }

    /// Says so if none of `runs` has such a measure.
    #[doc(hidden)]
    pub fn mistake(&self, runs: &[(u64, Trial)]) -> Option<String> {
        let all = runs.iter().flat_map(|it| it.1.detail.measures.iter().chain(&it.1.detail.costs));
        let names = BTreeSet::from_iter(all.map(|it| it.name.as_str()));
        names
            .iter()
            .all(|it| !self.covers(it))
            .then(|| format!("--gate: {}", unknown_name("measure", &self.measure, names)))
    }
}

/// Whether another run of each size can change a verdict. A fail on a count needs three.
#[doc(hidden)]
pub fn needs_more_runs(curves: &[Curve], gates: &[Gate], rounds: u16) -> bool {
    let is_open = |it: &Curve| {
        it.is_count && it.exponent.best > FASTER_THAN_LINEAR && (rounds < 3 || !it.is_superlinear())
    };
    rounds < 2
        || curves.iter().any(is_open)
        || gates.iter().any(|it| it.check(curves).verdict == Verdict::Inconclusive)
}

/// `is_whole` says that no run was called off.
#[doc(hidden)]
pub fn sweep_report(
    scenario: &Scenario,
    over: &str,
    runs: &[(u64, Trial)],
    gates: &[Gate],
    is_whole: bool,
) -> SearchReport {
    let mut curves = curves(scenario, runs);
    let is_gated = |curve: &Curve| gates.iter().any(|it| it.covers(&curve.name));
    curves.iter_mut().for_each(|it| it.is_chief |= it.is_count || is_gated(it));
    // A gate takes the place of this rule, so that a square that is meant can be allowed.
    let counts = Vec::from_iter(curves.iter().filter(|it| it.is_count && !is_gated(it)));
    let mut checks = Vec::from_iter(counts.iter().filter(|it| it.is_superlinear()).map(|count| {
        let client = count.name.strip_prefix("listBytes");
        let is_a_part = |it: &&Curve| {
            it.name.starts_with("listBytes of")
                && client.is_some_and(|client| it.name.ends_with(client))
        };
        let parts = Vec::from_iter(
            curves
                .iter()
                .filter(is_a_part)
                .filter(|it| it.exponent.low > FASTER_THAN_LINEAR)
                .map(Curve::line),
        );
        let message = format!("it went {}, with the exponent {}", count.course(), count.growth());
        let check = Check::new(
            format!("{} grows no faster than linearly", count.name),
            Verdict::Fail,
            message,
        );
        Check {
            value: Some(count.exponent.best),
            unit: Unit::Number,
            ..check.quoting(parts.into_iter())
        }
    }));
    if checks.is_empty() {
        let name = "no count clearly grows faster than linearly";
        checks.push(match curves.iter().any(|it| it.is_count) {
            true => Check::new(name, Verdict::Pass, plural(counts.len(), "count")),
            false => Check::inconclusive(name, "no count has figures at three sizes"),
        });
    }
    checks.extend(gates.iter().map(|it| it.check(&curves)));
    let worst = runs
        .iter()
        .max_by_key(|it| it.1.report.verdict)
        .filter(|it| it.1.report.verdict != Verdict::Pass);
    checks.push(match worst {
        Some((size, run)) => Check::new(
            "each run passes",
            run.report.verdict,
            format!("not so with {over}={size}; see {}", run.folder),
        )
        .quoting(run.grounds().into_iter()),
        None if is_whole => Check::new("each run passes", Verdict::Pass, plural(runs.len(), "run")),
        None => Check::inconclusive(
            "each run passes",
            format!("the sweep ended early, after {}", plural(runs.len(), "run")),
        ),
    });
    let unsure =
        counts.iter().filter(|it| it.exponent.best > FASTER_THAN_LINEAR && !it.is_superlinear());
    let mut notes =
        Vec::from_iter(unsure.map(|it| format!("{}, which may be faster than linear", it.line())));
    // With fewer than three sizes there is no curve, and nothing else would show these runs.
    notes.extend(runs.iter().filter(|_| !is_whole).map(|(size, run)| {
        format!("the run with {over}={size} finished: {}; see {}", run.report.verdict, run.folder)
    }));
    if !runs.is_empty() && runs.iter().all(|it| it.1.detail.traffic.is_empty()) {
        notes
            .push("the bytes of lists were not counted, which takes the local back end".to_owned());
    }
    let mut report = SearchReport::new(
        &scenario.name,
        format!("sweep over {over}"),
        checks,
        runs.first().map(|it| &it.1),
    );
    report.setup.iter_mut().for_each(|it| _ = it.params.remove(over));
    SearchReport { notes, curves, ..report }
}
