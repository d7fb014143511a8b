//! A thin client for the API server.
//!
//! kube supplies the kubeconfig, TLS and credentials. Its own client and watcher are not used:
//! they retry and reconnect without saying so, and a measurement must know of both.

pub(crate) mod answer;
pub(crate) mod body;
mod connection;
mod counter;
mod discovery;
mod framing;
mod identity;
pub(crate) mod manifest;
mod multiplex;
pub(crate) mod names;
pub(crate) mod objects;
mod owned;
mod pairs;
mod protobuf;
mod rate_limit;
mod reflector;
pub(crate) mod schema;
#[cfg(test)]
pub(crate) mod scripted;
pub(crate) mod selector;
mod socket;
mod sparse;
mod stream;
mod tenancy;
#[cfg(test)]
mod tests;
mod watch;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use body::{BodyError, MAX_API_RESPONSE_BYTES, MAX_MESSAGE_BYTES, MAX_PROBE_BYTES, read_body};
use bytes::Bytes;
pub(crate) use connection::Connection;
pub(crate) use counter::Counter;
pub(crate) use discovery::{Discovery, Kind, group_of, is_built_in};
pub(crate) use framing::Framing;
use futures::StreamExt;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Frame, Incoming};
pub(crate) use identity::Identity;
pub(crate) use owned::Owned;
pub(crate) use pairs::{Amounts, Pairs};
pub(crate) use rate_limit::RateLimit;
pub(crate) use reflector::Unread;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub(crate) use sparse::Sparse;
pub(crate) use tenancy::Tenancy;
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};
pub(crate) use watch::Change;

use crate::error::{Context, Result, with_causes};

/// Just past the API server's own limit, so that its answer comes first if it has one.
const DEADLINE: Duration = Duration::from_secs(65);
const PAUSE_FOR_ROOM: Duration = Duration::from_millis(250);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
const JSON: &str = "application/json";

type Body = UnsyncBoxBody<Bytes, !>;
type Service = BoxCloneSyncService<Request<Body>, Response<Incoming>, BoxError>;

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("the API server answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("{0}")]
    NoAnswer(String),
}

impl ApiError {
    pub(crate) fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            Self::NoAnswer(_) => None,
        }
    }

    /// Whether the server is only down or busy.
    pub(crate) fn will_pass(&self) -> bool {
        matches!(self.code(), None | Some(429 | 500..))
    }

    /// Whether the same call may be accepted later. A quota or a webhook refuses with 403.
    fn may_be_lifted(&self) -> bool {
        (self.will_pass() || self.code() == Some(403)) && !self.is_by_budget()
    }

    /// A disruption budget refuses an eviction with 429 too.
    fn is_by_budget(&self) -> bool {
        matches!(self, Self::Refused { code: 429, message } if message.contains("disruption budget"))
    }

    fn no_answer(error: &dyn std::error::Error) -> Self {
        Self::NoAnswer(with_causes(error))
    }
}

/// One request. Each has a deadline.
#[derive(Debug, Clone)]
pub(crate) struct Call {
    method: Method,
    path: String,
    content_type: &'static str,
    accept: &'static str,
    body: Bytes,
    stall: Option<Duration>,
    max_response_bytes: usize,
}

impl Call {
    fn new(
        method: Method,
        path: impl Into<String>,
        content_type: &'static str,
        body: Option<&Value>,
    ) -> Self {
        let body = body.map(Value::to_string).unwrap_or_default().into();
        Self {
            method,
            path: path.into(),
            content_type,
            accept: JSON,
            body,
            stall: None,
            max_response_bytes: MAX_API_RESPONSE_BYTES,
        }
    }

