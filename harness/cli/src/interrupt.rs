use std::{future::poll_fn, task::Poll};

use procfs_core::{FromRead, process::Status};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::outcome::Failure;

/// Ctrl-C, SIGTERM and SIGHUP. One that comes while nobody waits is kept for the next wait.
pub(crate) struct Interrupt(Vec<Signal>);

impl Interrupt {
    pub(crate) fn listen() -> Result<Self, Failure> {
        let listen = |kind| {
            signal(kind)
                .map_err(|error| Failure::environment(format!("could not catch signals: {error}")))
        };
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        if !ignores_hangup() {
            kinds.push(SignalKind::hangup());
        }
        kinds.into_iter().map(listen).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) async fn wait(&mut self) {
        poll_fn(|context| match self.0.iter_mut().any(|it| it.poll_recv(context).is_ready()) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
    }
}

/// Under `nohup`, a run is meant to outlive its terminal.
fn ignores_hangup() -> bool {
    Status::from_file("/proc/self/status").is_ok_and(|it| it.sigign & 1 == 1)
}
