//! What the three APIs have in common: discovery, selectors, refusals, and the record of each read.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::Request,
    http::{HeaderMap, StatusCode},
    middleware,
    middleware::Next,
    routing::get,
};
use kubegale_model::history::{
    Event,
    autoscaling::{Amounts, Served, Source},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Shared, named, resources};
use crate::client::{objects::Meta, selector};

const HPA_USER: &str = "system:serviceaccount:kube-system:horizontal-pod-autoscaler";

pub(super) type Answer = Result<Json<Value>, (StatusCode, Json<Value>)>;

pub(super) fn router(shared: Arc<Shared>) -> Router {
    let openapi =
        json!({"swagger": "2.0", "info": {"title": "kubegale", "version": "v1"}, "paths": {}});
    let waker = Arc::clone(&shared);
    let wake = move |request: Request, next: Next| {
        let shared = Arc::clone(&waker);
        async move {
            // Discovery, at `/apis/GROUP/VERSION`, is answered without samples.
            if request.uri().path().trim_end_matches('/').matches('/').count() > 3 {
                shared.wake().await;
            }
            next.run(request).await
        }
    };
    Router::new()
        // Without this, the API server logs an error every minute.
        .route("/openapi/v2", get(Json(openapi)))
        .merge(resources::router())
        .merge(named::router())
        .layer(middleware::from_fn(wake))
        .with_state(shared)
}

/// `resources` has the name and kind of each, and whether it is namespaced. With no `watch` among
/// the verbs, no controller tries to.
pub(super) fn discovery<'a>(
    version: &str,
    resources: impl Iterator<Item = (String, &'a str, bool)>,
) -> Json<Value> {
    let resources = resources.map(|(name, kind, namespaced)| {
        json!({"name": name, "singularName": "", "kind": kind, "namespaced": namespaced, "verbs": ["get", "list"]})
    });
    Json(
        json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": version, "resources": Value::from_iter(resources)}),
    )
}

pub(super) fn list(version: &str, kind: &str, items: Vec<Value>) -> Answer {
    Ok(Json(
        json!({"apiVersion": version, "kind": format!("{kind}List"), "metadata": {}, "items": items}),
    ))
}

/// The time of a sample that is so old.
pub(super) fn timestamp(age: Duration) -> String {
    format!("{:.0}", jiff::Timestamp::now() - age)
}

/// Rounded up, as the HPA does.
pub(super) fn thousandths(nanos: u128) -> u64 {
    nanos.div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}

impl Shared {
    /// Records an answer, if it went to the HPA controller.
    pub(super) fn record(
        &self,
        headers: &HeaderMap,
        workload: &str,
        source: Source,
        age: Duration,
        samples: BTreeMap<String, Amounts>,
    ) {
        let is_from_hpa = headers.get("x-remote-user").is_some_and(|user| user == HPA_USER);
        if let Some(recorder) = self.recorder.as_ref().filter(|_| is_from_hpa) {
            let (workload, age_millis) = (workload.to_owned(), age.as_millis() as u64);
            recorder
                .record(Event::HpaRead(Served { workload, source, age_millis, samples }.into()));
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Scope {
    pub(super) namespace: Option<String>,
    pub(super) name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Filter {
    label_selector: String,
    field_selector: String,
}

pub(super) fn refusal(
    code: StatusCode,
    reason: &str,
    message: String,
) -> (StatusCode, Json<Value>) {
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message});
    (code, Json(status))
}

/// Whether an object is among those that were asked for.
pub(super) fn wanted(
    scope: &Scope,
    filter: &Filter,
) -> Result<impl Fn(&Meta) -> bool, (StatusCode, Json<Value>)> {
    let parse = |text| {
        selector::parse(text)
            .map_err(|message| refusal(StatusCode::BAD_REQUEST, "BadRequest", message))
    };
    let (labels, fields) = (parse(&filter.label_selector)?, parse(&filter.field_selector)?);
    Ok(move |meta: &Meta| {
        let field_values = || {
            [
                ("metadata.name".into(), meta.name.clone()),
                ("metadata.namespace".into(), meta.namespace.clone()),
            ]
            .into()
        };
        scope.namespace.as_ref().is_none_or(|namespace| *namespace == meta.namespace)
            && scope.name.as_ref().is_none_or(|name| *name == meta.name)
            && meta.labels.matches(&labels)
            && (fields.selects_all() || fields.matches(&field_values()))
    })
}
