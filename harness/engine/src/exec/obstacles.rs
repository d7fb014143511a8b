//! Finds in the cluster's Warning Events why pods did not come or did not start.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kubegale_model::{
    history::{ClusterState, Event, PodPhase},
    scenario::Owner,
};
use serde_json::Value;

use crate::{
    client::{
        Api, Call,
        objects::{Dynamic, List},
        selector,
    },
    observe::Recorder,
};

/// An explanation is no part of the verdict, so one that cannot be had is done without.
pub(super) async fn record(workloads: &BTreeSet<String>, api: &Api, recorder: &Recorder) {
    for namespace in BTreeSet::from_iter(workloads.iter().map(|it| Owner::of(it).namespace)) {
        let events = format!("/api/v1/namespaces/{namespace}/events");
        // The scheduler's reason is in the pod itself.
        let call =
            Call::get(selector::narrowed(&events, "", "type=Warning,reason!=FailedScheduling"));
        let Ok(List::<Dynamic> { mut items, .. }) = api.fetch(&call).await else { continue };
        items.sort_by_key(|it| it.metadata.version());
        let found = latest(&items, namespace, workloads, &recorder.state().borrow());
        for ((workload, pod), message) in found {
            recorder.record(Event::Obstacle { workload, pod, message });
        }
    }
}

/// The last word on each workload, and on each of their pods that is not Ready.
fn latest(
    events: &[Dynamic],
    namespace: &str,
    workloads: &BTreeSet<String>,
    state: &ClusterState,
) -> BTreeMap<(String, Option<String>), String> {
    let late = state.pods().filter(|pod| !pod.ready && workloads.contains(&pod.workload));
    let late: HashMap<_, _> = late.map(|pod| (pod.uid.as_str(), pod)).collect();
    let mut found = BTreeMap::new();
    for Dynamic { value, .. } in events {
        let text = |pointer| value.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let [kind, name, uid] =
            ["/involvedObject/kind", "/involvedObject/name", "/involvedObject/uid"].map(text);
        let message = text("/message");
        if let Some(pod) = late.get(uid) {
            // A pod that has started has got its volumes after all.
            if text("/reason") == "FailedMount" && pod.phase != PodPhase::Pending {
                continue;
            }
            let workload = &pod.workload;
            let hint = hint(message, workload, state).unwrap_or_default();
            found.insert((workload.clone(), Some(uid.to_owned())), format!("{message}{hint}"));
        } else if text("/reason") == "FailedCreate" {
            let deployment = name.rsplit_once('-').filter(|_| kind == "ReplicaSet").map(|it| it.0);
            let is_it = |workload: &&String| {
                let it = Owner::of(workload);
                it.namespace == namespace
                    && ((it.kind.eq_ignore_ascii_case(kind) && it.name == name)
                        || (it.kind == "deployment" && Some(it.name) == deployment))
            };
            found.extend(
                workloads.iter().find(is_it).map(|it| ((it.clone(), None), message.to_owned())),
            );
        }
    }
    found
}

/// Charts often leave it to a Job to make a certificate, and here its container never runs.
fn hint(message: &str, workload: &str, state: &ClusterState) -> Option<String> {
    let is_missing = |kind: &&str| {
        message.contains(&format!("{} \"", kind.to_lowercase())) && message.ends_with("not found")
    };
    let kind = ["Secret", "ConfigMap"].into_iter().find(is_missing)?;
    let is_neighbour = |name: &&String| {
        let owner = Owner::of(name);
        *name != workload && owner.kind == "job" && owner.namespace == Owner::of(workload).namespace
    };
    let job = state.workloads().map(|(name, _)| name).filter(is_neighbour).min()?;
    Some(format!(
        "; no container runs on a fake node, so if {job} would have made it, `apply` the {kind} yourself, with any data"
    ))
}
