//! Takes the pprof profiles of the control plane and of the processes during a phase.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use bytes::Bytes;
use futures::future::join_all;
use kubegale_model::{
    base::{names::CONTROL_PLANE, unknown_name},
    history::Event,
    scenario::{Ramp, Scenario},
};
use tokio::time::{Instant, sleep};

use super::{
    Runner,
    ports::{Endpoint, Search, Wanted, describe},
};
use crate::{
    client::Call,
    error::{Error, Result},
    options::Options,
};

/// Go must be told a profile's length before it begins, so a phase is covered piece by piece.
const PIECE_SECONDS: u32 = 5;
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) fn check_phases(scenario: &Scenario, options: &Options) -> Result<()> {
    let ramp = scenario.ramp.iter().flat_map(|ramp| ramp.rates()).map(Ramp::phase_name);
    let known = Vec::from_iter(scenario.phases.iter().map(|it| it.name.clone()).chain(ramp));
    options.pprof.iter().find(|it| !known.contains(it)).map_or(Ok(()), |name| {
        let problem = unknown_name("phase", name, known.iter().map(String::as_str));
        Err(Error::bad_input(format!("{} cannot be profiled: {problem}", scenario.name)))
    })
}

/// A phase's name can be any text, so the folder has its number and only the plain characters.
pub(super) fn folder(run: &Path, index: usize, phase: &str) -> PathBuf {
    let plain = phase.chars().take(50).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
    run.join("profiles").join(format!("{}-{}", index + 1, String::from_iter(plain)))
}

/// Ends with the piece in which `is_over` is set. A profile that cannot be had is only noted.
pub(super) async fn take(runner: &Runner<'_>, folder: &Path, is_over: &AtomicBool) {
    let names =
        CONTROL_PLANE.into_iter().chain(runner.scenario.processes.keys().map(String::as_str));
    // Each replica that there is now has its own. One that comes later takes the place of the first.
    let targets = names.flat_map(|name| {
        let mut titles =
            BTreeSet::from_iter(runner.processes.instances(name).into_iter().map(|it| it.title));
        if titles.is_empty() {
            titles.insert(name.to_owned());
        }
        titles.into_iter().map(move |title| (name, title))
    });
    let profiles = Vec::from_iter(targets).into_iter().map(async |(name, title)| {
        let mut profile = Profile { name: &title, folder, pieces: 0 };
        let taken = if runner.scenario.processes.contains_key(name) {
            profile.of_process(name, runner, is_over).await
        } else {
            let control_plane = &runner.environment.control_plane;
            let fetch = |path: String| async move {
                control_plane
                    .page(name, &format!("/debug/pprof/{path}"))
                    .await
                    .map_err(|it| it.to_string())
            };
            profile.take(fetch, is_over).await
        };
        if let Err(error) = taken {
            runner.recorder.record(Event::Skipped(format!("the profile of {title}: {error}")));
        }
    });
    join_all(profiles).await;
}

struct Profile<'a> {
    name: &'a str,
    folder: &'a Path,
    pieces: u32,
}

impl Profile<'_> {
    /// A step can start or restart a process at any time in the phase.
    async fn of_process(
        &mut self,
        process: &str,
        runner: &Runner<'_>,
        is_over: &AtomicBool,
    ) -> Result<(), String> {
        let mut search = Search::default();
        loop {
            let found =
                match runner.processes.instances(process).iter().find(|it| it.title == self.name) {
                    Some(instance) => {
                        search.find(Wanted::Profiles, instance, runner.environment).await
                    }
                    None => Err("it does not run".to_owned()),
                };
            let taken = match found {
                Ok(Endpoint { api, path: base, .. }) => {
                    let (api, base) = (&api, base.trim_end_matches('/'));
                    let fetch = |path: String| async move {
                        api.send(&Call::page(format!("{base}/{path}"))).await.map_err(describe)
                    };
                    self.take(fetch, is_over).await
                }
                Err(problem) => Err(problem),
            };
            if taken.is_ok() || is_over.load(Ordering::Relaxed) {
                return taken;
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn take<F: Future<Output = Result<Bytes, String>>>(
        &mut self,
        fetch: impl Fn(String) -> F,
        is_over: &AtomicBool,
    ) -> Result<(), String> {
        loop {
            let due = Instant::now() + Duration::from_secs(PIECE_SECONDS.into());
            let piece = fetch(format!("profile?seconds={PIECE_SECONDS}")).await?;
            self.pieces += 1;
            self.save(&format!("cpu.{}", self.pieces), &piece)?;
            // A server that responds at once would otherwise fill the disk with pieces.
            while Instant::now() < due && !is_over.load(Ordering::Relaxed) {
                sleep(POLL_INTERVAL).await;
            }
            if is_over.load(Ordering::Relaxed) {
                return self.save("heap", &fetch("heap?gc=1".to_owned()).await?);
            }
        }
    }

    fn save(&self, what: &str, contents: &[u8]) -> Result<(), String> {
        let file = format!("{}.{what}.pprof", self.name);
        fs::create_dir_all(self.folder)
            .and_then(|()| fs::write(self.folder.join(&file), contents))
            .map_err(|it| format!("could not write {file}: {it}"))
    }
}
