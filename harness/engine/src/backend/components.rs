//! The processes of a local control plane, which steps can end, pause and start again.

use std::{
    collections::BTreeMap,
    env,
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use kubegale_model::{
    base::names::{API_SERVER, ETCD, SERVING_THE_API},
    scenario::ProcessAction,
};
use rustix::process::Signal;
use tokio::time::timeout;

use super::ControlPlane;
use crate::{
    client::Call,
    error::Result,
    os::{
        health::Health,
        log_tail::last_lines,
        process::{Exit, GRACE, Member, ProcessGroup},
        wait::eventually,
    },
};

/// How a component is started, in the folder of its group.
pub(super) struct Launch {
    pub(super) program: PathBuf,
    pub(super) arguments: Vec<String>,
    pub(super) log: PathBuf,
}

#[derive(Default)]
pub(super) struct Components {
    pub(super) launches: BTreeMap<&'static str, Launch>,
    living: Mutex<BTreeMap<&'static str, Living>>,
}

struct Living {
    member: Member,
    is_paused: bool,
    is_meant_to_end: Arc<AtomicBool>,
    exit: Health,
}

impl Components {
    fn living(&self) -> MutexGuard<'_, BTreeMap<&'static str, Living>> {
        self.living.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns its process id. If it ends unasked, `health` hears of it at once.
    pub(super) fn start(
        &self,
        name: &'static str,
        group: &ProcessGroup,
        health: &Health,
    ) -> Result<u32> {
        let Launch { program, arguments, log } = &self.launches[name];
        let mut command = group.command(program);
        command.current_dir(group.dir()).args(arguments);
        // These would change a component behind the report's back.
        for (variable, _) in env::vars_os() {
            if ["ETCD_", "KUBE"]
                .iter()
                .any(|it| variable.as_encoded_bytes().starts_with(it.as_bytes()))
            {
                command.env_remove(variable);
            }
        }
        let (is_meant_to_end, exit) = (Arc::<AtomicBool>::default(), Health::default());
        let on_exit = {
            let (is_meant_to_end, exit) = (Arc::clone(&is_meant_to_end), exit.clone());
            let (health, log) = (health.clone(), log.clone());
            move |status: Exit| {
                if !is_meant_to_end.load(Ordering::SeqCst) {
                    health.fail(format!("{name} died ({status}). {}", last_lines(&log)));
                }
                exit.fail(status.to_string());
            }
        };
        let member = group.start(command, log, on_exit)?;
        let id = member.id();
        self.living().insert(name, Living { member, is_paused: false, is_meant_to_end, exit });
        Ok(id)
    }

    async fn end(&self, name: &str, signal: Signal) {
        let Some(Living { member, is_meant_to_end, exit, .. }) = self.living().remove(name) else {
            return;
        };
        is_meant_to_end.store(true, Ordering::SeqCst);
        for signal in [signal, Signal::KILL] {
            member.signal(signal);
            let _ = timeout(GRACE, exit.failed()).await;
        }
    }

    fn set_paused(&self, name: &str, is_paused: bool) {
        if let Some(living) = self.living().get_mut(name) {
            living.member.signal(if is_paused { Signal::STOP } else { Signal::CONT });
            living.is_paused = is_paused;
        }
    }
}

impl ControlPlane {
    /// Returns once the component is gone, or is well again. `started` hears of a new process id.
    pub(crate) async fn signal(
        &self,
        name: &'static str,
        action: ProcessAction,
        started: impl FnOnce(u32),
    ) -> Result<()> {
        let Self { components, group, .. } = self;
        match action {
            ProcessAction::Pause | ProcessAction::Resume => {
                components.set_paused(name, action == ProcessAction::Pause)
            }
            ProcessAction::Kill => components.end(name, Signal::KILL).await,
            ProcessAction::Stop | ProcessAction::Restart => {
                components.end(name, Signal::TERM).await
            }
            ProcessAction::Start => {}
        }
        if action.starts_it() {
            started(components.start(name, group, &self.health)?);
        }
        if !action.leaves_it_running() {
            return Ok(());
        }
        if let Some((_, endpoint)) = self.endpoints.iter().find(|it| it.0 == name) {
            let healthy = Call::get(if name == ETCD { "/health" } else { "/healthz" });
            eventually(name, || endpoint.send(&healthy)).await?;
        }
        if self.serves_the_api() {
            let ready = Call::get("/readyz");
            eventually(API_SERVER, || self.connection.api.send(&ready)).await?;
        }
        Ok(())
    }

    /// Whether a step has ended or paused it.
    pub(crate) fn is_away(&self, name: &str) -> bool {
        let components = &self.components;
        components.launches.contains_key(name)
            && components.living().get(name).is_none_or(|it| it.is_paused)
    }

    pub(crate) fn serves_the_api(&self) -> bool {
        !SERVING_THE_API.iter().any(|name| self.is_away(name))
    }
}
