//! Figures and facts as every format words them.

use std::{collections::BTreeMap, time::Duration};

use kubegale::report::{
    Finding, Leg, MeasureSummary, Outcome, Report, SearchReport, Setup, Unit, Verdict,
};
use kubegale_model::{
    base::units::duration::rounded,
    report::{
        comparison::Change,
        detail::SET_UP,
        trend::{Line, Trend, Turn},
    },
};

use crate::output::shortened;

pub(crate) fn time(seconds: Option<f64>) -> String {
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .map_or("-".to_owned(), rounded)
}

pub(crate) fn figure(value: Option<f64>, unit: Unit) -> String {
    value.map_or("-".to_owned(), |it| unit.show(it))
}

/// A sign and a word, so that neither colour nor a font is needed.
pub(crate) fn badge(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "✓ pass",
        Verdict::Inconclusive => "? inconclusive",
        Verdict::Fail => "✗ fail",
    }
}

pub(crate) fn setup_line(setup: &Setup) -> String {
    let Setup { backend, profile, cores, seed, .. } = setup;
    let faults = setup.faults.iter().map(|fault| format!(", fault {fault}"));
    let rarity = setup.fault_one_in.map(|count| format!(", one pod in {count}"));
    let params = setup.params.iter().map(|(name, value)| {
        shortened(&format!(
            ", {name}={}",
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        ))
    });
    format!(
        "{backend} back end, profile {profile}, {cores} cores, seed {seed}{}",
        String::from_iter(faults.chain(rarity).chain(params))
    )
}

pub(crate) fn release(setup: &Setup) -> &str {
    setup
        .components
        .iter()
        .find(|it| it.name == "kube-apiserver")
        .map_or("unknown", |it| &it.version)
}

pub(crate) fn phase_of(finding: &Finding) -> &str {
    finding.phase.as_deref().unwrap_or(SET_UP)
}

/// Its owner, and the pods that its figures leave out or that never finished.
pub(crate) fn leg_notes(leg: &Leg) -> String {
    let counts = [
        (leg.unfinished, "never finished"),
        (leg.withdrawn, "scaled back"),
        (leg.never_ready, "declared never ready"),
        (leg.too_late, "begun too late to judge"),
        (leg.unknown_start, "with an unknown start"),
        (leg.in_outage, "in an outage"),
    ];
    let counts =
        counts.into_iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}"));
    Vec::from_iter(leg.owner.clone().into_iter().chain(counts)).join(", ")
}

