//! Confines what an authorized write creates: its pods to the run's nodes, its claims to the run's
//! storage classes, and its namespaces to the run's label.

use bytes::Bytes;
use http::{HeaderValue, Method, Request, header};
use http_body_util::BodyExt;
use kubegale_model::base::yaml;
use serde::Deserialize;
use serde_json::Value;

use super::{
    handler::{Handler, Rejection},
    policy::{Attributes, ISSUES_TOKEN},
};
use crate::client::{
    answer,
    manifest::{StorageIsolation, adapt, remove_dry_run_identity},
    names::RUN,
};

/// The group, resource and kind of the objects that are confined.
const CONFINED_KINDS: [(&str, &str, &str); 10] = [
    ("", "namespaces", "Namespace"),
    ("", "persistentvolumeclaims", "PersistentVolumeClaim"),
    ("", "pods", "Pod"),
    ("", "replicationcontrollers", "ReplicationController"),
    ("apps", "daemonsets", "DaemonSet"),
    ("apps", "deployments", "Deployment"),
    ("apps", "replicasets", "ReplicaSet"),
    ("apps", "statefulsets", "StatefulSet"),
    ("batch", "cronjobs", "CronJob"),
    ("batch", "jobs", "Job"),
];
const TOKEN_SECRET_TYPE: &[u8] = b"kubernetes.io/service-account-token";
const JSON: HeaderValue = HeaderValue::from_static("application/json");

#[derive(Clone, Copy, PartialEq)]
enum WriteType {
    Create,
    Update,
    /// A server-side apply, which creates the object if it is missing.
    Apply,
    Patch,
}

impl WriteType {
    /// `None` for a read or a delete.
    fn from_request(request: &Request<Bytes>) -> Option<Self> {
        match *request.method() {
            Method::POST => Some(Self::Create),
            Method::PUT => Some(Self::Update),
            Method::PATCH if has_content_type(request, "apply-patch") => Some(Self::Apply),
            Method::PATCH => Some(Self::Patch),
            _ => None,
        }
    }

    fn can_create(self) -> bool {
        matches!(self, Self::Create | Self::Apply)
    }
}

fn has_content_type(request: &Request<Bytes>, part: &str) -> bool {
    let content_type = request.headers().get(header::CONTENT_TYPE);
    content_type.and_then(|value| value.to_str().ok()).is_some_and(|text| text.contains(part))
}

/// `None` if the body is neither JSON nor YAML.
fn parse_body(request: &Request<Bytes>) -> Option<Value> {
    serde_json::from_slice(request.body()).ok().or_else(|| {
        let body = has_content_type(request, "yaml").then(|| request.body())?;
        Some(yaml::manifest(body).ok()?.into_iter().next()?.1)
    })
}

/// Each alias is the field's number in protobuf.
#[derive(Deserialize)]
struct Binding {
    #[serde(alias = "2")]
    target: BindingTarget,
}

#[derive(Deserialize)]
struct BindingTarget {
    #[serde(alias = "3")]
    name: String,
}

