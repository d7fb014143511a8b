//! Which kinds the API server has, and where.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::future::join_all;
use kubegale_model::{base::unknown_name, scenario::Owner};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Api, ApiError, Call};
use crate::error::{Error, Result};

/// How long a kind may take to be served after its CRD is written.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Kind {
    pub(crate) kind: String,
    /// Such as `pods` or `pods/status`.
    #[serde(rename = "name")]
    pub(crate) resource: String,
    pub(crate) namespaced: bool,
    pub(crate) verbs: Vec<String>,
    short_names: Vec<String>,
    #[serde(skip)]
    api_version: String,
}

impl Kind {
    pub(crate) fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub(crate) fn api_version(&self) -> &str {
        &self.api_version
    }

    /// Whether it is Kubernetes' own kind `name`, and not a custom kind of the same name.
    pub(crate) fn is_built_in_kind(&self, name: &str) -> bool {
        self.kind == name && is_built_in(self.group())
    }

    pub(crate) fn is_subresource(&self) -> bool {
        self.resource.contains('/')
    }

    /// An empty namespace stands for all.
    pub(crate) fn collection(&self, namespace: &str) -> String {
        match self.namespaced && !namespace.is_empty() {
            true => format!("{}/namespaces/{namespace}/{}", root(&self.api_version), self.resource),
            false => format!("{}/{}", root(&self.api_version), self.resource),
        }
    }

    pub(crate) fn path(&self, namespace: &str, name: &str) -> String {
        // RBAC's names may hold what a path cannot.
        let name: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
        format!("{}/{}", self.collection(namespace), name.replace('+', "%20"))
    }

    /// An object's name in the history.
    pub(crate) fn key(&self, namespace: &str, name: &str) -> String {
        Owner {
            namespace: if self.namespaced { namespace } else { "default" },
            kind: &self.kind,
            name,
        }
        .to_string()
    }

    fn answers_to(&self, text: &str) -> bool {
        let (name, scope) =
            text.split_once('.').map_or((text, None), |(name, scope)| (name, Some(scope)));
        // kubectl takes GROUP, or VERSION.GROUP, which for the core group is `v1.`.
        let version = self.api_version.rsplit('/').next().unwrap_or_default();
        let is_ours = |scope: &str| {
            scope == self.group() || scope.split_once('.') == Some((version, self.group()))
        };
        let mut names = [&self.kind, &self.resource].into_iter().chain(&self.short_names);
        scope.is_none_or(is_ours) && names.any(|known| known.eq_ignore_ascii_case(name))
    }
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Whether Kubernetes itself serves the group. A CRD's group has a dot, and can end in `.k8s.io`.
pub(crate) fn is_built_in(group: &str) -> bool {
    const OWN: &str = "admissionregistration apiextensions apiregistration authentication \
        authorization certificates coordination custom.metrics discovery events external.metrics \
        flowcontrol.apiserver internal.apiserver lifecycle metrics networking node \
        rbac.authorization resource scheduling storage storagemigration";
    let is_own = |name| OWN.split(' ').any(|own| own == name);
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(is_own)
}

pub(super) fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

#[derive(Default)]
pub(crate) struct Discovered {
    /// The core group first, and each group's preferred version before its others.
    kinds: Vec<Kind>,
    /// The versions whose kinds could not be had, each with the reason.
    pub(crate) failures: Vec<String>,
}

impl Discovered {
    pub(crate) fn preferred(&self) -> Vec<Kind> {
        let mut seen = std::collections::HashSet::new();
        self.kinds
            .iter()
            .filter(|kind| seen.insert((kind.group(), &kind.resource)))
            .cloned()
            .collect()
    }
}

/// Asks only for what it has not yet found.
pub(crate) struct Discovery {
    api: Api,
    /// By the text that each was asked for with.
    known: Arc<Mutex<HashMap<String, Kind>>>,
    /// Each wait for a kind holds a clone.
    waits: Arc<()>,
}

impl Discovery {
    pub(crate) fn new(api: &Api) -> Self {
        Self { api: api.clone(), known: Arc::default(), waits: Arc::default() }
    }

    /// One that shares what has been found, and asks through `api`.
    pub(super) fn through(&self, api: &Api) -> Self {
        Self { known: Arc::clone(&self.known), ..Self::new(api) }
    }

