//! Asks a process whether it is well, as a kubelet's probes do.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper_util::rt::{TokioExecutor, TokioIo};
use kubegale_model::scenario::Address;
use prost::Message;
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};
use tower::BoxError;

use crate::{
    client::{
        Identity,
        body::{MAX_PROBE_BYTES, read_body},
    },
    error::with_causes,
    os::sandbox::Network,
};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Action {
    Connect { host: String, port: u16 },
    Get { server: String, path: String, headers: Vec<(String, String)> },
    Grpc { port: u16, service: String },
    Run(Vec<String>),
}

impl From<Address> for Action {
    fn from(Address { is_tls, host, port, path }: Address) -> Self {
        if is_tls.is_none() && path.is_none() {
            return Self::Connect { host, port };
        }
        let server = format!("http{}://{host}:{port}", if is_tls == Some(true) { "s" } else { "" });
        Self::Get { server, path: path.unwrap_or_else(|| "/".into()), headers: Vec::new() }
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A port that is given by its number, or by its name among `ports`.
pub(super) fn port_in(port: &Value, ports: &[(String, u16)]) -> Option<u16> {
    let named = || ports.iter().find(|it| *port == it.0).map(|it| it.1);
    port.as_u64().and_then(|it| it.try_into().ok()).or_else(named)
}

impl Action {
    /// Reads a container's probe. `ports` are those that it names.
    pub(super) fn of(probe: &Value, ports: &[(String, u16)]) -> Result<Self, String> {
        let port = |how: &Value| {
            port_in(&how["port"], ports)
                .ok_or_else(|| format!("the container has no port named {}", how["port"]))
        };
        let (get, grpc) = (&probe["httpGet"], &probe["grpc"]);
        Ok(if get.is_object() {
            let headers = items(&get["httpHeaders"])
                .map(|it| (text(&it["name"]).to_owned(), text(&it["value"]).to_owned()));
            let server =
                format!("{}://127.0.0.1:{}", text(&get["scheme"]).to_lowercase(), port(get)?);
            Self::Get {
                server,
                path: format!("/{}", text(&get["path"]).trim_start_matches('/')),
                headers: headers.collect(),
            }
        } else if grpc.is_object() {
            Self::Grpc { port: port(grpc)?, service: text(&grpc["service"]).to_owned() }
        } else if probe["exec"].is_object() {
            Self::Run(items(&probe["exec"]["command"]).map(|it| text(it).to_owned()).collect())
        } else {
            Self::Connect { host: "127.0.0.1".into(), port: port(&probe["tcpSocket"])? }
        })
    }

    /// The error says what was asked, and what came of it. None of `identity`'s credentials is sent.
    pub(super) async fn try_once(
        &self,
        network: &Network,
        identity: &Identity,
        patience: Duration,
    ) -> Result<(), String> {
        let answer = timeout(patience, self.ask(network, identity)).await;
        let answer =
            answer.unwrap_or_else(|_| Err(format!("no answer in {} s", patience.as_secs()).into()));
        answer.map_err(|error| {
            let what = match self {
                Self::Connect { port, .. } => format!("port {port}"),
                Self::Get { server, path, .. } => format!("GET {server}{path}"),
                Self::Grpc { port, .. } => format!("gRPC on port {port}"),
                Self::Run(command) => format!("`{}`", command.first().map_or("", String::as_str)),
            };
            format!("{what}: {}", with_causes(&*error))
        })
    }

    async fn ask(&self, network: &Network, identity: &Identity) -> Result<(), BoxError> {
        match (self, network) {
            (Self::Connect { host, port }, Network::Machine) => {
                _ = TcpStream::connect(format!("{host}:{port}")).await?
            }
            (Self::Connect { port, .. }, Network::Pod(relay)) => _ = relay.dial(*port).await?,
            (Self::Get { server, path, headers }, _) => {
                let api = identity.for_probe(server.parse()?, headers).connect_in(network)?;
                match api.send_probe(path).await.map_err(|error| (error.code(), error)) {
                    Ok(()) | Err((Some(..400), _)) => {}
                    Err((Some(code), _)) => return Err(format!("it answered {code}").into()),
                    Err((None, error)) => return Err(error.into()),
                }
            }
            (Self::Grpc { port, service }, _) => check_health(network, *port, service).await?,
            (Self::Run(command), Network::Pod(relay)) => relay.run(command).await?,
            (Self::Run(_), Network::Machine) => {
                return Err("only a pod's probe can run a command".into());
            }
        }
        Ok(())
    }
}

/// Both messages of gRPC's health check have one field, with the number 1.
async fn check_health(network: &Network, port: u16, service: &str) -> Result<(), BoxError> {
    const SERVING: u32 = 1;
    let stream = TokioIo::new(network.dial(port).await?);
    let (mut sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), stream).await?;
    tokio::spawn(connection);
    let message = service.to_owned().encode_to_vec();
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let request =
        http::Request::post(format!("http://127.0.0.1:{port}/grpc.health.v1.Health/Check"));
    let request = request
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        .body(Full::new(Bytes::from(frame)))?;
    let answer =
        read_body(sender.send_request(request).await?.into_body(), MAX_PROBE_BYTES).await?;
    match u32::decode(answer.get(5..).unwrap_or_default())? {
        SERVING => Ok(()),
        _ => Err("it did not answer SERVING".into()),
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn a_grpc_probe_passes_only_on_serving() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            let answer = hyper::service::service_fn(
                async |request: http::Request<hyper::body::Incoming>| {
                    let status =
                        if request.into_body().collect().await?.to_bytes().ends_with(b"\x0a\x02up")
                        {
                            1
                        } else {
                            2
                        };
                    hyper::Result::Ok(http::Response::new(Full::new(Bytes::from(vec![
                        0, 0, 0, 0, 2, 8, status,
                    ]))))
                },
            );
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(
                    hyper::server::conn::http2::Builder::new(TokioExecutor::new())
                        .serve_connection(TokioIo::new(stream), answer),
                );
            }
        });
        check_health(&Network::Machine, port, "up").await.unwrap();
        assert!(
            check_health(&Network::Machine, port, "down")
                .await
                .unwrap_err()
                .to_string()
                .contains("SERVING")
        );
    }
}