    pub(crate) fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path, JSON, None)
    }

    /// For a page of metrics, or a profile.
    pub(crate) fn page(path: impl Into<String>) -> Self {
        Self { accept: "text/plain;version=0.0.4,*/*;q=0.1", ..Self::get(path) }
            .with_response_limit(MAX_MESSAGE_BYTES)
    }

    pub(crate) fn with_response_limit(self, max_response_bytes: usize) -> Self {
        Self { max_response_bytes, ..self }
    }

    pub(crate) fn create(path: impl Into<String>, object: &Value) -> Self {
        Self::new(Method::POST, path, JSON, Some(object))
    }

    pub(crate) fn replace(path: impl Into<String>, object: &Value) -> Self {
        Self::new(Method::PUT, path, JSON, Some(object))
    }

    pub(crate) fn delete(path: impl Into<String>, options: Option<&Value>) -> Self {
        Self::new(Method::DELETE, path, JSON, options)
    }

    /// The DELETE that removes a pod at once, if it is still the one with `uid`.
    pub(crate) fn remove_pod(path: impl Into<String>, uid: &str) -> Self {
        Self::delete(
            path,
            Some(&serde_json::json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})),
        )
    }

    /// A strategic merge patch.
    pub(crate) fn patch(path: impl Into<String>, patch: &Value) -> Self {
        Self::patch_text(path, patch.to_string())
    }

    pub(crate) fn patch_text(path: impl Into<String>, patch: String) -> Self {
        Self {
            body: patch.into(),
            ..Self::new(Method::PATCH, path, "application/strategic-merge-patch+json", None)
        }
    }

    pub(crate) fn merge_patch(path: impl Into<String>, patch: &Value) -> Self {
        Self::new(Method::PATCH, path, "application/merge-patch+json", Some(patch))
    }

    pub(crate) fn json_patch(path: impl Into<String>, operations: &Value) -> Self {
        Self::new(Method::PATCH, path, "application/json-patch+json", Some(operations))
    }

    /// Creates or updates one of the objects that kubegale itself writes.
    pub(crate) fn apply(object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let version = text("/apiVersion").unwrap_or_default();
        let root = if version.contains('/') { "apis" } else { "api" };
        let scope = text("/metadata/namespace")
            .map(|name| format!("namespaces/{name}/"))
            .unwrap_or_default();
        // All of those kinds have a regular plural.
        let kind = text("/kind").unwrap_or_default().to_lowercase();
        let name = text("/metadata/name").unwrap_or_default();
        Self::apply_at(
            &format!("/{root}/{version}/{scope}{kind}s/{name}?fieldManager=kubegale"),
            object,
        )
    }

    /// A server-side apply, which takes over the fields that others have set. `path` must name
    /// the field manager.
    pub(crate) fn apply_at(path: &str, object: &Value) -> Self {
        let path = format!("{path}&force=true");
        Self::new(Method::PATCH, path, "application/apply-patch+yaml", Some(object))
    }

    /// For a call whose answer is not decoded whole: asks for the form that costs the server least.
    pub(crate) fn unread(self) -> Self {
        Self { accept: "application/vnd.kubernetes.protobuf, application/json", ..self }
    }

    /// For a list or a watch of `T`.
    pub(crate) fn for_kind<T: objects::Object>(self) -> Self {
        if T::READS_PROTOBUF { self.unread() } else { self }
    }

    /// Sends the headers, and the body only after `time`.
    pub(crate) fn stalled(self, time: Duration) -> Self {
        Self { stall: Some(time), ..self }
    }

    fn to_request(&self) -> http::Result<Request<Body>> {
        let body = self.body.clone();
        let body = match self.stall {
            None => Full::new(body).boxed_unsync(),
            Some(time) => {
                let late = futures::stream::once(tokio::time::sleep(time))
                    .map(move |()| Ok(Frame::data(body.clone())));
                StreamBody::new(late).boxed_unsync()
            }
        };
        Request::builder()
            .method(&self.method)
            .uri(&self.path)
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, self.content_type)
            .header(header::USER_AGENT, names::USER_AGENT)
            .body(body)
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.method, self.path.split('?').next().unwrap_or_default())
    }
}

#[derive(Clone)]
pub(crate) struct Api {
    service: Service,
    pub(crate) counter: Counter,
    is_guest: bool,
    is_patient: bool,
    retries: Option<Retries>,
}

/// How many calls were repeated, and the last refusal.
#[derive(Clone, Default)]
pub(crate) struct Retries(Arc<Mutex<Option<(u64, String)>>>);

impl Retries {
    fn note(&self, refusal: &ApiError) {
        let mut retries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *retries = Some((retries.as_ref().map_or(0, |it| it.0) + 1, refusal.to_string()));
    }

    pub(crate) fn take(&self) -> Option<(u64, String)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Api {
    /// Has it repeat a call that was answered with 429, until the deadline. Each answer is counted.
    /// A call is also seen through when its caller gives up, since the API server logs an error
    /// for one that is cut off.
    pub(crate) fn patient(self) -> Self {
        Self { is_patient: true, ..self }
    }

    pub(crate) async fn send(&self, call: &Call) -> Result<Bytes, ApiError> {
        if !self.is_patient {
            return self.send_once(call).await;
        }
        let began = tokio::time::Instant::now();
        loop {
            let (api, copy) = (self.clone(), call.clone());
            let answer = tokio::spawn(async move { api.send_once(&copy).await });
            let answer = answer.await.map_err(|error| ApiError::no_answer(&error))?;
            let lacks_room =
                answer.as_ref().is_err_and(|it| it.code() == Some(429) && !it.is_by_budget());
            match (&answer, &self.retries) {
                (Err(error), Some(retries)) if error.may_be_lifted() => retries.note(error),
                _ if lacks_room && began.elapsed() < DEADLINE => {}
                _ => return answer,
            }
            tokio::time::sleep(PAUSE_FOR_ROOM).await;
        }
    }

    async fn send_once(&self, call: &Call) -> Result<Bytes, ApiError> {
        with_deadline(async { collect(self.open(call).await?.into_body(), call).await }).await
    }

    /// Also returns whether the answer had a stated length or came in chunks, so that a cut would show.
    pub(crate) async fn page(&self, path: &str) -> Result<(Bytes, bool), ApiError> {
        let call = Call::page(path);
        let answer = self.open(&call).await?;
        let is_framed = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING]
            .iter()
            .any(|it| answer.headers().contains_key(it));
        Ok((collect(answer.into_body(), &call).await?, is_framed))
    }

