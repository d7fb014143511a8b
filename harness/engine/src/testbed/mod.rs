//! From the boot to the report: the public ways to run a scenario, and what a run returns.

mod cluster;
#[cfg(test)]
mod encodings;
mod execute;
mod fit;
pub(crate) mod folder;
mod inputs;
mod needs;
mod ramp;
mod test;

use std::{
    fmt,
    path::{Path, PathBuf},
};

pub use cluster::Cluster;
use execute::execute;
pub use folder::check;
use kubegale_model::{
    report::{Check, Report, Verdict, detail::Detail},
    scenario::Scenario,
};
pub use test::Test;

use crate::{
    error::{Error, Result},
    exec::Processes,
    observe::SecretWatch,
    options::Options,
    os::log_spool::LogSpool,
};

/// A finished run: its report, and the folder that holds the evidence.
pub struct Run {
    report: Report,
    detail: Detail,
    dir: PathBuf,
    // Dropped before the cluster that they talk to.
    _processes: Processes,
    _secret_watch: Option<SecretWatch>,
    cluster: Option<Cluster>,
    // Dropped last, so that it copies the last lines.
    _logs: Option<LogSpool>,
}

impl Run {
    /// The verdicts and figures.
    pub fn report(&self) -> &Report {
        &self.report
    }

    #[doc(hidden)]
    pub fn detail(&self) -> &Detail {
        &self.detail
    }

    /// The folder with `report.json`, `history.jsonl` and `logs/`.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The cluster, still running, if [`Options::keep`] was set.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.cluster.as_ref()
    }

    /// Panics, with each check that did not pass, unless the verdict is a pass.
    #[track_caller]
    pub fn assert_passed(&self) {
        let Report { scenario, verdict, checks, diagnosis, .. } = &self.report;
        let mut lines =
            vec![format!("{scenario}: {verdict}; the evidence is in {}", self.dir.display())];
        for check in checks.iter().filter(|check| check.verdict != Verdict::Pass) {
            lines.push(format!("  {}: {}: {}", check.verdict, check.name, check.message));
            lines.extend(check.evidence.iter().map(|line| format!("    {line}")));
        }
        lines.extend(diagnosis.iter().map(|it| format!("  diagnosis: {}", it.message)));
        assert!(*verdict == Verdict::Pass, "{}", lines.join("\n"));
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Run");
        fields.field("report", &self.report).field("dir", &self.dir).finish_non_exhaustive()
    }
}

impl Error {
    pub(super) fn with_partial_run(mut self, run: Option<Run>) -> Self {
        self.evidence = run.map(|run| (run.dir.clone(), Box::new(run) as _));
        self
    }

    /// What was recorded before the error, if the run had begun. Its verdict is never a pass,
    /// unless only the clean-up after it failed.
    pub fn partial_run(&self) -> Option<&Run> {
        self.evidence.as_ref()?.1.downcast_ref()
    }
}

/// Runs `scenario` on a cluster of its own, and judges it.
///
/// Runs by one user on one machine take turns, since each would slow the other. Dropping the
/// future tears the cluster down.
pub async fn run(scenario: &Scenario, options: &Options) -> Result<Run> {
    run_until(scenario, options, std::future::pending()).await
}

/// Like [`run`], but ends early when `interrupt` resolves, with a report on what there is.
pub async fn run_until(
    scenario: &Scenario,
    options: &Options,
    interrupt: impl Future<Output = ()>,
) -> Result<Run> {
    scenario.validate()?;
    execute(scenario, options, interrupt, false, async |_| Ok(())).await
}

/// Like [`run`], but after the scenario's own phases, `body` can add phases, expectations and
/// checks, and use the cluster.
///
/// An error of its own fails the run. If it panics, the evidence is saved, the cluster is torn
/// down, and the panic goes on with its message.
///
/// ```no_run
/// use kubegale::scenario::{Apply, NodeGroup, Scenario};
///
/// # async fn example() -> Result<(), kubegale::Error> {
/// let scenario = Scenario::new("shop").nodes("workers", NodeGroup::new(3));
/// let options = kubegale::Options::new();
/// let run = kubegale::run_with(&scenario, &options, async |test| {
///     test.phase("install", [Apply::file("deploy")]).await?;
///     let version = test.cluster().client()?.apiserver_version().await?;
///     test.check("the release is 1.x", version.major == "1", version.git_version);
///     Ok(())
/// });
/// run.await?.assert_passed();
/// # Ok(())
/// # }
/// ```
pub async fn run_with(
    scenario: &Scenario,
    options: &Options,
    body: impl AsyncFnOnce(&mut Test<'_>) -> Result<(), Box<dyn std::error::Error + Send + Sync>>,
) -> Result<Run> {
    execute(scenario, options, std::future::pending(), true, body).await
}

/// Takes the steps of `scenario`, and then keeps its nodes, rules and processes up until `interrupt`
/// resolves. `ready` gets the cluster, and the checks that have failed so far.
///
/// It returns a run only if that ended by itself, as when a process died.
#[doc(hidden)]
pub async fn keep_up(
    scenario: &Scenario,
    options: &Options,
    interrupt: impl Future<Output = ()>,
    ready: impl AsyncFnOnce(&Cluster, Vec<Check>) -> Result<(), String>,
) -> Result<Run> {
    let mut options = options.clone();
    options.is_kept_up = true;
    execute(scenario, &options, interrupt, false, async |test| {
        test.0.recorder.flush().await;
        let mut checks = check(test.0.dir)?.checks;
        checks.retain(|it| it.verdict == Verdict::Fail);
        ready(test.cluster(), checks).await.map_err(Error::environment)?;
        std::future::pending().await
    })
    .await
}

/// What the steps with `snapshot` will leave out and change, a line for each reason.
#[doc(hidden)]
pub fn snapshot_changes(scenario: &Scenario) -> Vec<String> {
    inputs::snapshot_changes(scenario)
}

/// Checks a scenario as [`Scenario::validate`] does, and also reads the files that it names and looks for
/// its programs. It needs no cluster.
pub fn validate(scenario: &Scenario) -> Result<()> {
    validated(scenario).map(drop)
}

/// The same scenario, which now knows the parameters that its manifests put into Secrets.
#[doc(hidden)]
pub fn validated(scenario: &Scenario) -> Result<Scenario> {
    scenario.validate()?;
    let redactor = scenario.create_redactor(&[]);
    let inputs = inputs::Inputs::check(scenario, 0, false, &redactor)
        .map_err(|error| error.redact(&redactor))?;
    Ok(scenario.clone().with_secret_inputs(inputs.secret_inputs))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_invalid_scenario_is_refused_even_from_a_spawned_task() {
        let task =
            tokio::spawn(async { run(&Scenario::new("empty"), &Options::new()).await.map(drop) });
        let error = task.await.unwrap().unwrap_err();
        assert_eq!(error.kind(), crate::ErrorKind::BadInput);
        assert!(error.to_string().contains("expects nothing"), "{error}");
    }
}
