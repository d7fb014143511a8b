//! Asks for the projected tokens of a pod, and renews them.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::{sync::watch, time::sleep};

use super::mounts::ADMISSION;
use crate::{
    client::{Api, Call, objects::Meta},
    sim::kubelet::{pods::Token, task::Task, time::Backoff},
};

/// A kubelet renews a token at 80% of its life, and at least once a day.
fn renewal(token: &Token) -> Duration {
    Duration::from_secs(token.expiration_seconds).mul_f64(0.8).min(Duration::from_hours(24))
}

/// The first value is an error until the pod has all its tokens. Nothing is done with them.
pub(super) fn keep(
    api: &Api,
    pod: &Meta,
    account: &str,
    tokens: &[Token],
) -> (watch::Receiver<Result<(), String>>, Option<Task>) {
    let (outcome, state) = watch::channel(Ok(()));
    if tokens.is_empty() {
        return (state, None);
    }
    drop(outcome.send_replace(Err("its request has had no answer".to_owned())));
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/{account}/token", pod.namespace);
    let requests = Vec::from_iter(tokens.iter().map(|token| {
        let spec = json!({
            "audiences": (!token.audience.is_empty()).then_some([&token.audience]),
            "expirationSeconds": token.expiration_seconds,
            "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid},
        });
        (Call::create(&path, &json!({"spec": spec})).unread(), renewal(token))
    }));
    let api = api.clone();
    let work = async move {
        let fetch = |call| fetch(&api, call, &outcome);
        sleep(ADMISSION).await;
        for (call, _) in &requests {
            fetch(call).await;
        }
        drop(outcome.send_replace(Ok(())));
        join_all(requests.iter().map(|(call, period)| async move {
            loop {
                sleep(*period).await;
                fetch(call).await;
            }
        }))
        .await;
    };
    (state, Some(Task::spawn(work)))
}

async fn fetch(api: &Api, call: &Call, outcome: &watch::Sender<Result<(), String>>) {
    let mut backoff = Backoff::default();
    // Boxed, so that a pod has no room for a call while it makes none.
    while let Err(error) = Box::pin(api.send(call)).await {
        if outcome.borrow().is_err() {
            drop(outcome.send_replace(Err(error.to_string())));
        }
        sleep(backoff.next()).await;
    }
}
