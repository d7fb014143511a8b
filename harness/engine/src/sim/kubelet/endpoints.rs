//! The health and Prometheus endpoints of a daemon that runs alone.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    routing::get,
};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::net::TcpListener;

use super::stats::Stats;
use crate::error::{Context, Result};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn serve(listener: TcpListener, stats: Arc<Stats>) -> Result<!> {
    let ready = async |State(stats): State<Arc<Stats>>| match stats.is_ready() {
        true => (StatusCode::OK, "ok"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "registering, or not watching the API server"),
    };
    let metrics = async |State(stats): State<Arc<Stats>>| {
        ([(header::CONTENT_TYPE, OPEN_METRICS)], stats.exposition())
    };
    let router = Router::new()
        .route("/healthz", get("ok"))
        .route("/livez", get("ok"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(stats);
    loop {
        let (socket, _) = listener.accept().await.could_not("accept a connection")?;
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}
