//! Stands between one client and a local API server. The client keeps its own identity, and each
//! disturbance is one that a real API server can make.

mod relay;
mod request;
mod server;
mod state;
#[cfg(test)]
mod tests;
mod watch;

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use kubegale_model::{
    history::Traffic,
    scenario::{Disturbance, Write},
};
use relay::Relay;
pub(crate) use request::is_watch;
use server::{ListenCommand, Server};
pub(crate) use state::OnHit;
use state::{Ambush, Lag, OldView, State};
use tokio::{
    sync::{Notify, mpsc, oneshot},
    time::Instant,
};
use tokio_rustls::TlsAcceptor;
use tracing::Dispatch;

use crate::{
    client::Identity,
    error::{Context, Result},
    os::{health::Health, worker::Worker},
};

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    crash: Notify,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Setting {
    /// Shows the API server's own certificate, so that the target needs only another port.
    pub(crate) acceptor: TlsAcceptor,
    pub(crate) admin: Identity,
    /// The certificate that the target logs in with, in DER, and the identity that has its key.
    pub(crate) certificate: Option<(Vec<u8>, Identity)>,
    /// The writes that mark old views.
    pub(crate) marks: Vec<Write>,
    pub(crate) keeps_writes: bool,
    /// Whether kubegale has turned off the streamed lists that this release serves by default.
    pub(crate) has_streaming_disabled: bool,
}

pub(crate) struct Proxy {
    pub(crate) port: u16,
    shared: Arc<Shared>,
    listen_commands: mpsc::UnboundedSender<ListenCommand>,
    _worker: Worker,
}

impl Proxy {
    pub(crate) fn start(setting: Setting, health: &Health) -> Result<Self> {
        let Setting { acceptor, admin, certificate, marks, keeps_writes, has_streaming_disabled } =
            setting;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).could_not("listen")?;
        let (port, shared) =
            (listener.local_addr().could_not("listen")?.port(), Arc::<Shared>::default());
        shared.state().marks = marks.into_iter().map(|it| (it, None)).collect();
        shared.state().keeps_writes = keeps_writes;
        shared.state().has_streaming_disabled = has_streaming_disabled;
        let (worker_shared, (listen_commands, commands)) =
            (Arc::clone(&shared), mpsc::unbounded_channel());
        let worker = Worker::spawn("proxy", health, Dispatch::none(), move || async move {
            let relay = Relay {
                shared: worker_shared,
                upstream: admin.anonymous().connect()?,
                admin: admin.connect()?,
                abort: Arc::default(),
            };
            let certificate = certificate
                .map(|(der, identity)| identity.connect().map(|api| (der, api)))
                .transpose()?;
            Server { acceptor, relay, certificate }.run(listener, commands).await
        })?;
        Ok(Self { port, shared, listen_commands, _worker: worker })
    }

    /// While it is not listening, a new connection gets ECONNREFUSED, and an open one only finishes
    /// its requests.
    pub(crate) async fn set_listening(&self, is_listening: bool) {
        let (acknowledgement, acknowledged) = oneshot::channel();
        // A worker that has failed reports that through `Health`.
        let _ = self.listen_commands.send((is_listening, acknowledgement));
        let _ = acknowledged.await;
    }

    /// Returns false if it cannot take effect, since the write that marks its old view has not come.
    pub(crate) fn set_up(
        &self,
        disturbance: Disturbance,
        occurrence: u32,
        time: Duration,
        on_hit: OnHit,
    ) -> bool {
        let mut state = self.shared.state();
        let (resource, lags) = match disturbance {
            Disturbance::OnWrite(mishap, write) => {
                state.ambushes.push(Ambush {
                    mishap,
                    write,
                    skips: occurrence.saturating_sub(1),
                    on_hit,
                });
                return true;
            }
            Disturbance::RestartOnOld(pattern, write) => {
                let revision =
                    state.marks.iter().find(|it| it.0 == write).and_then(|it| it.1.clone());
                let lag = Lag { time, on_hit: Some(on_hit) };
                let view =
                    revision.map(|revision| OldView { pattern, revision, lag, is_active: false });
                let is_marked = view.is_some();
                state.old_views.extend(view);
                return is_marked;
            }
            Disturbance::DelayWatch(resource) => {
                state.longest_lag = state.longest_lag.max(time);
                (resource, &mut state.delays)
            }
            Disturbance::ExpireWatch(resource) => (resource, &mut state.expiries),
        };
        lags.insert(resource, Lag { time, on_hit: Some(on_hit) });
        true
    }

    /// Whether the target has made `write`, which marks an old view, and has come to rest since `since`.
    pub(crate) fn rests_after(&self, write: &Write, since: Instant) -> bool {
        let state = self.shared.state();
        state.marks.iter().any(|it| it.0 == *write && it.1.is_some())
            && state.unrest(since).is_none()
    }

    /// Resolves when the target has made the write after which it is to be killed.
    pub(crate) async fn crash_is_due(&self) {
        self.shared.crash.notified().await;
    }

    /// Call it when the target has been killed, and before it starts again.
    pub(crate) fn note_death(&self) {
        let mut state = self.shared.state();
        (state.ended_life, state.is_frozen) = (std::mem::take(&mut state.life), false);
        state.old_views.iter_mut().for_each(|view| view.is_active = true);
        state.is_restarting = true;
    }

    /// Call it when the target has started again and is ready.
    pub(crate) fn note_restart(&self) {
        let mut state = self.shared.state();
        state.is_restarting = false;
        state.stay_busy(Duration::ZERO);
    }

    /// What the target is doing, unless it has come to rest since `since`.
    pub(crate) fn unrest(&self, since: Instant) -> Option<String> {
        self.shared.state().unrest(since)
    }

    /// After this, no write is disturbed.
    pub(crate) fn disarm(&self) {
        self.shared.state().ambushes.clear();
    }

    /// What has passed since the last call, if anything has.
    pub(crate) fn take_traffic(&self) -> Option<Traffic> {
        self.shared.state().traffic.take()
    }
}
