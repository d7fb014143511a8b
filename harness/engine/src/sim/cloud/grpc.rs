//! Unary gRPC over mutual TLS, from bytes to bytes. That is all that the service needs.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::stream;
use http::{HeaderMap, Request, Response, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::{
    body::{Frame, Incoming},
    client::conn::http2::SendRequest,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::{
    error::{Context, Result, with_causes},
    os::{pki::Credential, tls},
};

pub(super) const PROTOCOL: &str = "h2";
const SERVICE: &str = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/";
const LARGEST_MESSAGE: usize = 16 << 20;
/// The autoscaler's own default.
const DEADLINE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Code {
    InvalidArgument = 3,
    NotFound = 5,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
}

pub(super) type Refusal = (Code, String);

/// A message has a flag for compression and its length before it.
fn framed(message: &[u8]) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}

fn unframed(body: &[u8]) -> Option<&[u8]> {
    let (head, message) = body.split_at_checked(5)?;
    (*head == framed(message)[..5]).then_some(message)
}

pub(super) trait Service: Send + Sync + 'static {
    fn answer(
        &self,
        method: &str,
        request: &[u8],
    ) -> impl Future<Output = Result<Vec<u8>, Refusal>> + Send;
}

pub(super) async fn serve(
    listener: TcpListener,
    tls: TlsAcceptor,
    service: Arc<impl Service>,
) -> Result<()> {
    tls::serve(listener, tls, |stream| {
        let calls = service_fn(move |request| respond(Arc::clone(&service), request));
        hyper::server::conn::http2::Builder::new(TokioExecutor::new())
            .serve_connection(TokioIo::new(stream), calls)
    })
    .await
}

type Frames = StreamBody<stream::Iter<std::vec::IntoIter<Result<Frame<Bytes>, !>>>>;

async fn respond(
    service: Arc<impl Service>,
    request: Request<Incoming>,
) -> http::Result<Response<Frames>> {
    let method = request.uri().path().strip_prefix(SERVICE).unwrap_or_default().to_owned();
    let body = Limited::new(request.into_body(), LARGEST_MESSAGE)
        .collect()
        .await
        .map(|it| it.to_bytes())
        .unwrap_or_default();
    let answer = match unframed(&body) {
        Some(message) => service.answer(&method, message).await,
        None => Err((Code::InvalidArgument, "expected one message, not compressed".to_owned())),
    };
    let (mut frames, mut trailers) = (Vec::new(), HeaderMap::new());
    trailers
        .insert("grpc-status", answer.as_ref().map_or_else(|(code, _)| *code as u16, |_| 0).into());
    match answer {
        Ok(message) => frames.push(Ok(Frame::data(framed(&message)))),
        Err((_, why)) => {
            let encoded = String::from_iter(form_urlencoded::byte_serialize(why.as_bytes()))
                .replace('+', "%20");
            trailers.insert("grpc-message", encoded.parse()?);
        }
    }
    frames.push(Ok(Frame::trailers(trailers)));
    Response::builder()
        .header(CONTENT_TYPE, "application/grpc")
        .body(StreamBody::new(stream::iter(frames)))
}

/// What a client needs to reach the provider.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) address: SocketAddr,
    pub(crate) authority: String,
    pub(crate) credential: Credential,
}

pub(crate) struct Client(SendRequest<Full<Bytes>>, SocketAddr);

impl Client {
    pub(crate) async fn connect(
        Access { address, authority, credential }: &Access,
    ) -> Result<Self> {
        const ACTION: &str = "reach the cloud's provider";
        let socket = TcpStream::connect(address).await.could_not(ACTION)?;
        let _ = socket.set_nodelay(true);
        let stream = tls::connector(credential, authority, PROTOCOL)?
            .connect(address.ip().into(), socket)
            .await;
        let handshake = hyper::client::conn::http2::handshake(
            TokioExecutor::new(),
            TokioIo::new(stream.could_not(ACTION)?),
        );
        let (sender, connection) = handshake.await.could_not(ACTION)?;
        tokio::spawn(connection);
        Ok(Self(sender, *address))
    }

    /// The error is a line for a log.
    pub(crate) async fn call<T: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<T, String> {
        let exchange = async {
            let request = Request::post(format!("https://{}{SERVICE}{method}", self.1))
                .header(CONTENT_TYPE, "application/grpc")
                .header("te", "trailers")
                .body(Full::new(framed(&request.encode_to_vec())))?;
            let body = self.0.clone().send_request(request).await?.into_body().collect().await?;
            let trailer = |name| body.trailers()?.get(name)?.to_str().ok();
            if trailer("grpc-status") != Some("0") {
                let why = form_urlencoded::parse(
                    trailer("grpc-message").unwrap_or("no status").as_bytes(),
                );
                return Err(String::from_iter(why.map(|(text, _)| text)).into());
            }
            Ok::<_, tower::BoxError>(T::decode(
                unframed(&body.to_bytes()).ok_or("the answer is damaged")?,
            )?)
        };
        let answer =
            tokio::time::timeout(DEADLINE, exchange).await.unwrap_or_else(|late| Err(late.into()));
        answer.map_err(|error| format!("{method}: {}", with_causes(&*error)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_a_whole_frame_is_read(message: Vec<u8>, missing in 1..9_usize) {
            let frame = framed(&message);
            proptest::prop_assert_eq!(unframed(&frame), Some(&message[..]));
            proptest::prop_assert_eq!(unframed(&frame[..frame.len().saturating_sub(missing)]), None);
        }
    }
}
