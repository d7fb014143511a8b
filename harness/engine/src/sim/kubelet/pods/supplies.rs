//! Looks for the Secrets, ConfigMaps, tokens and claims that a pod needs, as a kubelet does before it starts one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use kubegale_model::history::PodPhase;
use tracing::error;

use super::{
    claims,
    references::Reference,
    spec::{Claim, Pod},
};
use crate::{
    client::{Api, ApiError, Call},
    sim::kubelet::{
        stats::Stats,
        time::after,
        traffic::{Keys, Kubelet},
    },
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// What keeps a pod from starting, in a kubelet's words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Missing {
    /// `None` for a volume, which holds up the whole pod.
    pub(super) container: Option<String>,
    pub(super) message: String,
    /// That of the Event which tells of a whole pod that is held up.
    pub(super) reason: &'static str,
}

impl Missing {
    fn volume(volume: &str, problem: &str) -> Self {
        let message = format!("MountVolume.SetUp failed for volume {volume:?} : {problem}");
        Self { container: None, message, reason: "FailedMount" }
    }
}

/// How far the search has got for one pod.
#[derive(Debug)]
pub(super) struct Supplies {
    pub(super) missing: Option<Missing>,
    /// When to look next. `None` once there is nothing to look for.
    pub(super) due: Option<Timestamp>,
    /// Whether a search has had an answer. The pod does not start before.
    is_known: bool,
    pause: Duration,
}

impl Supplies {
    pub(super) fn new(pod: &Pod) -> Self {
        let needs_any = pod.references().next().is_some() || !pod.spec.resource_claims.is_empty();
        if needs_any { Self::unknown(pod) } else { Self::none() }
    }

    /// For a pod that is to be looked at once, unless it has started.
    pub(super) fn unknown(pod: &Pod) -> Self {
        let must_look = pod.status.phase == PodPhase::Pending;
        Self { due: must_look.then_some(Timestamp::MIN), is_known: !must_look, ..Self::none() }
    }

    /// For a pod that needs nothing.
    pub(super) fn none() -> Self {
        Self { missing: None, due: None, is_known: true, pause: Duration::ZERO }
    }

    pub(super) fn learn(&mut self, found: Result<Option<Missing>, ApiError>, now: Timestamp) {
        if let Ok(missing) = found {
            (self.missing, self.is_known) = (missing, true);
        }
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.due = (self.missing.is_some() || !self.is_known).then(|| after(now, self.pause));
    }

    pub(super) fn hold_up_pod(&self) -> bool {
        !self.is_known || self.missing.as_ref().is_some_and(|it| it.container.is_none())
    }

    /// Why the container cannot be created.
    pub(super) fn lack_of(&self, container: &str) -> Option<&String> {
        let missing = self.missing.as_ref()?;
        (missing.container.as_deref() == Some(container)).then_some(&missing.message)
    }
}

/// What one pod needs.
#[derive(Debug)]
pub(super) struct Search {
    pub(super) uid: String,
    namespace: String,
    name: String,
    /// Each with the container whose environment it fills.
    references: Vec<(Option<String>, Reference)>,
    claims: Vec<Claim>,
    pub(super) kubelet: Option<Kubelet>,
}

/// What the searches of all pods share.
pub(super) struct Searcher<'a> {
    pub(super) api: &'a Api,
    pub(super) stats: &'a Stats,
    /// Whether the cluster's release serves ResourceClaims in the version that we read.
    pub(super) knows_claims: bool,
    pub(super) has_complained: AtomicBool,
}

impl Search {
    /// A pod that `is_instant` waits only for its claims.
    pub(super) fn of(pod: &Pod, is_instant: bool, kubelet: Option<Kubelet>) -> Self {
        let references = pod.references().filter(|_| !is_instant);
        Self {
            uid: pod.metadata.uid.clone(),
            namespace: pod.metadata.namespace.clone(),
            name: pod.metadata.name.clone(),
            references: references
                .map(|(container, it)| (container.cloned(), it.clone()))
                .collect(),
            claims: pod.spec.resource_claims.clone(),
            kubelet,
        }
    }
}

impl Searcher<'_> {
    /// The first thing that is missing.
    pub(super) async fn run(&self, search: &Search) -> Result<Option<Missing>, ApiError> {
        let Search { uid, namespace, name, references, claims, kubelet } = search;
        let mut api = self.api;
        if let Some(kubelet) = kubelet {
            let unseen = || ApiError::NoAnswer("the node's own watch has not shown the pod".into());
            api = &kubelet.sees(uid, false).await.ok_or_else(unseen)?.general;
            if let Err(cause) = kubelet.tokens_of(uid).await {
                return Ok(Some(Missing::volume(
                    "token",
                    &format!("failed to fetch token: {cause}"),
                )));
            }
        }
        for (container, reference) in references {
            let Some(message) = self.lack_of(reference, search).await? else { continue };
            return Ok(Some(match &reference.volume {
                Some(volume) => Missing::volume(volume, &message),
                None => Missing { container: container.clone(), message, reason: "Failed" },
            }));
        }
        if claims.is_empty() || !self.knows_claims {
            return Ok(None);
        }
        let problem = claims::unreserved(api, [namespace, name, uid], claims).await?;
        Ok(problem.map(|it| Missing {
            container: None,
            message: format!("Failed to prepare dynamic resources: {it}"),
            reason: "FailedPrepareDynamicResources",
        }))
    }

    async fn lack_of(
        &self,
        reference: &Reference,
        search: &Search,
    ) -> Result<Option<String>, ApiError> {
        let (Reference { source, name, keys, volume, .. }, namespace) =
            (reference, &search.namespace);
        let kind = source.kind();
        let found = if let Some(kubelet) = &search.kubelet {
            match kubelet.keys_of(*source, namespace, name).await {
                Ok(found) => found,
                Err(cause) => return Ok(Some(format!("failed to sync {kind} cache: {cause}"))),
            }
        } else {
            let call = Call::get(format!("/api/v1/namespaces/{namespace}/{kind}s/{name}"));
            let is_expected = |error: &ApiError| matches!(error.code(), Some(400 | 403 | 404));
            match self.stats.send(self.api, "reference", &call, is_expected).await {
                Ok(body) => {
                    Some(Arc::new(serde_json::from_slice::<Keys>(&body).unwrap_or_default()))
                }
                Err(error) if error.code() == Some(403) => {
                    if !self.has_complained.swap(true, Ordering::Relaxed) {
                        error!(
                            "pods start whether or not their Secrets and ConfigMaps exist, since the daemon may not `get` secrets and configmaps: {error}"
                        );
                    }
                    return Ok(None);
                }
                Err(error) if is_expected(&error) => None,
                Err(error) => return Err(error),
            }
        };
        let Some(found) = found else { return Ok(Some(format!("{kind} {name:?} not found"))) };
        let key = keys.iter().find(|key| !found.has(key, volume.is_some()));
        Ok(key.map(|key| format!("couldn't find key {key} in {source:?} {namespace}/{name}")))
    }
}
