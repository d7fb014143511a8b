//! Authenticates, authorizes and forwards one request.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::{Value, json};
use tower::BoxError;

use super::{
    Shared,
    policy::{Attributes, Decision},
};
use crate::{
    client::{
        Api, Call, Identity, answer,
        names::{RUN, SYSTEM_NAMESPACE},
        objects::Header,
    },
    error::{Result, with_causes},
    proxy::is_watch,
};

/// The API server's own limit is 3 MiB by default.
const MAX_BODY_BYTES: usize = 16 << 20;
/// How long a namespace or a node is taken to be the run's without another lookup.
const OWNERSHIP_TTL: Duration = Duration::from_secs(2);
/// client-go reports an error for a watch that ends within 1 s with no event.
const EMPTY_WATCH_DURATION: Duration = Duration::from_secs(2);
/// Any other header could change the identity under which the API server handles the request.
const FORWARDED_HEADERS: [&str; 13] = [
    "accept",
    "accept-encoding",
    "connection",
    "content-type",
    "if-none-match",
    "origin",
    "sec-websocket-extensions",
    "sec-websocket-key",
    "sec-websocket-protocol",
    "sec-websocket-version",
    "traceparent",
    "upgrade",
    "user-agent",
];

type ResponseBody = Either<Incoming, Full<Bytes>>;

#[derive(PartialEq)]
enum Owner {
    Run,
    User,
}

/// Why a request is not forwarded.
pub(super) enum Rejection {
    Denied(String),
    /// The API server's error response to the request's dry run.
    DryRunFailed(Box<Response<Incoming>>),
    Upstream(BoxError),
}

impl<E: Into<BoxError>> From<E> for Rejection {
    fn from(error: E) -> Self {
        Self::Upstream(error.into())
    }
}

pub(super) struct Handler {
    pub(super) admin: Api,
    /// For the requests that carry the program's own token.
    anonymous: Api,
    /// The value of the run's label.
    pub(super) run: String,
    pub(super) shared: Arc<Shared>,
    /// When each object was last seen to have that label, by its path.
    owned_objects: Mutex<HashMap<String, Instant>>,
}

impl Handler {
    pub(super) fn new(admin: &Identity, run: String, shared: Arc<Shared>) -> Result<Self> {
        let (anonymous, admin) = (admin.anonymous().connect()?, admin.connect()?.patient());
        Ok(Self { admin, anonymous, run, shared, owned_objects: Mutex::default() })
    }

    pub(super) async fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<ResponseBody>, !> {
        let Some(client) = self.authenticate(request.headers()) else {
            let message = "kubegale accepts only the token in the program's KUBECONFIG";
            return Ok(build_failure(StatusCode::UNAUTHORIZED, message));
        };
        let request_line = format!("{} {}", request.method(), request.uri().path());
        Ok(match self.forward(request).await {
            Ok(response) => response,
            Err(Rejection::DryRunFailed(response)) => response.map(Either::Left),
            Err(Rejection::Upstream(error)) => {
                build_failure(StatusCode::BAD_GATEWAY, &with_causes(&*error))
            }
            Err(Rejection::Denied(reason)) => {
                self.shared.record_denial(&client, &request_line, &reason);
                let message = format!(
                    "kubegale denied {request_line} on an existing cluster: {reason}; \
                     set `serviceAccount` to use permissions of your own"
                );
                build_failure(StatusCode::FORBIDDEN, &message)
            }
        })
    }

    /// Returns the name of the program whose token is in `headers`.
    fn authenticate(&self, headers: &HeaderMap) -> Option<String> {
        let (_scheme, token) =
            headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        self.shared.lock_state().clients.get(token.trim()).cloned()
    }

