//! One HTTP/2 connection for many calls, which is made anew when it breaks.

use std::{sync::Arc, time::Duration};

use http::{Request, Response};
use hyper::{
    body::Incoming,
    client::conn::http2::{Builder, SendRequest},
};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::ConfigExt;
use rustls::pki_types::ServerName;
use tokio::{net::TcpStream, sync::Mutex};
use tokio_rustls::TlsConnector;
use tower::BoxError;

use super::{Body, Service};
use crate::error::{Context, Error, Result};

/// client-go pings a silent connection after this time.
const PING: Duration = Duration::from_secs(30);

struct Connection {
    host: String,
    port: u16,
    name: ServerName<'static>,
    tls: TlsConnector,
    open: Mutex<Option<SendRequest<Body>>>,
}

pub(super) fn service(config: &kube::Config) -> Result<Service> {
    if config.proxy_url.is_some() {
        return Err(Error::bad_input("a kubelet's own connection cannot go through `proxy-url`"));
    }
    let mut tls = config.rustls_client_config().could_not("set up TLS")?;
    tls.alpn_protocols = vec![b"h2".to_vec()];
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    let name = config.tls_server_name.clone().unwrap_or(host.clone());
    let connection = Arc::new(Connection {
        name: name.try_into().could_not("set up TLS")?,
        port: config.cluster_url.port_u16().unwrap_or(443),
        host,
        tls: Arc::new(tls).into(),
        open: Mutex::default(),
    });
    Ok(Service::new(tower::service_fn(move |request| Arc::clone(&connection).send(request))))
}

impl Connection {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let mut open = self.open.lock().await;
        let mut sender = match open.clone().filter(|it| !it.is_closed()) {
            Some(sender) => sender,
            // A handshake's state is large, and most calls need none.
            None => open.insert(Box::pin(self.dial()).await?).clone(),
        };
        drop(open);
        Ok(sender.send_request(request).await?)
    }

    async fn dial(&self) -> Result<SendRequest<Body>, BoxError> {
        let socket = TcpStream::connect((self.host.as_str(), self.port)).await?;
        socket.set_nodelay(true)?;
        let stream = self.tls.connect(self.name.clone(), socket).await?;
        let mut builder = Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new()).keep_alive_interval(PING).keep_alive_timeout(PING / 2);
        let (sender, connection) = builder.handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(sender)
    }
}
