//! A report, a search or a comparison as text.

use std::fmt;

use anstyle::Style;
use kubegale::report::{Check, Leg, MeasureSummary, Report, SearchReport, Verdict};
use kubegale_model::{base::names::CONSISTENT_LISTS, report::comparison::Comparison};

use crate::{
    outcome::Status,
    output::{BAD, FAINT, GOOD, STRONG, UNSURE, plain, shortened},
    words,
    words::time,
};

/// A report, and the status that its run ends with. A run can end in an error after it has been judged.
pub(crate) struct Text<'a>(pub(crate) &'a Report, pub(crate) Status);

impl<'a> Text<'a> {
    pub(crate) fn of(report: &'a Report) -> Self {
        Self(report, report.verdict.into())
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.heading(f)?;
        self.phases(f)?;
        checks(f, &self.0.checks, &capped(words::caveats(self.0)))?;
        self.diagnosis(f)?;
        let (verdict, scenario) = (self.0.verdict, plain(&self.0.scenario));
        match self.1 == verdict.into() {
            true => writeln!(f, "\n{} {scenario}", Ending(self.1)),
            false => writeln!(f, "\n{} {scenario} (its checks so far: {verdict})", Ending(self.1)),
        }
    }
}

/// An exit status as a word, in capitals and colour.
pub(crate) struct Ending(pub(crate) Status);

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Status::Pass => Label(Verdict::Pass).fmt(f),
            Status::Fail => Label(Verdict::Fail).fmt(f),
            Status::Inconclusive => Label(Verdict::Inconclusive).fmt(f),
            Status::Interrupted => write!(f, "{BAD}INTERRUPTED{BAD:#}"),
            Status::BadInput | Status::Environment => write!(f, "{BAD}ERROR{BAD:#}"),
        }
    }
}

/// Of a run of lines that end in the same reason, keeps the first few and counts the rest.
fn capped(lines: Vec<String>) -> Vec<String> {
    const MOST: usize = 3;
    let reason = |line: &String| line.rsplit_once(": ").map(|it| it.1.to_owned());
    let runs = lines.chunk_by(|a, b| reason(a).is_some() && reason(a) == reason(b));
    let kept = runs.flat_map(|run| match run.len().checked_sub(MOST) {
        Some(more @ 2..) => {
            [&run[..MOST], &[format!("and {more} more for that reason, which the page lists")]]
                .concat()
        }
        _ => run.to_vec(),
    });
    kept.collect()
}

impl Text<'_> {
    fn heading(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { scenario, setup, .. } = self.0;
        writeln!(f, "\n{STRONG}{}{STRONG:#}", plain(scenario))?;
        writeln!(f, "  {FAINT}{}{FAINT:#}", plain(words::setup_line(setup)))?;
        let versions: Vec<String> =
            setup.components.iter().map(|c| format!("{} {}", c.name, c.version)).collect();
        if !versions.is_empty() {
            writeln!(f, "  {FAINT}{}{FAINT:#}", plain(versions.join(", ")))?;
        }
        if let Some(source) = setup.details.get(CONSISTENT_LISTS) {
            writeln!(f, "  {FAINT}{CONSISTENT_LISTS} come {}{FAINT:#}", plain(source))?;
        }
        Ok(())
    }

    fn phases(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for phase in &self.0.phases {
            writeln!(
                f,
                "\n  phase {STRONG}{}{STRONG:#}: {}",
                plain(&phase.name),
                time(Some(phase.seconds))
            )?;
            legs(f, "podStartup", &phase.pod_startup)?;
            legs(f, "podDeletion", &phase.pod_deletion)?;
            measures(f, &phase.measures)?;
        }
        let whole = words::whole_run_measures(self.0);
        if !whole.is_empty() {
            writeln!(f, "\n  the whole run")?;
        }
        measures(f, whole)
    }

    fn diagnosis(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.diagnosis.is_empty() {
            writeln!(f, "\n  {STRONG}Diagnosis{STRONG:#}")?;
        }
        for finding in &self.0.diagnosis {
            writeln!(f, "    In {}: {}", plain(words::phase_of(finding)), plain(&finding.message))?;
            quote(f, &finding.evidence)?;
        }
        Ok(())
    }
}

fn checks(f: &mut fmt::Formatter<'_>, checks: &[Check], notes: &[String]) -> fmt::Result {
    let width = column_width(checks.iter().map(|check| plain(&check.name)));
    let label_width = checks.iter().map(|check| check.verdict.to_string().len()).max().unwrap_or(0);
    writeln!(f)?;
    for check in checks {
        writeln!(
            f,
            "  {:label_width$}  {:width$}  {}",
            Label(check.verdict),
            plain(&check.name),
            plain(&check.message)
        )?;
        quote(f, &check.evidence)?;
    }
    notes.iter().try_for_each(|line| writeln!(f, "  {FAINT}{}{FAINT:#}", plain(line)))
}

pub(crate) struct Findings<'a>(pub(crate) &'a SearchReport);