impl Handler {
    /// May replace the body of `request`.
    pub(super) async fn admit(
        &self,
        attributes: &Attributes,
        request: &mut Request<Bytes>,
    ) -> Result<(), Rejection> {
        let Some(write_type) = WriteType::from_request(request) else { return Ok(()) };
        if attributes.is_on_core("secrets")
            && write_type.can_create()
            && memchr::memmem::find(request.body(), TOKEN_SECRET_TYPE).is_some()
        {
            return Err(Rejection::Denied(ISSUES_TOKEN.into()));
        }
        if attributes.is_on_core("bindings")
            || (attributes.is_on_core("pods") && attributes.subresource == "binding")
        {
            let Binding { target } = answer::decode(request.body())?;
            return self.check_node(&target.name).await;
        }
        let confined = CONFINED_KINDS.iter().find(|(group, resource, _)| {
            (*group, *resource, "")
                == (&*attributes.group, &*attributes.resource, &*attributes.subresource)
        });
        let Some(&(_, _, kind)) = confined else { return Ok(()) };
        if write_type.can_create() && self.shared.lock_state().is_cleaning_up {
            return Err(Rejection::Denied("the run has ended".into()));
        }
        // The placement and the volumes of an existing pod are immutable.
        if kind == "Pod" && write_type == WriteType::Update {
            return Ok(());
        }
        let original = match (parse_body(request), write_type) {
            (Some(object), _) => object,
            (None, WriteType::Apply | WriteType::Patch) => Value::Null,
            (None, WriteType::Create | WriteType::Update) => {
                // The API server converts the protobuf, for which we have no schema.
                let mut object = self.dry_run(request).await?;
                if write_type == WriteType::Create {
                    remove_dry_run_identity(&mut object);
                }
                object
            }
        };
        let mut object = original.clone();
        self.confine(kind, write_type, &mut object).await?;
        if object != original {
            *request.body_mut() = object.to_string().into();
            if matches!(write_type, WriteType::Create | WriteType::Update) {
                request.headers_mut().insert(header::CONTENT_TYPE, JSON);
            }
        }
        match write_type {
            WriteType::Create | WriteType::Update => self.validate(kind, &mut object).await,
            // What confines an existing claim or pod is immutable.
            WriteType::Patch if ["PersistentVolumeClaim", "Pod"].contains(&kind) => Ok(()),
            WriteType::Apply | WriteType::Patch => {
                self.validate(kind, &mut self.dry_run(request).await?).await
            }
        }
    }

    async fn confine(
        &self,
        kind: &str,
        write_type: WriteType,
        object: &mut Value,
    ) -> Result<(), Rejection> {
        if !object.is_object() {
            return Ok(());
        }
        let is_patch = write_type == WriteType::Patch;
        if kind == "Namespace" && !is_patch {
            adapt::set_run_label(object, &self.run);
        }
        if let Some(spec) = adapt::find_pod_spec(kind, object) {
            // A patch replaces the whole list of tolerations if it has one, and otherwise keeps it.
            let sets_placement = if is_patch { "tolerations" } else { "containers" };
            if spec[sets_placement].is_array() {
                adapt::pin_to_run_nodes(spec, &self.run);
            }
        }
        let keeps_class = is_patch
            && kind == "PersistentVolumeClaim"
            && !object["spec"]["storageClassName"].is_string();
        if !keeps_class {
            StorageIsolation::new(&self.admin, &self.run).rewrite_classes(kind, object).await?;
        }
        Ok(())
    }

    /// Checks the object that the write would store.
    async fn validate(&self, kind: &str, object: &mut Value) -> Result<(), Rejection> {
        let deny = |reason: String| Err(Rejection::Denied(reason));
        if kind == "Namespace" && object["metadata"]["labels"][RUN] != self.run {
            return deny(format!("it removes the label {RUN}, by which the cleanup finds it"));
        }
        if !StorageIsolation::new(&self.admin, &self.run).is_isolated(kind, object) {
            return deny("its claims could bind volumes that the run did not create".into());
        }
        let Some(spec) = adapt::find_pod_spec(kind, object) else { return Ok(()) };
        if spec["containers"].is_array() && spec["nodeSelector"][RUN] != self.run {
            return deny(format!("without the node selector {RUN}, pods could run on real nodes"));
        }
        self.check_node(spec["nodeName"].as_str().unwrap_or_default()).await
    }

    async fn check_node(&self, name: &str) -> Result<(), Rejection> {
        if !name.is_empty() && self.is_foreign("nodes", name).await? {
            let reason = format!("it assigns a pod to {name}, a node that the run did not create");
            return Err(Rejection::Denied(reason));
        }
        Ok(())
    }

    /// Returns the object that `request` would store.
    async fn dry_run(&self, request: &Request<Bytes>) -> Result<Value, Rejection> {
        let (mut dry_run, uri) = (request.clone(), request.uri());
        let query = uri.query().unwrap_or_default();
        *dry_run.uri_mut() = format!("{}?dryRun=All&{query}", uri.path()).parse()?;
        dry_run.headers_mut().insert(header::ACCEPT, JSON);
        dry_run.headers_mut().remove(header::ACCEPT_ENCODING);
        let response = self.admin.forward(dry_run).await?;
        if !response.status().is_success() {
            return Err(Rejection::DryRunFailed(response.into()));
        }
        Ok(serde_json::from_slice(&response.into_body().collect().await?.to_bytes())?)
    }
}
