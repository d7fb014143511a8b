//! Counts every object that a run has had, and reads them all at its end.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{StreamExt, future::try_join_all, stream::FuturesUnordered};
use kubegale_model::{
    base::{
        Redactor,
        names::{API_SERVER, CONTROLLER_MANAGER, SCHEDULER},
    },
    history::census::{Census, Masks, idle_key, stable_name},
    scenario::{EndState, Owner},
};
use serde_json::Value;
use tokio::{sync::Notify, time::sleep};

use crate::{
    client::{
        Api, Change, Discovery, Identity, Kind, is_built_in,
        names::LEADER_ANNOTATION,
        objects::{Dynamic, Header, Meta},
    },
    error::{Context, Error, Result},
};

const CRD: &str = "CustomResourceDefinition";
/// Notes, and what only the API server itself tends.
const LEFT_OUT: [&str; 4] = ["Event", "APIService", "FlowSchema", "PriorityLevelConfiguration"];
/// How the names of the control plane's own Leases begin.
const OWN_LEASES: [&str; 4] = ["apiserver-", API_SERVER, CONTROLLER_MANAGER, SCHEDULER];

pub(crate) struct CensusTaker {
    api: Api,
    masks: Masks,
    /// The UIDs that each stable name has had.
    seen: Mutex<BTreeMap<String, BTreeSet<String>>>,
}

fn key(kind: &Kind, meta: &Meta) -> Option<String> {
    let is_counted = meta.labels.get("kubernetes.io/bootstrapping").is_none()
        && meta.annotations.get(LEADER_ANNOTATION).is_none()
        && !(kind.is_built_in_kind("Lease") && is_a_heartbeat(meta));
    is_counted.then(|| stable_name(&kind.key(&meta.namespace, &meta.name)))
}

/// An operator can keep its locks in `kube-system` too.
fn is_a_heartbeat(lease: &Meta) -> bool {
    match lease.namespace.as_str() {
        "kube-system" => OWN_LEASES.iter().any(|it| lease.name.starts_with(it)),
        other => other == "kube-node-lease",
    }
}

impl CensusTaker {
    pub(crate) fn new(identity: &Identity, redactor: &Redactor) -> Result<Self> {
        Ok(Self {
            api: identity.connect()?.patient(),
            masks: Masks { redactor: redactor.clone(), ..Masks::default() },
            seen: Mutex::default(),
        })
    }

    fn seen(&self) -> MutexGuard<'_, BTreeMap<String, BTreeSet<String>>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, kind: &Kind, meta: &Meta) {
        if let Some(key) = key(kind, meta) {
            self.seen().entry(key).or_default().insert(meta.uid.clone());
        }
    }

    async fn kinds(&self) -> Result<Vec<Kind>> {
        let mut kinds = Discovery::new(&self.api).all().await?;
        kinds.retain(|it| {
            !it.is_subresource()
                && it.verbs.iter().any(|it| it == "watch")
                && !LEFT_OUT.iter().any(|name| it.is_built_in_kind(name))
        });
        Ok(kinds)
    }

    pub(crate) async fn keep_counting(&self) -> ! {
        let (new_kind, mut known, mut watches) =
            (Notify::new(), Vec::new(), FuturesUnordered::new());
        let follow = async |kind: Kind| {
            let listen = |_, change| {
                match change {
                    Change::<Header>::Listed(all) => {
                        all.iter().for_each(|it| self.note(&kind, &it.metadata))
                    }
                    Change::Applied(object) => self.note(&kind, &object.metadata),
                    Change::Deleted(_) | Change::Broke(_) | Change::Watching => return,
                }
                if kind.kind == CRD {
                    new_kind.notify_one();
                }
            };
            self.api.watch(&kind.collection(""), listen).await
        };
        loop {
            // A kind is served a moment after its CRD is established.
            for pause in [0, 100, 1000, u64::MAX] {
                let look = async {
                    tokio::select! { () = sleep(Duration::from_millis(pause)) => {}, () = new_kind.notified(), if pause == u64::MAX => {} }
                    self.kinds().await.unwrap_or_default()
                };
                let kinds =
                    tokio::select! { kinds = look => kinds, Some(never) = watches.next() => never };
                for kind in kinds {
                    if !known.contains(&kind) {
                        known.push(kind.clone());
                        watches.push(follow(kind));
                    }
                }
            }
        }
    }

    /// Unless it `takes_all`, it reads only the objects that `end` names.
    pub(crate) async fn take(&self, end: &EndState, takes_all: bool) -> Result<Census> {
        let mut kinds = self.kinds().await?;
        let countable = BTreeSet::from_iter(kinds.iter().map(|it| it.kind.to_lowercase()));
        let is_asked = |kind: &str| {
            takes_all || end.objects.keys().any(|it| Owner::of(it).kind.eq_ignore_ascii_case(kind))
        };
        kinds.retain(|it| is_asked(&it.kind) || ["Node", "Secret"].contains(&it.kind.as_str()));
        let lists = kinds.iter().map(async |kind| {
            match self.api.list(&kind.collection(""), Some::<Dynamic>).await {
                // Its CRD has just been deleted.
                Err(error) if error.code() == Some(404) => Ok(Vec::new()),
                listed => listed.could_not(format!("list {}", kind.resource)),
            }
        });
        let (mut masks, mut groups) = (self.masks.clone(), BTreeMap::<String, Vec<Value>>::new());
        let mut secrets = Vec::new();
        for (kind, objects) in kinds.iter().zip(try_join_all(lists).await?) {
            for Dynamic { metadata, mut value } in objects {
                self.note(kind, &metadata);
                match kind.kind.as_str() {
                    "Node" => _ = masks.nodes.insert(metadata.name.clone()),
                    "Secret" => secrets.push(value.clone()),
                    // A Lease's holder changes with each crash, but a lock that is left over counts.
                    CRD | "Lease" if is_built_in(kind.group()) => value = Value::Null,
                    _ => {}
                }
                if let Some(key) = key(kind, &metadata) {
                    groups.entry(key).or_default().push(value);
                }
            }
        }
        masks.year = jiff::ZonedDateTime::now().year();
        let creation_counts = {
            let seen = self.seen();
            if let Some(problem) =
                idle_key(end, &countable, &Vec::from_iter(seen.keys().map(String::as_str)))
            {
                return Err(Error::bad_input(problem));
            }
            let asked = seen.iter().filter(|it| takes_all || end.objects.contains_key(it.0));
            Vec::from_iter(asked.map(|(key, uids)| (key.clone(), uids.len())))
        };
        let expected = end.objects.clone();
        let compute_facts = move || {
            secrets.iter().for_each(|secret| masks.learn_secret(secret));
            Census::from_iter(creation_counts.into_iter().map(|(key, creation_count)| {
                let (objects, is_secret) =
                    (groups.remove(&key).unwrap_or_default(), Owner::of(&key).kind == "secret");
                let facts = masks.facts(&objects, creation_count, is_secret, expected.get(&key));
                (key, facts)
            }))
        };
        // On this thread, it would delay signals and deadlines.
        tokio::task::spawn_blocking(compute_facts).await.could_not("read the objects")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_leases_of_nodes_and_of_the_control_plane_are_heartbeats() {
        let is_one = |namespace: &str, name: &str| {
            let mut lease = Meta::default();
            (lease.namespace, lease.name) = (namespace.into(), name.into());
            is_a_heartbeat(&lease)
        };
        assert!(is_one("kube-node-lease", "n-0") && is_one("kube-system", "apiserver-x7k"));
        assert!(!is_one("kube-system", "backup-lock") && !is_one("shop", SCHEDULER));
    }
}