impl fmt::Display for Findings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SearchReport { scenario, search, verdict, setup, curves, .. } = self.0;
        writeln!(f, "\n{STRONG}{}: {}{STRONG:#}", plain(scenario), plain(search))?;
        setup.iter().try_for_each(|it| {
            writeln!(
                f,
                "  {FAINT}Kubernetes {}, {}{FAINT:#}",
                plain(words::release(it)),
                plain(words::setup_line(it))
            )
        })?;
        if !curves.is_empty() {
            let rows = [words::CURVE_COLUMNS.map(str::to_owned)]
                .into_iter()
                .chain(words::curve_rows(self.0));
            let rows = Vec::from_iter(rows.map(|it| it.map(plain)));
            let [a, b, c] = [0, 1, 2].map(|column| column_width(rows.iter().map(|it| &it[column])));
            writeln!(f)?;
            for [name, course, growth, projected] in rows {
                writeln!(f, "  {name:a$}  {course:b$}  {growth:c$}  {projected}")?;
            }
        }
        checks(f, &self.0.checks, &self.0.notes)?;
        writeln!(f, "\n{} {}", Label(*verdict), plain(scenario))
    }
}

/// A longer cell pushes its own row aside, and not all the others.
fn column_width(cells: impl Iterator<Item = impl AsRef<str>>) -> usize {
    const WIDEST: usize = 120;
    cells.map(|it| it.as_ref().chars().count()).filter(|&it| it <= WIDEST).max().unwrap_or(0)
}

fn legs(f: &mut fmt::Formatter<'_>, title: &str, legs: &[Leg]) -> fmt::Result {
    if !legs.is_empty() {
        writeln!(
            f,
            "    {FAINT}{title:<12}{:>7}{:>9}{:>9}{:>9}{FAINT:#}",
            "pods", "p50", "p99", "max"
        )?;
    }
    for leg in legs {
        let [p50, p99, max] = [leg.p50, leg.p99, leg.max].map(time);
        let row = format!(
            "      {:<10}{:>7}{p50:>9}{p99:>9}{max:>9}  {}",
            plain(&leg.name),
            leg.finished,
            plain(words::leg_notes(leg))
        );
        writeln!(f, "{}", row.trim_end())?;
    }
    Ok(())
}

fn measures(f: &mut fmt::Formatter<'_>, measures: &[MeasureSummary]) -> fmt::Result {
    let rows = Vec::from_iter(
        words::measure_table(measures).into_iter().map(|row| Vec::from_iter(row.iter().map(plain))),
    );
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            let width = column_width(rows.iter().map(|row| &row[column]));
            if column == 0 { format!("{cell:width$}") } else { format!("  {cell:>width$}") }
        });
        let style = if index == 0 { FAINT } else { Style::new() };
        writeln!(f, "    {style}{}{style:#}", String::from_iter(cells))?;
    }
    Ok(())
}

fn quote(f: &mut fmt::Formatter<'_>, lines: &[String]) -> fmt::Result {
    lines.iter().try_for_each(|line| writeln!(f, "        - {}", plain(shortened(line))))
}

pub(crate) struct Changes<'a>(pub(crate) &'a Comparison);

impl fmt::Display for Changes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for it in &self.0.scenarios {
            writeln!(
                f,
                "\n{STRONG}{}{STRONG:#}: base runs {}, new runs {}",
                plain(&it.scenario),
                it.base_runs,
                it.new_runs
            )?;
            it.notes.iter().try_for_each(|note| writeln!(f, "  {UNSURE}note{UNSURE:#}: {note}"))?;
            if !it.differences.is_empty() {
                writeln!(f, "  {UNSURE}The set-ups differ{UNSURE:#}")?;
                quote(f, &it.differences)?;
            }
            let rows = it.changes.iter().map(|it| {
                (
                    it.gate.map_or(Style::new(), |gate| style_of(gate.verdict)),
                    words::change_row(it).map(plain),
                )
            });
            let rows =
                Vec::from_iter([(FAINT, words::CHANGE_COLUMNS.map(plain))].into_iter().chain(rows));
            let widths: [usize; 7] =
                std::array::from_fn(|column| column_width(rows.iter().map(|row| &row.1[column])));
            for (style, cells) in rows {
                let cells =
                    cells.iter().zip(widths).enumerate().map(
                        |(column, (cell, width))| match column {
                            0 | 1 => format!("  {cell:width$}"),
                            _ => format!("  {cell:>width$}"),
                        },
                    );
                writeln!(f, "{style}{}{style:#}", String::from_iter(cells).trim_end())?;
            }
        }
        writeln!(f, "\n{FAINT}{}{FAINT:#}", words::confidence(self.0.confidence))?;
        writeln!(f, "{} {}", Label(self.0.verdict), plain(&self.0.message))
    }
}

pub(crate) fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => GOOD,
        Verdict::Inconclusive => UNSURE,
        Verdict::Fail => BAD,
    }
}

/// A verdict in capitals and colour.
struct Label(Verdict);

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = style_of(self.0);
        write!(
            f,
            "{style}{:width$}{style:#}",
            self.0.to_string().to_uppercase(),
            width = f.width().unwrap_or(0)
        )
    }
}
