//! Carries one call to the API server, and its answer back, unless a disturbance is due.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, Response, StatusCode, Version, header, request::Parts};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{
    body::{Body, Frame, Incoming},
    upgrade::OnUpgrade,
};
use hyper_util::rt::TokioIo;
use kubegale_model::scenario::{Mishap, Write};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tower::BoxError;

use super::{
    Shared,
    request::{Collection, Purpose, at_revision, classify_request},
    state::NextWatch,
};
use crate::client::{
    Api, Call, answer,
    body::{BodyError, MAX_API_RESPONSE_BYTES, MAX_MESSAGE_BYTES, read_body},
    objects::List,
};

type ResponseBody = UnsyncBoxBody<Bytes, BoxError>;
pub(super) type Answer = Result<Response<ResponseBody>, BoxError>;

#[derive(Clone)]
pub(super) struct Relay {
    pub(super) shared: Arc<Shared>,
    /// Has the target's own certificate if the target showed it, and otherwise no credentials.
    pub(super) upstream: Api,
    pub(super) admin: Api,
    /// Closes the target's connection.
    pub(super) abort: Arc<Notify>,
}

pub(super) fn status(code: u16, reason: &str, message: &str) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": code, "reason": reason, "message": message})
}

pub(super) fn whole(bytes: impl Into<Bytes>) -> ResponseBody {
    Full::new(bytes.into()).map_err(|never| never).boxed_unsync()
}

pub(super) fn made_up(code: u16, body: &Value) -> Answer {
    Ok(Response::builder()
        .status(code)
        .header(header::CONTENT_TYPE, "application/json")
        .body(whole(format!("{body}\n")))?)
}

impl Relay {
    /// If the connection to the API server fails, the target's whole connection is closed. After a
    /// reset of only its HTTP/2 stream, client-go would list again and not resume its watch.
    pub(super) async fn carry(self, mut request: Request<Incoming>) -> Answer {
        let upgrade = hyper::upgrade::on(&mut request);
        let (head, body) = request.into_parts();
        let body = match read_body(body, MAX_MESSAGE_BYTES).await {
            Err(error @ BodyError::TooLarge(_)) => {
                return made_up(413, &status(413, "RequestEntityTooLarge", &error.to_string()));
            }
            result => result?,
        };
        self.forward_request(head, body, upgrade).await.inspect_err(|_| self.abort.notify_one())
    }

    /// An error in `body` closes the target's connection, as in [`carry`](Self::carry).
    pub(super) fn wrap_body(
        &self,
        body: impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    ) -> ResponseBody {
        let abort = Arc::clone(&self.abort);
        body.map_err(move |error| {
            abort.notify_one();
            error.into()
        })
        .boxed_unsync()
    }

    async fn forward_request(&self, mut head: Parts, body: Bytes, upgrade: OnUpgrade) -> Answer {
        let purpose = classify_request(&head.method, &head.uri, &body);
        (head.uri, head.version) =
            (head.uri.path_and_query().map_or("/", |it| it.as_str()).parse()?, Version::HTTP_11);
        head.headers.remove(header::HOST);
        // Compression would hide the size of a list, and the version of what was written.
        head.headers.remove(header::ACCEPT_ENCODING);
        let mut request = Request::from_parts(head, body);
        self.shared.state().traffic();
        self.unless_frozen().await;
        let mut answer = match purpose {
            Purpose::Write(write) => return self.write(request, &write).await,
            Purpose::List(collection, may_be_old) => {
                return self.list(request, collection, may_be_old).await;
            }
            Purpose::Watch(collection, start) => {
                // The proxy reads each WebSocket message, and implements no compression.
                request.headers_mut().remove(header::SEC_WEBSOCKET_EXTENSIONS);
                return self.watch(request, upgrade, collection, start).await;
            }
            Purpose::Election | Purpose::Other => self.upstream.forward(request).await?,
        };
        if purpose == Purpose::Election && answer.status().is_success() {
            let mut state = self.shared.state();
            if !std::mem::replace(&mut state.life.leads, true) {
                state.stay_busy(Duration::ZERO);
            }
        }
        if answer.status() == StatusCode::SWITCHING_PROTOCOLS {
            let both = futures::future::try_join(upgrade, hyper::upgrade::on(&mut answer));
            tokio::spawn(async move {
                let (ours, theirs) = both.await.ok()?;
                tokio::io::copy_bidirectional(&mut TokioIo::new(ours), &mut TokioIo::new(theirs))
                    .await
                    .ok()
            });
        }
        Ok(answer.map(|body| self.wrap_body(body)))
    }

