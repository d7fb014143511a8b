//! An API server that answers as a test tells it to, for what a real one will not do on demand.

use bytes::Bytes;
use futures::{StreamExt, channel::mpsc};
use http::{Request, Response, header};
use http_body_util::StreamBody;
use hyper::{
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
    upgrade::Upgraded,
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
    sync::oneshot,
};
use tokio_tungstenite::tungstenite::handshake::server::create_response;

use super::{Api, Identity, JSON};

/// Gives each request the next status and body. Those that come after the last get no answer.
pub(crate) async fn serve(answers: Vec<(u16, String)>) -> Api {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        for (status, body) in answers {
            let (mut socket, mut line) =
                (BufReader::new(listener.accept().await.unwrap().0), String::new());
            while socket.read_line(&mut line).await.unwrap() > "\r\n".len() {}
            let head = format!(
                "HTTP/1.1 {status} X\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: {}",
                body.len()
            );
            socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
        }
        std::future::pending::<()>().await;
    });
    create_identity(&address, None).connect().unwrap()
}

/// An anonymous identity for the server at `url`, which trusts only `authority`, in PEM.
pub(crate) fn create_identity(url: &str, authority: Option<&str>) -> Identity {
    let mut config = kube::Config::new(url.parse().unwrap());
    // With `None`, the system's would be read.
    config.root_cert =
        Some(Vec::from_iter(authority.map(|text| pem::parse(text).unwrap().into_contents())));
    Identity::new(config)
}

/// The chunks of a response body. An error cuts the connection.
type Chunks = mpsc::UnboundedReceiver<std::io::Result<Frame<Bytes>>>;

/// A server whose test receives each request, and responds to it when it chooses.
pub(crate) struct InteractiveServer {
    pub(crate) identity: Identity,
    exchanges: mpsc::UnboundedReceiver<Exchange>,
}

/// A request that awaits its response.
pub(crate) struct Exchange {
    pub(crate) request: Request<Incoming>,
    responder: oneshot::Sender<Response<StreamBody<Chunks>>>,
}

/// An open response body, which ends when this is dropped.
pub(crate) struct BodySender(mpsc::UnboundedSender<std::io::Result<Frame<Bytes>>>);

impl InteractiveServer {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let identity = create_identity(&format!("http://{}", listener.local_addr().unwrap()), None);
        let (sender, exchanges) = mpsc::unbounded();
        let service = service_fn(move |request| {
            let (responder, response) = oneshot::channel();
            sender.unbounded_send(Exchange { request, responder }).unwrap();
            response
        });
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let connection =
                    http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone());
                tokio::spawn(connection.with_upgrades());
            }
        });
        Self { identity, exchanges }
    }

    pub(crate) async fn receive_request(&mut self) -> Exchange {
        self.exchanges.next().await.unwrap()
    }

    pub(crate) fn has_request(&mut self) -> bool {
        futures::FutureExt::now_or_never(self.exchanges.next()).is_some()
    }
}

impl Exchange {
    fn send_head(self, head: Response<()>) -> (Request<Incoming>, BodySender) {
        let (sender, chunks) = mpsc::unbounded();
        assert!(self.responder.send(head.map(|()| StreamBody::new(chunks))).is_ok());
        (self.request, BodySender(sender))
    }

    pub(crate) fn open_body(self, status: u16, content_type: &str) -> BodySender {
        let head = Response::builder().status(status).header(header::CONTENT_TYPE, content_type);
        self.send_head(head.body(()).unwrap()).1
    }

    pub(crate) fn respond(self, status: u16, body: &str) {
        self.open_body(status, JSON).send_chunk(body);
    }

    /// Accepts a WebSocket handshake, and returns the raw connection.
    pub(crate) async fn accept_upgrade(self) -> TokioIo<Upgraded> {
        let mut handshake = Request::new(());
        handshake.headers_mut().clone_from(self.request.headers());
        let (request, _) = self.send_head(create_response(&handshake).unwrap());
        TokioIo::new(hyper::upgrade::on(request).await.unwrap())
    }
}

impl BodySender {
    pub(crate) fn send_chunk(&self, chunk: impl AsRef<[u8]>) {
        self.0.unbounded_send(Ok(Frame::data(Bytes::copy_from_slice(chunk.as_ref())))).unwrap();
    }

    /// Closes the connection in the middle of the body, as a killed server does.
    pub(crate) fn cut_connection(self) {
        self.0.unbounded_send(Err(std::io::ErrorKind::ConnectionAborted.into())).unwrap();
    }
}
