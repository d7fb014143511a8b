//! Several runs as text: a table of scenario by release, the spread of repeated runs, and how to
//! repeat each that did not pass.

use std::fmt;

use kubegale::report::{Check, Report, Verdict};

use crate::{
    outcome::Status,
    output::{BAD, FAINT, STRONG, plain},
    terminal::style_of,
    words::figure,
};

#[derive(Default)]
pub(crate) struct Summary(Vec<Series>);

/// The runs of one scenario on one release.
pub(crate) struct Series {
    /// Two files can have scenarios of one name.
    pub(crate) row: usize,
    pub(crate) scenario: String,
    pub(crate) release: Option<String>,
    pub(crate) attempts: Vec<Attempt>,
}

pub(crate) struct Attempt {
    /// `None` if the cluster or the machine failed.
    pub(crate) report: Option<Report>,
    pub(crate) command: String,
}

impl Attempt {
    fn verdict(&self) -> Option<Verdict> {
        self.report.as_ref().map(|report| report.verdict)
    }
}

/// `None` if one of them has no verdict, or there are none.
fn worst<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> Option<Verdict> {
    attempts.map(Attempt::verdict).collect::<Option<Vec<_>>>()?.into_iter().max()
}

fn word(verdict: Option<Verdict>) -> String {
    verdict.map_or("ERROR".to_owned(), |verdict| verdict.to_string().to_uppercase())
}

impl Summary {
    pub(crate) fn begin(&mut self, series: Series) -> &mut Series {
        self.0.push_mut(series)
    }

    pub(crate) fn status(&self) -> Status {
        worst(self.attempts()).map_or(Status::Environment, Status::from)
    }

    fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.0.iter().flat_map(|series| &series.attempts)
    }

    fn table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = Vec::from_iter(self.0.chunk_by(|a, b| a.row == b.row));
        let first_width = self.0.iter().map(|series| series.scenario.len()).max().unwrap_or(0);
        let width = |release: &Option<String>| {
            let column = self.0.iter().filter(|series| series.release == *release);
            column
                .map(|series| series.cell().len())
                .chain(release.as_ref().map(String::len))
                .max()
                .unwrap_or(0)
        };
        writeln!(f, "\n{STRONG}Summary{STRONG:#}")?;
        let titles = rows[0].iter().filter_map(|series| {
            Some(format!("  {:1$}", series.release.as_ref()?, width(&series.release)))
        });
        let titles = String::from_iter(titles);
        if !titles.is_empty() {
            writeln!(f, "  {:first_width$}{}", "", titles.trim_end())?;
        }
        for row in rows {
            write!(f, "  {:first_width$}", row[0].scenario)?;
            for (index, series) in row.iter().enumerate() {
                let style = worst(series.attempts.iter()).map_or(BAD, style_of);
                let width = if index + 1 == row.len() { 0 } else { width(&series.release) };
                write!(f, "  {style}{:width$}{style:#}", series.cell())?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Series {
    fn passes(&self) -> usize {
        self.attempts.iter().filter(|it| it.verdict() == Some(Verdict::Pass)).count()
    }

    fn cell(&self) -> String {
        match (self.attempts.len(), word(worst(self.attempts.iter()))) {
            (0, _) => "-".to_owned(),
            (1, word) => word,
            (runs, word) => format!("{word} ({} of {runs} passed)", self.passes()),
        }
    }

    fn spread(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reports = Vec::from_iter(self.attempts.iter().filter_map(|it| it.report.as_ref()));
        let Some(fullest) = reports.iter().max_by_key(|report| report.checks.len()) else {
            return Ok(());
        };
        let (runs, on) = (
            self.attempts.len(),
            self.release.as_ref().map_or(String::new(), |it| format!(" on {it}")),
        );
        writeln!(
            f,
            "\n{STRONG}{}{on}{STRONG:#}: {} of {runs} runs passed",
            self.scenario,
            self.passes()
        )?;
        writeln!(f, "  {FAINT}{:>7}{:>10}{:>10}{:>10}{FAINT:#}", "passed", "min", "median", "max")?;
        for (index, Check { name, unit, .. }) in fullest.checks.iter().enumerate() {
            // By place too, since two steps can have one name.
            let same = reports
                .iter()
                .filter_map(|report| report.checks.get(index).filter(|it| it.name == *name));
            let passed = same.clone().filter(|check| check.verdict == Verdict::Pass).count();
            let mut values = Vec::from_iter(same.filter_map(|check| check.value));
            values.sort_by(f64::total_cmp);
            let last = values.len().saturating_sub(1);
            let [min, median, max] =
                [0, last / 2, last].map(|rank| figure(values.get(rank).copied(), *unit));
            let lacking = match values.len() {
                count if (1..runs).contains(&count) => {
                    format!(" (no figure in {} of the runs)", runs - count)
                }
                _ => String::new(),
            };
            writeln!(
                f,
                "  {:>7}{min:>10}{median:>10}{max:>10}  {}{lacking}",
                format!("{passed}/{runs}"),
                plain(name)
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.attempts().next().is_none() {
            return Ok(());
        }
        self.0.iter().filter(|series| series.attempts.len() > 1).try_for_each(|it| it.spread(f))?;
        let mut amiss = self.attempts().filter(|it| it.verdict() != Some(Verdict::Pass)).peekable();
        if amiss.peek().is_some() {
            writeln!(f, "\n{STRONG}To repeat the runs that did not pass{STRONG:#}")?;
        }
        for attempt in amiss {
            writeln!(
                f,
                "  {}  {FAINT}# {}{FAINT:#}",
                plain(&attempt.command),
                word(attempt.verdict())
            )?;
        }
        self.table(f)
    }
}