    async fn forward(
        &self,
        mut incoming: Request<Incoming>,
    ) -> Result<Response<ResponseBody>, Rejection> {
        let client_upgrade = hyper::upgrade::on(&mut incoming);
        let (head, body) = incoming.into_parts();
        // It is read before any denial, since a client that is still sending would see a reset.
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await?.to_bytes();
        if head.headers.keys().any(|name| name.as_str().starts_with("impersonate-")) {
            return Err(Rejection::Denied("it impersonates another user".into()));
        }
        let attributes = Attributes::parse(&head.method, head.uri.path())
            .ok_or_else(|| Rejection::Denied("its path is not in canonical form".into()))?;
        self.authorize(&attributes).await?;
        if attributes.is_read
            && attributes.is_on_core("secrets")
            && is_watch(&head.uri)
            && self.find_owner("namespaces", &attributes.namespace).await? != Some(Owner::Run)
        {
            // A real watch would go on if the user then created the namespace. The client reopens this one.
            tokio::time::sleep(EMPTY_WATCH_DURATION).await;
            let response = Response::builder().header(header::CONTENT_TYPE, "application/json");
            return Ok(response.body(Either::Right(Full::default()))?);
        }

        let mut builder = Request::builder()
            .method(&head.method)
            .uri(head.uri.path_and_query().map_or("/", |path| path.as_str()));
        // The answer to a self review must describe the program, and not the user.
        let is_self_review = head.method == Method::POST
            && attributes.group.ends_with(".k8s.io")
            && attributes.resource.starts_with("selfsubject");
        for (name, value) in &head.headers {
            if FORWARDED_HEADERS.contains(&name.as_str())
                || (is_self_review && name == header::AUTHORIZATION)
            {
                builder = builder.header(name, value);
            }
        }
        let mut request = builder.body(body)?;
        if is_self_review && attributes.resource == "selfsubjectaccessreviews" {
            return self.review_access(request.body()).await;
        }
        self.admit(&attributes, &mut request).await?;
        let upstream = if is_self_review { &self.anonymous } else { &self.admin };
        let mut response = upstream.forward(request).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let upgrades =
                futures::future::try_join(client_upgrade, hyper::upgrade::on(&mut response));
            tokio::spawn(async move {
                let (client, server) = upgrades.await.ok()?;
                let (mut client, mut server) = (TokioIo::new(client), TokioIo::new(server));
                tokio::io::copy_bidirectional(&mut client, &mut server).await.ok()
            });
        }
        Ok(response.map(Either::Left))
    }

    async fn authorize(&self, attributes: &Attributes) -> Result<(), Rejection> {
        let namespace = &attributes.namespace;
        match attributes.decide() {
            Decision::Allow => Ok(()),
            // The daemon's ServiceAccount and pods are there, and can read every Secret.
            Decision::AllowInRunNamespace(_) if namespace == SYSTEM_NAMESPACE => {
                Err(Rejection::Denied(format!("{SYSTEM_NAMESPACE} is reserved for kubegale")))
            }
            Decision::AllowInRunNamespace(_)
                if !self.is_foreign("namespaces", namespace).await? =>
            {
                Ok(())
            }
            Decision::AllowInRunNamespace(reason) | Decision::Deny(reason) => {
                Err(Rejection::Denied(reason.into()))
            }
        }
    }

    /// Whether the cluster-scoped object exists without the run's label. A missing one is not
    /// foreign: Helm lists the Secrets of a namespace before it creates it.
    pub(super) async fn is_foreign(&self, resource: &str, name: &str) -> Result<bool, Rejection> {
        Ok(self.find_owner(resource, name).await? == Some(Owner::User))
    }

    /// `None` if the cluster-scoped object does not exist.
    async fn find_owner(&self, resource: &str, name: &str) -> Result<Option<Owner>, Rejection> {
        let name = String::from_iter(form_urlencoded::byte_serialize(name.as_bytes()));
        let path = format!("/api/v1/{resource}/{name}");
        let lock_cache = || self.owned_objects.lock().unwrap_or_else(PoisonError::into_inner);
        if lock_cache().get(&path).is_some_and(|seen_at| seen_at.elapsed() < OWNERSHIP_TTL) {
            return Ok(Some(Owner::Run));
        }
        match self.admin.fetch::<Header>(&Call::get(&path)).await {
            Ok(object) if object.metadata.labels.get(RUN) == Some(&self.run) => {
                lock_cache().insert(path, Instant::now());
                Ok(Some(Owner::Run))
            }
            Ok(_) => Ok(Some(Owner::User)),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Answers a SelfSubjectAccessReview, such as that of `kubectl auth can-i`, from the policy.
    async fn review_access(&self, body: &[u8]) -> Result<Response<ResponseBody>, Rejection> {
        let AccessReview { spec } = answer::decode(body)?;
        let is_read = |verb: &str| ["get", "head", "list", "watch"].contains(&verb);
        let attributes = match spec.resource_attributes {
            Some(ResourceAttributes { namespace, verb, group, resource, subresource, name }) => {
                let namespace = match (resource.as_str(), verb.as_str()) {
                    ("namespaces", "create") => String::new(),
                    // No name stands for every namespace, and so for this one too.
                    ("namespaces", _) if name.is_empty() => "default".to_owned(),
                    ("namespaces", _) => name,
                    _ => namespace,
                };
                let (is_read, path_root) = (is_read(&verb), String::new());
                Some(Attributes { is_read, group, namespace, resource, subresource, path_root })
            }
            None => spec.non_resource_attributes.and_then(|attributes| {
                let method = if is_read(&attributes.verb) { Method::GET } else { Method::POST };
                Attributes::parse(&method, &attributes.path)
            }),
        };
        let status = match &attributes {
            None => json!({"allowed": false}),
            Some(attributes) => match self.authorize(attributes).await {
                Ok(()) => json!({"allowed": true}),
                Err(Rejection::Denied(reason)) => json!({"allowed": false, "reason": reason}),
                Err(rejection) => return Err(rejection),
            },
        };
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "metadata": {},
            "spec": {},
            "status": status,
        });
        Ok(build_response(StatusCode::CREATED, &review))
    }
}

/// Each alias is the field's number in protobuf.
#[derive(Deserialize)]
struct AccessReview {
    #[serde(alias = "2")]
    spec: AccessReviewSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AccessReviewSpec {
    #[serde(alias = "1")]
    resource_attributes: Option<ResourceAttributes>,
    #[serde(alias = "2")]
    non_resource_attributes: Option<NonResourceAttributes>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceAttributes {
    #[serde(alias = "1")]
    namespace: String,
    #[serde(alias = "2")]
    verb: String,
    #[serde(alias = "3")]
    group: String,
    #[serde(alias = "5")]
    resource: String,
    #[serde(alias = "6")]
    subresource: String,
    #[serde(alias = "7")]
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NonResourceAttributes {
    #[serde(alias = "1")]
    path: String,
    #[serde(alias = "2")]
    verb: String,
}

fn build_response(code: StatusCode, body: &Value) -> Response<ResponseBody> {
    let mut response = Response::new(Either::Right(Full::from(body.to_string())));
    *response.status_mut() = code;
    let content_type = header::HeaderValue::from_static("application/json");
    response.headers_mut().insert(header::CONTENT_TYPE, content_type);
    response
}

fn build_failure(code: StatusCode, message: &str) -> Response<ResponseBody> {
    let status = json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "code": code.as_u16(),
        "reason": code.canonical_reason().unwrap_or_default().replace(' ', ""),
        "message": message,
    });
    build_response(code, &status)
}