    /// Whether a kind is waited for that the API server does not have, or not yet.
    pub(crate) fn is_waiting(&self) -> bool {
        Arc::strong_count(&self.waits) > 1
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, Kind>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn served(&self, api_version: &str) -> Result<Vec<Kind>, ApiError> {
        #[derive(Deserialize)]
        struct Resources {
            resources: Vec<Kind>,
        }

        let list: Resources = self.api.fetch(&Call::get(root(api_version))).await?;
        let kinds = list.resources.into_iter();
        Ok(kinds.map(|kind| Kind { api_version: api_version.to_owned(), ..kind }).collect())
    }

    /// Each kind in its preferred version, the core group first.
    pub(crate) async fn all(&self) -> Result<Vec<Kind>> {
        Ok(self.discover().await?.preferred())
    }

    pub(crate) async fn discover(&self) -> Result<Discovered> {
        let groups: Value = self.api.must(Call::get("/apis")).await?;
        let versions = groups["groups"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it["versions"].as_array());
        let versions = versions.flatten().filter_map(|version| version["groupVersion"].as_str());
        let versions: Vec<&str> = ["v1"].into_iter().chain(versions).collect();
        let answers = join_all(versions.iter().map(|version| self.served(version))).await;
        let mut found = Discovered::default();
        for (version, answer) in versions.into_iter().zip(answers) {
            match answer {
                Ok(kinds) => found.kinds.extend(kinds),
                // Its last CRD has just been deleted.
                Err(error) if error.code() == Some(404) => {}
                Err(error) => found.failures.push(format!("{version}: {error}")),
            }
        }
        Ok(found)
    }

    /// The kind with this name, if the API server has it now.
    pub(crate) async fn find(&self, api_version: &str, name: &str) -> Option<Kind> {
        let key = format!("{api_version} {name}");
        if let Some(kind) = self.known().get(&key) {
            return Some(kind.clone());
        }
        let served = self.served(api_version).await.ok()?;
        let kind = served.into_iter().find(|it| it.kind == name && !it.is_subresource())?;
        self.known().insert(key, kind.clone());
        Some(kind)
    }

    pub(crate) async fn hpa_version(&self) -> &'static str {
        self.first_of(["autoscaling/v2", "autoscaling/v2beta2"], "HorizontalPodAutoscaler").await
    }

    /// The first of `versions` that has the kind `name`, or else the first of all.
    pub(crate) async fn first_of<'v>(&self, versions: [&'v str; 2], name: &str) -> &'v str {
        match self.find(versions[0], name).await {
            None if self.find(versions[1], name).await.is_some() => versions[1],
            _ => versions[0],
        }
    }

    /// Like [`find`](Self::find), with time for a new CRD to take effect.
    pub(crate) async fn exactly(&self, api_version: &str, name: &str) -> Option<Kind> {
        let (deadline, _waiting) = (Instant::now() + PATIENCE, Arc::clone(&self.waits));
        loop {
            match self.find(api_version, name).await {
                None if Instant::now() < deadline => sleep(Duration::from_millis(100)).await,
                kind => return kind,
            }
        }
    }

    /// Like [`named`](Self::named), for what the API server has now. The inner error lists that.
    pub(crate) async fn look_up(&self, text: &str) -> Result<Result<Kind, Vec<Kind>>> {
        if let Some(kind) = self.known().get(text) {
            return Ok(Ok(kind.clone()));
        }
        let mut kinds = self.discover().await?.kinds;
        kinds.retain(|kind| !kind.is_subresource());
        let found = kinds.iter().find(|kind| kind.answers_to(text)).cloned();
        self.known().extend(found.clone().map(|kind| (text.to_owned(), kind)));
        Ok(found.ok_or(kinds))
    }

    /// A kind that has been found already. The list of groups learns of a new CRD a moment later.
    pub(crate) fn recall(&self, text: &str) -> Option<Kind> {
        self.known().values().find(|kind| kind.answers_to(text)).cloned()
    }

    pub(crate) async fn has_status(&self, kind: &Kind) -> Result<bool, ApiError> {
        let status = format!("{}/status", kind.resource);
        Ok(self.served(&kind.api_version).await?.iter().any(|it| it.resource == status))
    }

    /// The kind that kubectl would take `text` for.
    pub(crate) async fn named(&self, text: &str) -> Result<Kind> {
        let (deadline, _waiting) = (Instant::now() + PATIENCE, Arc::clone(&self.waits));
        loop {
            let kinds = match self.look_up(text).await? {
                Ok(kind) => return Ok(kind),
                Err(kinds) => kinds,
            };
            if Instant::now() >= deadline {
                return Err(Error::bad_input(unknown_name(
                    "kind",
                    text,
                    BTreeSet::from_iter(kinds.iter().map(|it| it.kind.as_str())),
                )));
            }
            sleep(Duration::from_millis(500)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_kind_answers_to_each_of_its_names_but_only_in_its_own_group(
            name in "[A-Z][a-z]{2,9}",
            group in "[a-z]{1,5}(\\.[a-z]{1,5}){0,2}",
        ) {
            let kind = Kind {
                kind: name.clone(),
                resource: format!("{}s", name.to_lowercase()),
                short_names: vec![name[..2].to_lowercase()],
                api_version: format!("{group}/v1"),
                ..Kind::default()
            };
            for known in [&name, &name.to_uppercase(), &kind.resource, &kind.short_names[0]] {
                let endings = ["", &format!(".{group}"), &format!(".v1.{group}"), &format!(".v2.{group}"), &format!(".{group}x"), ".", "-"];
                let answers = endings.map(|ending| kind.answers_to(&format!("{known}{ending}")));
                prop_assert_eq!(answers, [true, true, true, false, false, false, false], "{}", known);
            }
        }
    }
}
