//! Answers the API server for every fake kubelet, when `kubectl` asks for logs or a shell.

use std::net::{Ipv4Addr, TcpListener};

use axum::{
    Router,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::get,
};
use serde::Deserialize;
use serde_json::Value;
use tracing::Dispatch;

use crate::{
    client::{Api, Call, Identity, selector},
    error::{Context, Result},
    os::{health::Health, pki::Authority, tls, worker::Worker},
};

const NO_CONTAINER: &str =
    "no container runs on a fake node of kubegale, so there is nothing to connect to";

/// Lets in only the clients of `authority`. Returns its port of loopback.
pub(crate) fn start(
    identity: Identity,
    authority: &str,
    health: &Health,
    log: Dispatch,
) -> Result<(u16, Worker)> {
    let ours = Authority::new("kubegale-kubelet")?.issue("kubelet", None, &["127.0.0.1"])?;
    let acceptor = tls::acceptor(&ours, authority, "http/1.1")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).could_not("listen on loopback")?;
    let port = listener.local_addr().could_not("listen on loopback")?.port();
    let worker = Worker::spawn("kubelet server", health, log, move || async move {
        let router = Router::new()
            .route("/containerLogs/{namespace}/{pod}/{container}", get(logs))
            .fallback((StatusCode::BAD_REQUEST, NO_CONTAINER))
            .with_state(identity.connect()?);
        tls::serve_https(listener, acceptor, router).await
    })?;
    Ok((port, worker))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogOptions {
    tail_lines: Option<usize>,
    #[serde(default)]
    previous: bool,
}

async fn logs(
    State(api): State<Api>,
    Path([namespace, pod, container]): Path<[String; 3]>,
    Query(options): Query<LogOptions>,
) -> Result<String, (StatusCode, String)> {
    let path = selector::narrowed(
        &format!("/api/v1/namespaces/{namespace}/pods"),
        "",
        &format!("metadata.name={pod}"),
    );
    let found: Value = api
        .fetch(&Call::get(path))
        .await
        .map_err(|it| (StatusCode::BAD_GATEWAY, it.to_string()))?;
    if options.previous {
        return Err((
            StatusCode::BAD_REQUEST,
            "a fake node keeps one history for all runs of a container: leave out --previous"
                .into(),
        ));
    }
    let lines = history(&found["items"][0], &container);
    Ok(lines[lines.len().saturating_sub(options.tail_lines.unwrap_or(usize::MAX))..].concat())
}

/// What the pod's status tells of one container, in order.
fn history(pod: &Value, container: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let items = |key: &str| pod["status"][key].as_array().into_iter().flatten();
    let mut statuses = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"]
        .into_iter()
        .flat_map(items);
    let status = statuses.find(|it| it["name"] == container).unwrap_or(&Value::Null);
    let (node, image) = (text(&pod["spec"]["nodeName"]), text(&status["image"]));
    let mut lines = vec![(
        &pod["status"]["startTime"],
        format!("the pod came to the fake node {node}, and this is its simulated history"),
    )];
    for state in [&status["lastState"], &status["state"]] {
        let (run, exit) = (&state["running"], &state["terminated"]);
        lines.push((&run["startedAt"], format!("{container} started, as if from {image}")));
        lines.push((&exit["startedAt"], format!("{container} started, as if from {image}")));
        lines.push((
            &exit["finishedAt"],
            format!("{container} exited with {} ({})", exit["exitCode"], text(&exit["reason"])),
        ));
    }
    if let Some(ready) =
        items("conditions").find(|it| it["type"] == "Ready" && it["status"] == "True")
    {
        lines.push((&ready["lastTransitionTime"], "the pod turned Ready".to_owned()));
    }
    let mut lines = Vec::from_iter(
        lines
            .into_iter()
            .filter_map(|(time, line)| Some(format!("{} kubegale: {line}\n", time.as_str()?))),
    );
    if let Some(reason) = status["state"]["waiting"]["reason"].as_str() {
        lines.push(format!(
            "{:.0} kubegale: {container} is waiting: {reason}\n",
            jiff::Timestamp::now()
        ));
    }
    lines
}
