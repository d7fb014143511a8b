//! Fetches what a container's variables and volumes are made from.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::future::select_all;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::{
    client::{Api, Call, Change, objects::Header, selector},
    exec::probes::{items, text},
};

pub(super) type Data = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Sources {
    /// By resource and name. `None` for one that does not exist.
    pub(super) objects: BTreeMap<(&'static str, String), Option<Data>>,
    /// By audience.
    pub(super) tokens: BTreeMap<String, String>,
    /// The node's, which stands for a limit that is not set.
    pub(super) allocatable: Value,
}

/// The resource and the name that `reference` has, if it stands under `key`.
fn referent(key: &str, reference: &Value) -> Option<(&'static str, String)> {
    let resource = match key {
        "secret" | "secretRef" | "secretKeyRef" => "secrets",
        "configMap" | "configMapRef" | "configMapKeyRef" => "configmaps",
        _ => return None,
    };
    Some((resource, reference["name"].as_str().or(reference["secretName"].as_str())?.to_owned()))
}

fn walk<'v>(value: &'v Value, visit: &mut impl FnMut(&'v str, &'v Value)) {
    items(value).for_each(|it| walk(it, visit));
    for (key, below) in value.as_object().into_iter().flatten() {
        visit(key, below);
        walk(below, visit);
    }
}

impl Sources {
    /// Knows what `container` needs, and has none of it yet.
    pub(super) fn of(pod: &Value, container: &Value) -> Self {
        let mounted =
            BTreeSet::from_iter(items(&container["volumeMounts"]).map(|it| text(&it["name"])));
        let volumes =
            items(&pod["spec"]["volumes"]).filter(|it| mounted.contains(text(&it["name"])));
        let mut sources = Self::default();
        for part in volumes.chain([container]) {
            walk(part, &mut |key, value| {
                sources.objects.extend(referent(key, value).map(|it| (it, None)));
                if key == "serviceAccountToken" {
                    sources.tokens.insert(text(&value["audience"]).to_owned(), String::new());
                }
            });
        }
        sources
    }

    /// Reads the Secrets and ConfigMaps anew, and the rest once.
    pub(super) async fn fetch(&mut self, api: &Api, pod: &Value) -> Result<(), String> {
        let (meta, spec) = (&pod["metadata"], &pod["spec"]);
        let home = format!("/api/v1/namespaces/{}", text(&meta["namespace"]));
        let send = async |call: Call| match api.fetch::<Value>(&call).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            answer => answer.map(Some).map_err(|error| format!("{call}: {error}")),
        };
        for ((resource, name), data) in &mut self.objects {
            *data =
                send(Call::get(format!("{home}/{resource}/{name}"))).await?.map(|it| data_of(&it));
        }
        for (audience, token) in self.tokens.iter_mut().filter(|it| it.1.is_empty()) {
            // It is bound to the pod, by which the audit log tells whose calls these are.
            let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": meta["uid"]});
            let audiences = Vec::from_iter(Some(audience).filter(|it| !it.is_empty()));
            let request = json!({"spec": {"audiences": audiences, "boundObjectRef": bound, "expirationSeconds": 365 * 24 * 3600}});
            let account = text(&spec["serviceAccountName"]);
            let answer =
                send(Call::create(format!("{home}/serviceaccounts/{account}/token"), &request))
                    .await?;
            *token = text(&answer.ok_or_else(|| format!("serviceaccount {account:?} not found"))?["status"]["token"]).to_owned();
        }
        if self.allocatable.is_null() {
            let node =
                send(Call::get(format!("/api/v1/nodes/{}", text(&spec["nodeName"])))).await?;
            self.allocatable = node.unwrap_or_default()["status"]["allocatable"].clone();
        }
        Ok(())
    }

    /// Tells `changed` whenever one of the Secrets and ConfigMaps may have.
    pub(super) fn follow<'a>(
        &self,
        api: &'a Api,
        namespace: &str,
        changed: &'a Notify,
    ) -> impl Future<Output = !> + use<'a> {
        let paths = self.objects.keys().map(|(resource, name)| {
            selector::narrowed(
                &format!("/api/v1/namespaces/{namespace}/{resource}"),
                "",
                &format!("metadata.name={name}"),
            )
        });
        let watches = Vec::from_iter(paths.map(|path| {
            Box::pin(
                async move { api.watch(&path, |_, _: Change<Header>| changed.notify_one()).await },
            )
        }));
        async move {
            if watches.is_empty() {
                std::future::pending().await
            } else {
                select_all(watches).await.0
            }
        }
    }

    /// The data that `holder` refers to, with the reference. `None` if it refers to none, or to an
    /// optional object that is missing.
    pub(super) fn data_in<'a>(
        &'a self,
        holder: &'a Value,
    ) -> Result<Option<(&'a Data, &'a Value)>, String> {
        let mut references = holder.as_object().into_iter().flatten();
        let Some((key, reference)) =
            references.find_map(|(key, it)| Some((referent(key, it)?, it)))
        else {
            return Ok(None);
        };
        match self.objects.get(&key).and_then(Option::as_ref) {
            None if reference["optional"] != true => {
                Err(format!("{} {:?} not found", key.0.trim_end_matches('s'), key.1))
            }
            data => Ok(data.zip(Some(reference))),
        }
    }
}

/// The value of `key`, which only an optional reference may lack.
pub(super) fn entry<'d>(
    (data, reference): (&'d Data, &Value),
    key: &str,
) -> Result<Option<&'d Vec<u8>>, String> {
    match data.get(key) {
        None if reference["optional"] != true => Err(format!(
            "{} has no key {key:?}",
            reference.get("name").unwrap_or(&reference["secretName"])
        )),
        value => Ok(value),
    }
}

fn data_of(object: &Value) -> Data {
    let part = |key| {
        let is_encoded = key == "binaryData" || object["kind"] == "Secret";
        let decode = move |it: &str| {
            if is_encoded { BASE64_STANDARD.decode(it).unwrap_or_default() } else { it.into() }
        };
        object[key]
            .as_object()
            .into_iter()
            .flatten()
            .map(move |(key, value)| (key.clone(), decode(text(value))))
    };
    part("data").chain(part("binaryData")).collect()
}
