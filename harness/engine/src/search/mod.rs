//! Searches that run one scenario many times: under disturbances, or at several sizes.

mod explore;
mod sweep;

use std::{
    fs,
    path::{Path, PathBuf},
    pin::Pin,
};

pub use explore::{Explore, explore, explore_until};
use kubegale_model::{
    report::{
        Verdict,
        search::{SearchReport, Trial},
    },
    scenario::Scenario,
};
pub use sweep::{Sweep, sweep, sweep_until};

use crate::{
    error::{Context, Error, ErrorKind, Result},
    options::Options,
    testbed::{Run, folder, run_until},
};

/// A finished exploration or sweep.
#[derive(Debug)]
pub struct Search {
    report: SearchReport,
    dir: PathBuf,
}

impl Search {
    /// The verdict, and what was found.
    pub fn report(&self) -> &SearchReport {
        &self.report
    }

    /// The folder with `report.json`, the findings' files, and the runs below `runs/`.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Panics, with each check that did not pass, unless the verdict is a pass.
    #[track_caller]
    pub fn assert_passed(&self) {
        let SearchReport { search, verdict, checks, .. } = &self.report;
        let others = Vec::from_iter(checks.iter().filter(|it| it.verdict != Verdict::Pass));
        assert!(
            *verdict == Verdict::Pass,
            "{search}: {verdict}; the evidence is in {}\n{others:#?}",
            self.dir.display()
        );
    }
}

impl Error {
    /// The report on the runs that a search had finished before this error ended it. Its verdict is
    /// never a pass.
    pub fn partial_search(&self) -> Option<&Search> {
        self.search.as_ref()?.downcast_ref()
    }
}

/// Makes the runs of one search, all with one seed.
struct Trials<'a, F> {
    dir: PathBuf,
    options: Options,
    interrupt: Pin<&'a mut F>,
    has_finished_run: bool,
}

impl<'a, F: Future<Output = ()>> Trials<'a, F> {
    fn new(name: &str, options: &Options, interrupt: Pin<&'a mut F>) -> Result<Self> {
        if options.keep {
            return Err(Error::bad_input(
                "a search makes many runs, and cannot keep their clusters",
            ));
        }
        let dir = folder::create(options.out.as_deref(), name)?;
        Ok(Self {
            options: options.quiet().seed(options.seed_or_random()).out(dir.join("runs")),
            dir,
            interrupt,
            has_finished_run: false,
        })
    }

    /// `None` if it was interrupted. If `may_break`, a run that an error ended counts as inconclusive.
    async fn run(&mut self, scenario: &Scenario, may_break: bool) -> Result<Option<Trial>> {
        let result = Box::pin(run_until(scenario, &self.options, self.interrupt.as_mut())).await;
        self.has_finished_run |= result.is_ok();
        let trial = |run: &Run| Trial {
            folder: self.format_run_directory(run),
            report: run.report().clone(),
            detail: run.detail().clone(),
        };
        match result {
            Ok(run) => Ok(Some(trial(&run))),
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(None),
            Err(error) => {
                error.partial_run().filter(|_| may_break).map(|it| Some(trial(it))).ok_or(error)
            }
        }
    }

    fn save(&self, name: &str, contents: String) -> Result<()> {
        let path = self.dir.join(name);
        fs::write(&path, contents).could_not(format!("write {}", path.display()))
    }

    /// Saves `report`. If `outcome` is an error, the report says so, and the error carries it.
    fn finish(self, report: SearchReport, outcome: Result<()>) -> Result<Search> {
        let Err(mut error) = outcome else { return self.save_report(report) };
        if self.has_finished_run || error.kind() != ErrorKind::BadInput {
            let run_directory = error.partial_run().map(|run| self.format_run_directory(run));
            let report = report.with_error(&error.to_string(), run_directory);
            // If it cannot be saved either, the first error is still the one to return.
            error.search = self.save_report(report).ok().map(|search| Box::new(search) as _);
        }
        Err(error)
    }

    fn format_run_directory(&self, run: &Run) -> String {
        run.dir().strip_prefix(&self.dir).unwrap_or(run.dir()).display().to_string()
    }

    fn save_report(self, report: SearchReport) -> Result<Search> {
        self.save(
            "report.json",
            serde_json::to_string_pretty(&report).could_not("write the report")? + "\n",
        )?;
        Ok(Search { report, dir: self.dir })
    }
}
