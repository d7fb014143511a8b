//! Identifies the differences that a plan causes by restarting a target which `replaces` a workload.

use crate::{
    history::census::{Census, Difference, stable_name},
    scenario::Owner,
};

/// Whether `difference` is a restart count or a last state in a pod of `workload`.
pub(super) fn is_restart_record(difference: &Difference, workload: &str, census: &Census) -> bool {
    let status = difference.field.strip_prefix(".status.containerStatuses[");
    let field = status.and_then(|status| Some(status.split_once("].")?.1));
    field.is_some_and(|field| field == "restartCount" || field.starts_with("lastState."))
        && is_pod_of(&difference.object, workload, census)
}

fn is_pod_of(object: &str, workload: &str, census: &Census) -> bool {
    let (pod, owner) = (Owner::of(object), Owner::of(workload));
    let name = stable_name(owner.name);
    let (controller_kind, controller_name) = match owner.kind {
        "deployment" => ("replicaset", format!("{name}-*")),
        kind => (kind, name),
    };
    let reference = format!(".metadata.ownerReferences[{controller_name}].kind");
    let is_owned = match census.get(object).and_then(|facts| facts.get(&reference)) {
        Some(kind) => kind.eq_ignore_ascii_case(controller_kind),
        None => owner.kind == "pod" && pod.name == controller_name,
    };
    is_owned && pod.kind == "pod" && pod.namespace == owner.namespace
}
