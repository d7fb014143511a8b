//! Stands in for the webhooks that a pod would have to serve, to learn whether they are called.
//! It admits everything, and converts as the strategy `None` does.

use std::{
    collections::HashSet,
    net::TcpListener,
    sync::{Arc, Mutex, PoisonError},
};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path},
    routing::post,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use kubegale_model::history::Event;
use serde_json::{Value, json};
use tracing::Dispatch;

use crate::{
    backend::RouteToUs,
    error::{Context, Result},
    os::{health::Health, pki::Authority, tls, worker::Worker},
    sim::Sink,
};

/// A conversion review holds a whole list of objects.
const MAX_REVIEW_BYTES: usize = 256 << 20;

pub(crate) struct WebhookStub {
    /// It ends in a secret, since the API server shows no certificate to a webhook.
    url: String,
    authority: String,
    _worker: Worker,
}

impl WebhookStub {
    pub(crate) fn start(route: &RouteToUs, recorder: &Sink, health: &Health) -> Result<Self> {
        let authority = Authority::new("kubegale-webhook-ca")?;
        let acceptor = tls::open_acceptor(&authority.issue("webhook", None, &[&route.host])?)?;
        let listening = format!("listen on {}", route.listen_on);
        let listener = TcpListener::bind((route.listen_on, 0)).could_not(&listening)?;
        let port = listener.local_addr().could_not(&listening)?.port();
        let secret = format!("{:032x}", fastrand::u128(..));
        let (recorder, called) = (recorder.clone(), Arc::new(Mutex::new(HashSet::new())));
        let handle = async move |Path(webhook): Path<String>, Json(review): Json<Value>| {
            let (answer, detail) = answer(review);
            if called.lock().unwrap_or_else(PoisonError::into_inner).insert(webhook.clone()) {
                recorder.record(Event::WebhookMissed { webhook, detail });
            }
            Json(answer)
        };
        let router = Router::new()
            .route(&format!("/{secret}/{{webhook}}"), post(handle))
            .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES));
        let serve = move || tls::serve_https(listener, acceptor, router);
        Ok(Self {
            url: format!("https://{}:{port}/{secret}", route.host),
            authority: BASE64_STANDARD.encode(authority.certificate()),
            _worker: Worker::spawn("webhook stub", health, Dispatch::none(), serve)?,
        })
    }

    pub(crate) fn client_config(&self, webhook: &str) -> Value {
        json!({"url": format!("{}/{webhook}", self.url), "caBundle": self.authority})
    }
}

/// Also says what was asked.
fn answer(mut review: Value) -> (Value, String) {
    let mut request = review.get_mut("request").map(Value::take).unwrap_or_default();
    let text =
        |pointer| request.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    let (uid, version) = (text("/uid"), text("/desiredAPIVersion"));
    let call = format!("{} {} {}", text("/operation"), text("/kind/kind"), text("/name"));
    let (response, detail) = match request.get_mut("objects").and_then(Value::as_array_mut) {
        Some(objects) => {
            objects
                .iter_mut()
                .filter(|it| it.is_object())
                .for_each(|it| it["apiVersion"] = json!(version));
            let response =
                json!({"uid": uid, "result": {"status": "Success"}, "convertedObjects": objects});
            (response, format!("it was asked to convert to {version}"))
        }
        None => (
            json!({"uid": uid, "allowed": true}),
            format!("it was asked about {}", call.trim_end()),
        ),
    };
    (
        json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}),
        detail,
    )
}
