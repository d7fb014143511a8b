//! Runs a scenario under one disturbance after another.

use std::{
    fs,
    pin::pin,
    time::{Duration, Instant},
};

use kubegale_model::{
    base::unknown_name,
    report::search::{Bug, Exploration},
    scenario::Scenario,
};

use super::{Search, Trials};
use crate::{
    backend::check_fit,
    builtin,
    error::{Context, Error, Result},
    options::Options,
};

/// Whose calls to disturb, and for how long.
#[derive(Debug, Clone)]
pub struct Explore {
    target: String,
    budget: Duration,
}

impl Explore {
    /// `target` is a process, `kube-controller-manager` or `kube-scheduler`. The budget is 15 minutes.
    pub fn new(target: impl Into<String>) -> Self {
        Self { target: target.into(), budget: Duration::from_secs(15 * 60) }
    }

    /// No plan begins after this time. One that has shown something is still checked.
    pub fn budget(self, budget: Duration) -> Self {
        Self { budget, ..self }
    }
}

/// Looks for bugs that show only after a crash, a failed write or a late watch. `scenario` must pass undisturbed.
///
/// After an error, [`Error::partial_search`] has the report on the runs that had finished.
pub async fn explore(scenario: &Scenario, explore: &Explore, options: &Options) -> Result<Search> {
    explore_until(scenario, explore, options, std::future::pending()).await
}

/// Like [`explore`], but ends early when `interrupt` resolves, with a report on what there is.
pub async fn explore_until(
    scenario: &Scenario,
    explore: &Explore,
    options: &Options,
    interrupt: impl Future<Output = ()>,
) -> Result<Search> {
    let (Explore { target, budget }, began, interrupt) = (explore, Instant::now(), pin!(interrupt));
    let scenario = &crate::testbed::validated(scenario)?;
    if scenario.targets().all(|it| it != target) {
        return Err(Error::bad_input(format!(
            "--target: {}",
            unknown_name("process", target, scenario.targets())
        )));
    }
    if scenario.ramp.is_some() {
        return Err(Error::bad_input(format!(
            "{} has a `ramp`, which ends otherwise in each run",
            scenario.name
        )));
    }
    check_fit(scenario, &options.clone().proxy(target))?;
    let mut trials = Trials::new(&format!("explore-{}", scenario.name), options, interrupt)?;
    trials.options.takes_census = true;
    let (mut search, mut findings) = (Exploration::new(scenario, target), Vec::new());
    let outcome = async {
        while let Some(next) =
            search.next().filter(|it| !it.is_optional || began.elapsed() < *budget)
        {
            options.stage(next.title);
            let start = Instant::now();
            let Some(trial) = trials.run(&next.scenario, next.scenario.slack.is_some()).await?
            else {
                break;
            };
            let folder = trials.dir.join(&trial.folder);
            if !search.record(trial, start.elapsed().as_secs_f64()) {
                fs::remove_dir_all(&folder).could_not(format!("remove {}", folder.display()))?;
            }
            for mut bug in search.findings().split_off(findings.len()) {
                options.stage(format!("found: {}", bug.message));
                let name = format!("finding-{}.yaml", findings.len() + 1);
                let saved = file_of(&mut bug, scenario, options)
                    .and_then(|text| text.map(|text| trials.save(&name, text)).transpose());
                // The finding is reported even if its file could not be written.
                bug.file = matches!(saved, Ok(Some(()))).then_some(name);
                findings.push(bug);
                saved?;
            }
        }
        Ok(())
    }
    .await;
    trials.finish(search.report(findings), outcome)
}

/// Adds what `options` chose, so that the file fails as it is.
fn file_of(
    Bug { extension, .. }: &mut Bug,
    scenario: &Scenario,
    options: &Options,
) -> Result<Option<String>> {
    (extension.kubernetes, extension.profile) = (options.kubernetes.clone(), options.profile);
    let Some(file) = scenario.file() else { return Ok(None) };
    if builtin::scenarios().all(|it| it != file) {
        extension.extends = std::path::absolute(file).could_not("find the scenario")?;
    }
    extension.to_yaml().could_not("write a finding").map(Some)
}
