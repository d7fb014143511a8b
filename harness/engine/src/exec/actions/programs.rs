//! The steps that start, end and pause a process, a component of the control plane, or the cloud.

use kubegale_model::{
    base::names::{API_SERVER, CLOUD, CONTROL_PLANE, SERVING_THE_API},
    scenario::{ProcessAction, program_in},
};
use tokio::time::timeout;

use crate::{
    error::{Context, Result},
    exec::{Environment, Runner, containers},
    observe::Followed,
    os::wait::BOOT_PATIENCE,
};

pub(super) async fn signal(runner: &Runner<'_>, name: &str, action: ProcessAction) -> Result<()> {
    let Environment { simulators, gauge, control_plane, .. } = runner.environment;
    if name == CLOUD {
        return simulators.cloud()?.restart(runner.environment.api()).await;
    }
    let Runner { scraper, processes, evidence, recorder, .. } = runner;
    if runner.scenario.processes.get(program_in(name).0).is_some_and(|it| it.replaces.is_some()) {
        return containers::signal(runner, program_in(name), action).await;
    }
    let Some(component) = CONTROL_PLANE.into_iter().find(|it| *it == name) else {
        scraper
            .through_signal(
                name,
                action,
                processes.interrupt(name, action, evidence.period(), recorder),
            )
            .await;
        if action.starts_it() {
            return runner.start_process(name).await;
        }
        scraper.after_signal(name, action).await;
        return Ok(());
    };
    let parts = if action == ProcessAction::Restart {
        vec![ProcessAction::Stop, ProcessAction::Start]
    } else {
        vec![action]
    };
    let has_the_api = SERVING_THE_API.contains(&component);
    if has_the_api {
        processes.replicas.note_api(false);
    }
    for part in parts {
        if component == API_SERVER && part.ends_it() {
            set_api_listening(runner, false).await;
        }
        let signal =
            control_plane.signal(component, part, |pid| gauge.follow(name, Followed::Process(pid)));
        scraper.through_signal(name, part, signal).await?;
        scraper.after_signal(name, part).await;
    }
    // The next step must not go by what was known before the outage.
    if has_the_api && control_plane.serves_the_api() {
        set_api_listening(runner, true).await;
        processes.replicas.note_api(true);
        let restored = timeout(BOOT_PATIENCE, runner.recorder.watches_restored()).await;
        restored.could_not(format!("watch again after the outage of {name}"))?;
    }
    Ok(())
}

/// Opens or closes each port that forwards to the API server, so that in an outage a client behind
/// one gets ECONNREFUSED as a direct client does.
async fn set_api_listening(runner: &Runner<'_>, is_listening: bool) {
    for proxy in runner.environment.control_plane.proxies.values() {
        proxy.set_listening(is_listening).await;
    }
    for relay in runner.processes.replicas.get_relays() {
        // The relay of a pod that has just exited does not respond.
        let _ = relay.set_listening(is_listening).await;
    }
}