/// The titles and the rows of a table of measures, without the columns that none of them has.
pub(crate) fn measure_table(measures: &[MeasureSummary]) -> Vec<Vec<String>> {
    const TITLES: [&str; 10] =
        ["measure", "count", "never", "mean", "p50", "p99", "max", "final", "increase", "rate"];
    let rows = Vec::from_iter(measures.iter().map(|it| {
        let name = it
            .subject
            .iter()
            .fold(it.name.clone(), |name, subject| format!("{name} for {subject}"));
        let counts = [it.count, Some(it.unfinished as f64).filter(|it| *it > 0.0)]
            .map(|count| figure(count, Unit::Number));
        let figures = [it.mean, it.p50, it.p99, it.max, it.r#final, it.increase]
            .map(|value| figure(value, it.unit));
        [&[shortened(&name)], &counts[..], &figures, &[figure(it.rate, Unit::PerSecond)]].concat()
    }));
    let used = Vec::from_iter(
        (0..TITLES.len()).filter(|&column| rows.iter().any(|row| row[column] != "-")),
    );
    let titles = (!rows.is_empty()).then(|| Vec::from(TITLES.map(str::to_owned)));
    titles
        .into_iter()
        .chain(rows)
        .map(|row| used.iter().map(|&column| row[column].clone()).collect())
        .collect()
}

/// The figures of the whole run, unless they only repeat a phase's.
pub(crate) fn whole_run_measures(report: &Report) -> &[MeasureSummary] {
    if report.phases.iter().any(|it| it.measures == report.measures) {
        &[]
    } else {
        &report.measures
    }
}

/// Such as `admission.mean went from 200ms to 250ms (+25%) at run 20`.
pub(crate) fn turn(line: &Line, turn: &Turn) -> String {
    let [before, after] = [turn.before, turn.after].map(|it| line.unit.show(it));
    let change = if turn.before > 0.0 {
        format!(" ({:+.0}%)", (turn.after / turn.before - 1.0) * 100.0)
    } else {
        String::new()
    };
    format!("{} went from {before} to {after}{change} at run {}", line.name, turn.run)
}

/// A line for each thing that was allowed or left out.
pub(crate) fn caveats(report: &Report) -> Vec<String> {
    let allowed = report.allowed_logs.iter().filter(|it| it.count > 0).map(|it| {
        format!("allowed {} × {} `{}`: {}", it.count, it.component, it.message, it.reason)
    });
    allowed.chain(report.skipped.iter().map(|what| format!("skipped {what}"))).collect()
}
pub(crate) const CHANGE_COLUMNS: [&str; 7] =
    ["Gate", "Measure", "Base", "New", "Change", "Interval", "Tolerance"];

pub(crate) fn change_row(change: &Change) -> [String; 7] {
    let percent = |ratio: f64| format!("{:+.1}%", (ratio - 1.0) * 100.0);
    [
        change.gate.map_or("", |gate| badge(gate.verdict)).to_owned(),
        change.measure.clone(),
        figure(change.base, change.unit),
        figure(change.new, change.unit),
        change.ratio.map_or("-".to_owned(), |it| percent(it.best)),
        change
            .ratio
            .map(|it| format!("{} to {}", percent(it.low), percent(it.high)))
            .or(change.note.clone())
            .unwrap_or_default(),
        change.gate.map_or(String::new(), |gate| {
            percent(gate.limit).replace('+', if gate.is_two_sided { "±" } else { "+" })
                + if gate.is_slack { " (--slack)" } else { "" }
        }),
    ]
}

pub(crate) fn confidence(of_gates: f64) -> String {
    format!(
        "Each gate's interval has {:.1}% confidence, so that together they have 95%. The other intervals have 95% each.",
        of_gates * 100.0
    )
}

/// What turned at each run, with how that run's set-up differs from the one before.
pub(crate) fn turns_by_run(trend: &Trend) -> BTreeMap<usize, Vec<String>> {
    let mut by_run = BTreeMap::<usize, Vec<String>>::new();
    // The legs and phases of a measure mostly turn with it, and then only their charts show that.
    let chief = trend.measures.iter().filter(|it| it.is_chief).flat_map(|it| &it.turns);
    let explained = Vec::from_iter(chief.map(|it| it.run));
    for line in &trend.measures {
        let told = line.turns.iter().filter(|it| line.is_chief || !explained.contains(&it.run));
        told.for_each(|it| by_run.entry(it.run).or_default().push(turn(line, it)));
    }
    for (run, lines) in &mut by_run {
        lines.extend(
            trend.runs[run - 1].changes.iter().map(|it| format!("its set-up differs: {it}")),
        );
    }
    by_run
}

pub(crate) fn run_of_trend(trend: &Trend, run: usize) -> String {
    let entry = &trend.runs[run - 1];
    format!("Run {run}, {}, of {}", entry.name, entry.started_at)
}

pub(crate) const CURVE_COLUMNS: [&str; 4] =
    ["Measure", "At each size", "Exponent (99%)", "Projection, not measured"];

pub(crate) fn curve_rows(report: &SearchReport) -> impl Iterator<Item = [String; 4]> {
    report
        .curves
        .iter()
        .filter(|it| it.is_chief)
        .map(|it| [it.name.clone(), it.course(), it.growth(), it.projected()])
}

pub(crate) fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Untried => "not tried",
        Outcome::Clean => "nothing differed",
        Outcome::Dismissed => "a difference did not stand",
        Outcome::Found => "a finding",
        _ => "undecided",
    }
}
