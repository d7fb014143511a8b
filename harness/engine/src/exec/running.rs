//! One life of one process under test, whether it is plain or a pod's container.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use kubegale_model::{
    history::{Event, Period},
    scenario::Process,
};
use rustix::process::Signal;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use crate::{
    observe::{Meter, Recorder},
    os::{
        log_tail::{log_tail, tells_of_crash},
        process::{Exit, Member, ProcessGroup},
        sandbox::Network,
    },
};

/// What the rest of a run may know of a process that runs.
#[derive(Clone)]
pub(super) struct Instance {
    /// The id of its process group.
    pub(super) group: u32,
    /// The name of its process, with a number for each replica but the first.
    pub(super) title: String,
    /// Its pod, with a number for each start but the first.
    pub(super) replica: Option<String>,
    pub(super) network: Network,
    /// With its ports, and its pod's arguments and variables, filled in.
    pub(super) process: Process,
    /// The ports that its container declares by name.
    pub(super) ports: Vec<(String, u16)>,
    pub(super) folder: PathBuf,
    pub(super) meter: Arc<Meter>,
    pub(super) started: Instant,
    /// Whether it has yet to pass its readiness probe.
    pub(super) is_starting: bool,
    pub(super) is_paused: bool,
}

impl Instance {
    pub(super) fn record_usage(&self, name: &str, period: Period, recorder: &Recorder) {
        recorder.record(Event::ProcessUsed {
            name: name.to_owned(),
            period,
            usage: self.meter.take(),
        });
    }
}

#[derive(Clone)]
pub(super) struct Log {
    pub(super) path: PathBuf,
}

impl Log {
    pub(super) fn last_lines(&self) -> Vec<String> {
        log_tail(&self.path).unwrap_or_default()
    }

    pub(super) fn death(&self, name: &str, exit: &Exit) -> Event {
        Event::ProcessDied {
            name: name.to_owned(),
            status: exit.to_string(),
            last_lines: self.last_lines(),
        }
    }

    pub(super) fn failure(&self, name: &str, reason: &str) -> Event {
        Event::ProcessFailed {
            name: name.to_owned(),
            reason: reason.to_owned(),
            last_lines: self.last_lines(),
        }
    }
}

/// Dropping it kills the process.
pub(super) struct Running {
    pub(super) is_stopping: Arc<AtomicBool>,
    pub(super) exit: watch::Receiver<Option<Exit>>,
    pub(super) log: Log,
    /// The sandbox's own process, if there is one.
    pub(super) wrapper: Option<Member>,
    /// Its own, so that its children are stopped and measured with it.
    pub(super) group: ProcessGroup,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.is_stopping.store(true, Ordering::SeqCst);
    }
}

impl Running {
    /// Sends SIGTERM, and says how it ended. `also` stops a stand-in, which gets no signal.
    pub(super) async fn stop(&mut self, name: &str, grace: Duration, also: impl FnOnce()) -> Event {
        let logged = self.log.path.metadata().map_or(0, |it| it.len());
        self.is_stopping.store(true, Ordering::SeqCst);
        match &self.wrapper {
            Some(wrapper) => self.group.signal_below(wrapper, Signal::TERM),
            None => self.group.signal(Signal::TERM),
        }
        also();
        let ended = async {
            // A wrapper can end at once, while what it started is still shutting down. A container
            // ends with its first process.
            if self.wrapper.is_none() {
                self.group.emptied().await;
            }
            self.exit.wait_for(Option::is_some).await.ok()?.clone()
        };
        let (status, has_failed) = match timeout(grace, ended).await.ok().flatten() {
            None => (format!("it ran on for {} s, and was killed", grace.as_secs()), true),
            Some(exit)
                if exit.is_crash()
                    || (!exit.is_success() && tells_of_crash(&self.log.path, logged)) =>
            {
                (format!("it crashed ({exit})"), true)
            }
            Some(exit) => (format!("it ended ({exit})"), false),
        };
        let last_lines = if has_failed { self.log.last_lines() } else { Vec::new() };
        Event::ProcessStopped { name: name.to_owned(), status, has_failed, last_lines }
    }

    /// It takes a moment that others on this thread must not wait for.
    pub(super) async fn kill(self) {
        let _ = tokio::task::spawn_blocking(move || drop(self)).await;
    }
}
