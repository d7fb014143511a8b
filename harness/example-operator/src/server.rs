//! Serves the probe and the metrics on `HTTP_ADDRESS`, and the webhook on `WEBHOOK_ADDRESS`, with the
//! certificate in `CERTIFICATES`.

use std::{env, path::Path, sync::Arc};

use anyhow::Context;
use axum::{
    Json, Router,
    routing::{get, post},
};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use prometheus_client::{encoding::text::encode, metrics::counter::Counter, registry::Registry};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// Returns once it listens.
pub(crate) async fn start(greeted: &Counter) -> anyhow::Result<()> {
    if let Ok(address) = env::var("WEBHOOK_ADDRESS") {
        let (tls, listener) =
            (tls(env::var("CERTIFICATES")?.as_ref())?, TcpListener::bind(address).await?);
        let service = TowerToHyperService::new(Router::new().route("/validate", post(validate)));
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let _ = socket.set_nodelay(true);
                let (handshake, service) = (tls.accept(socket), service.clone());
                tokio::spawn(async move {
                    anyhow::Ok(
                        http1::Builder::new()
                            .serve_connection(TokioIo::new(handshake.await?), service)
                            .await?,
                    )
                });
            }
        });
    }
    if let Ok(address) = env::var("HTTP_ADDRESS") {
        let mut registry = Registry::default();
        registry.register("greetings", "The Greetings that were made Ready", greeted.clone());
        let registry = Arc::new(registry);
        let metrics = async move || {
            let mut page = String::new();
            encode(&mut page, &registry).map(|()| page).map_err(|it| it.to_string())
        };
        let service = TowerToHyperService::new(
            Router::new().route("/readyz", get("ok")).route("/metrics", get(metrics)),
        );
        let listener = TcpListener::bind(address).await?;
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(
                    http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()),
                );
            }
        });
    }
    Ok(())
}

fn tls(folder: &Path) -> anyhow::Result<TlsAcceptor> {
    let missing = || format!("no certificate in {}", folder.display());
    let certificate =
        CertificateDer::from_pem_file(folder.join("tls.crt")).with_context(missing)?;
    let key = PrivateKeyDer::from_pem_file(folder.join("tls.key")).with_context(missing)?;
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with any C compiler"
    )]
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()?;
    Ok(Arc::new(config.with_no_client_auth().with_single_cert(vec![certificate], key)?).into())
}

async fn validate(Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let response = match request["object"]["spec"]["name"] == "nobody" {
        true => {
            json!({"uid": request["uid"], "allowed": false, "status": {"code": 422, "message": "nobody cannot be greeted"}})
        }
        false => json!({"uid": request["uid"], "allowed": true}),
    };
    Json(json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}))
}