    async fn unless_frozen(&self) {
        let is_frozen = self.shared.state().is_frozen;
        if is_frozen {
            std::future::pending().await
        }
    }

    async fn write(&self, request: Request<Bytes>, write: &Write) -> Answer {
        if self.shared.state().spring(write, false).is_some() {
            return made_up(500, &status(500, "InternalError", "etcdserver: leader changed"));
        }
        self.mark(write).await?;
        let sent = request.body().clone();
        let (head, body) = self.upstream.forward(request).await?.into_parts();
        let body = read_body(body, MAX_API_RESPONSE_BYTES).await?;
        let mishap =
            (head.status.is_success() && self.has_changed(write, &sent, &body)).then(|| {
                let mut state = self.shared.state();
                state.note_change(write);
                state.spring(write, true)
            });
        match mishap.flatten() {
            Some(Mishap::Crash) => self.shared.crash.notify_one(),
            Some(_) => {
                return made_up(
                    504,
                    &status(
                        504,
                        "Timeout",
                        "Timeout: request did not complete within the allotted timeout",
                    ),
                );
            }
            None => {}
        }
        self.unless_frozen().await;
        Ok(Response::from_parts(head, whole(body)))
    }

    /// A write that changes nothing is answered with a version that the target had before.
    fn has_changed(&self, write: &Write, sent: &[u8], answered: &[u8]) -> bool {
        let version =
            |body| answer::names(body).map(|it| it.resource_version).filter(|it| !it.is_empty());
        let object = Write { verb: String::new(), subresource: String::new(), ..write.clone() };
        let mut state = self.shared.state();
        let Some(now) = version(answered).filter(|_| !write.name.ends_with('*')) else {
            state.versions.remove(&object);
            return true;
        };
        let is_new = state.versions.insert(object, now.clone()).as_ref() != Some(&now);
        is_new && (write.verb != "PUT" || version(sent) != Some(now))
    }

    async fn mark(&self, write: &Write) -> Result<(), BoxError> {
        let is_due = |it: &(Write, Option<String>)| it.1.is_none() && it.0.matches(write);
        if self.shared.state().marks.iter().any(is_due) {
            let now: List<IgnoredAny> =
                self.admin.fetch(&Call::get("/api/v1/namespaces?limit=1")).await?;
            let mut state = self.shared.state();
            state
                .marks
                .iter_mut()
                .filter(|it| is_due(it))
                .for_each(|it| it.1 = Some(now.metadata.resource_version.clone()));
        }
        Ok(())
    }

    async fn list(
        &self,
        request: Request<Bytes>,
        collection: Collection,
        may_be_old: bool,
    ) -> Answer {
        let resource = collection.resource.clone();
        let may_be_old = may_be_old && !self.shared.state().take_refused_stream(&collection);
        let mut old_response = None;
        if may_be_old {
            self.shared.state().traffic().listed_at_any_version.insert(resource.to_string());
            old_response = self.list_old_view(&request, collection).await?;
        }
        let response = match old_response {
            Some(response) => response,
            None => self.upstream.forward(request).await?,
        };
        let shared = Arc::clone(&self.shared);
        let count = move |frame: Frame<Bytes>| {
            shared.state().count_listed(&resource, frame.data_ref().map_or(0, Bytes::len));
            frame
        };
        Ok(response.map(|body| self.wrap_body(body.map_frame(count))))
    }

    /// Returns `None` if no old view of `collection` is pending, or if etcd has compacted it.
    async fn list_old_view(
        &self,
        request: &Request<Bytes>,
        collection: Collection,
    ) -> Result<Option<Response<Incoming>>, BoxError> {
        let Some(mut view) = self.shared.state().take_old_view(&collection.resource) else {
            return Ok(None);
        };
        let mut request = request.clone();
        *request.uri_mut() = at_revision(request.uri(), &view.revision).parse()?;
        let response = self.upstream.forward(request).await?;
        let mut state = self.shared.state();
        match response.status() {
            StatusCode::GONE => return Ok(None),
            StatusCode::OK => {
                _ = state.next_watches.insert(collection, NextWatch::Late(view.lag.hit()))
            }
            // The target repeats a refused list.
            _ => state.old_views.push(view),
        }
        Ok(Some(response))
    }
}
