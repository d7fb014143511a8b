//! Accepts the target's connections, and refuses them while the API server is down.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    pin::{Pin, pin},
    sync::Arc,
};

use hyper::{
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::{Notify, mpsc, oneshot, watch},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::relay::Relay;
use crate::{
    client::Api,
    error::{Context, Result},
    os::tls,
};

/// As many as the profile `fast` gives the API server.
const MAX_STREAMS: u32 = 1000;
const LISTEN_BACKLOG: u32 = 1024;

/// Whether the port is to accept connections. The sender is dropped once that holds.
pub(super) type ListenCommand = (bool, oneshot::Sender<()>);

#[derive(Clone)]
pub(super) struct Server {
    pub(super) acceptor: TlsAcceptor,
    pub(super) relay: Relay,
    /// The target's certificate in DER, and the client that has its key.
    pub(super) certificate: Option<(Vec<u8>, Api)>,
}

impl Server {
    pub(super) async fn run(
        self,
        listener: std::net::TcpListener,
        mut commands: mpsc::UnboundedReceiver<ListenCommand>,
    ) -> Result<()> {
        let port = listener.local_addr().could_not("listen")?.port();
        let listener =
            listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
        let mut listener = listener.could_not("listen")?;
        loop {
            let (shutdown_sender, shutdown) = watch::channel(());
            let server = self.clone();
            let accept = tls::serve(listener, self.acceptor.clone(), move |stream| {
                server.serve_connection(stream, shutdown)
            });
            let acknowledgement = tokio::select! {
                result = accept => return result,
                acknowledgement = wait_for_command(&mut commands, false) => acknowledgement,
            };
            // Linux refuses connections to a bound port that does not listen. macOS drops them.
            let reserved = cfg!(target_os = "linux").then(|| bind_port(port));
            drop((shutdown_sender, acknowledgement));
            let _acknowledgement = wait_for_command(&mut commands, true).await;
            listener = reserved
                .unwrap_or_else(|| bind_port(port))
                .and_then(|socket| socket.listen(LISTEN_BACKLOG))
                .could_not(format!("listen on port {port} after an outage"))?;
        }
    }

    async fn serve_connection(self, stream: TlsStream<TcpStream>, shutdown: watch::Receiver<()>) {
        let (session, abort) = (stream.get_ref().1, Arc::new(Notify::new()));
        let mut relay = Relay { abort: Arc::clone(&abort), ..self.relay };
        let peer_certificate = session.peer_certificates().and_then(<[_]>::first);
        if let Some((certificate, api)) = self.certificate
            && peer_certificate.is_some_and(|peer| **peer == *certificate)
        {
            relay.upstream = api;
        }
        let is_http2 = session.alpn_protocol() == Some(b"h2");
        let (stream, service) =
            (TokioIo::new(stream), service_fn(move |request| relay.clone().carry(request)));
        if is_http2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            let connection =
                builder.max_concurrent_streams(MAX_STREAMS).serve_connection(stream, service);
            drive_connection(
                connection,
                |connection| connection.graceful_shutdown(),
                shutdown,
                &abort,
            )
            .await;
        } else {
            let connection =
                http1::Builder::new().serve_connection(stream, service).with_upgrades();
            drive_connection(
                connection,
                |connection| connection.graceful_shutdown(),
                shutdown,
                &abort,
            )
            .await;
        }
    }
}

/// Once the sender of `shutdown` is dropped, `connection` takes no new request. `abort` closes it.
async fn drive_connection<C: Future>(
    connection: C,
    begin_shutdown: impl FnOnce(Pin<&mut C>),
    mut shutdown: watch::Receiver<()>,
    abort: &Notify,
) {
    let serve = async {
        let mut connection = pin!(connection);
        tokio::select! { biased;
            _ = shutdown.changed() => begin_shutdown(connection.as_mut()),
            _ = connection.as_mut() => return,
        }
        connection.await;
    };
    tokio::select! { biased; () = abort.notified() => {}, () = serve => {} }
}

/// Acknowledges each command that changes nothing, up to one that asks for `is_listening`.
async fn wait_for_command(
    commands: &mut mpsc::UnboundedReceiver<ListenCommand>,
    is_listening: bool,
) -> oneshot::Sender<()> {
    while let Some((requested, acknowledgement)) = commands.recv().await {
        if requested == is_listening {
            return acknowledgement;
        }
    }
    std::future::pending().await
}

fn bind_port(port: u16) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).map(|()| socket)
}