    /// Like a kubelet's `httpGet` probe, it reads only the start of a long body, and accepts that.
    pub(crate) async fn send_probe(&self, path: &str) -> Result<(), ApiError> {
        let response = self.open(&Call::page(path).with_response_limit(MAX_PROBE_BYTES)).await?;
        match read_body(response.into_body(), MAX_PROBE_BYTES).await {
            Ok(_) | Err(BodyError::TooLarge(_)) => Ok(()),
            Err(error) => Err(ApiError::no_answer(&error)),
        }
    }

    pub(crate) async fn fetch<T: DeserializeOwned>(&self, call: &Call) -> Result<T, ApiError> {
        answer::decode(&self.send(call).await?).map_err(ApiError::NoAnswer)
    }

    /// Like [`fetch`](Self::fetch), for a call whose failure ends the run.
    pub(crate) async fn must<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.fetch(&call).await.could_not(call)
    }

    /// Reads a page at a time, and keeps only what `keep` makes of each object.
    pub(crate) async fn list<T: objects::Object + DeserializeOwned, U>(
        &self,
        path: &str,
        keep: impl Fn(T) -> Option<U>,
    ) -> Result<Vec<U>, ApiError> {
        let (mut all, mut next) = (Vec::new(), String::new());
        loop {
            let query = form_urlencoded::Serializer::new(String::new())
                .append_pair("limit", "500")
                .append_pair("continue", &next)
                .finish();
            let separator = if path.contains('?') { '&' } else { '?' };
            let page: objects::List<T> =
                self.fetch(&Call::get(format!("{path}{separator}{query}")).for_kind::<T>()).await?;
            all.extend(page.items.into_iter().filter_map(&keep));
            next = page.metadata.r#continue;
            if next.is_empty() {
                return Ok(all);
            }
        }
    }

    pub(crate) async fn apply(&self, object: &Value) -> Result<()> {
        self.must(Call::apply(object)).await.map(|serde::de::IgnoredAny| ())
    }

    /// Sends another client's request as it is, with no deadline, and returns any answer.
    pub(crate) async fn forward(
        &self,
        request: Request<Bytes>,
    ) -> Result<Response<Incoming>, BoxError> {
        self.service.clone().oneshot(request.map(|it| Full::new(it).boxed_unsync())).await
    }

    /// A successful answer, with its body yet to come.
    async fn open(&self, call: &Call) -> Result<Response<Incoming>, ApiError> {
        let request = call.to_request().map_err(|error| ApiError::no_answer(&error))?;
        let response = self
            .service
            .clone()
            .oneshot(request)
            .await
            .map_err(|error| ApiError::no_answer(&*error))?;
        self.counter.add(&call.method, response.status().as_u16());
        if response.status().is_success() {
            return Ok(response);
        }
        let code = response.status().as_u16();
        let seconds = response.headers().get(header::RETRY_AFTER);
        let pause = seconds.and_then(|it| it.to_str().ok()?.parse().ok()).map(Duration::from_secs);
        let max_bytes = call.max_response_bytes.min(MAX_MESSAGE_BYTES);
        let message = match read_body(response.into_body(), max_bytes).await {
            Ok(body) => answer::message(&body),
            Err(error @ BodyError::TooLarge(_)) => error.to_string(),
            Err(error) => return Err(ApiError::no_answer(&error)),
        };
        let refusal = ApiError::Refused { code, message };
        // The pause is taken here, so that no caller can come back too soon.
        if let Some(pause) = pause.filter(|_| self.is_guest && !refusal.is_by_budget()) {
            tokio::time::sleep(pause.min(LONGEST_RETRY_AFTER)).await;
        }
        Err(refusal)
    }
}

async fn collect(body: Incoming, call: &Call) -> Result<Bytes, ApiError> {
    read_body(body, call.max_response_bytes).await.map_err(|error| ApiError::no_answer(&error))
}

async fn with_deadline<T>(call: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    let late = |_| Err(ApiError::NoAnswer(format!("no answer in {} s", DEADLINE.as_secs())));
    tokio::time::timeout(DEADLINE, call).await.unwrap_or_else(late)
}
