//! Turns a status into the strategic merge patch that writes it.

use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{
    addresses, conditions,
    spec::Pod,
    status::{Condition, Status},
};

/// Leaves out what `known` already has, conditions aside.
///
/// It applies only to that `version` of the pod, so it can never undo what we have yet to see, such
/// as the garbage collector failing the pod.
pub(super) fn status(
    pod: &Pod,
    version: u64,
    status: &Status,
    known: &Status,
    is_dual_stack: bool,
) -> String {
    let metadata = Guards { uid: &pod.metadata.uid, resource_version: version.to_string() };
    let patch = Patch { metadata, status: Changes { pod, status, known, is_dual_stack } };
    serde_json::to_string(&patch).expect("all its keys are texts")
}

#[derive(Serialize)]
struct Patch<'a> {
    metadata: Guards<'a>,
    status: Changes<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Guards<'a> {
    uid: &'a str,
    resource_version: String,
}

struct Changes<'a> {
    pod: &'a Pod,
    status: &'a Status,
    known: &'a Status,
    is_dual_stack: bool,
}

/// A member of one of the patch's lists.
#[derive(Serialize)]
#[serde(untagged)]
enum Member<'a> {
    Address {
        ip: &'a str,
    },
    Condition(&'a Condition),
    Place {
        r#type: &'a str,
    },
    Directive {
        r#type: &'a str,
        #[serde(rename = "$patch")]
        patch: &'a str,
    },
}

impl Serialize for Changes<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (Self { status, known, .. }, mut patch) = (self, to.serialize_map(None)?);
        macro_rules! if_changed {
            ($($field:ident => $key:literal),* $(,)?) => {$(
                if status.$field != known.$field {
                    patch.serialize_entry($key, &status.$field)?;
                }
            )*};
        }
        if_changed! {
            phase => "phase",
            reason => "reason",
            message => "message",
            observed_generation => "observedGeneration",
            start_time => "startTime",
            host_ip => "hostIP",
            pod_ip => "podIP",
            init_container_statuses => "initContainerStatuses",
            container_statuses => "containerStatuses",
            ephemeral_container_statuses => "ephemeralContainerStatuses",
        }
        if let Some(ip) = status.host_ip.as_deref().filter(|_| status.host_ip != known.host_ip) {
            patch.serialize_entry("hostIPs", &[Member::Address { ip }])?;
        }
        if let Some(ip) = status.pod_ip.as_deref().filter(|_| status.pod_ip != known.pod_ip) {
            let has_second = self.is_dual_stack && !self.pod.spec.host_network;
            let second = if has_second { addresses::in_ipv6(ip) } else { None };
            let all = [ip].into_iter().chain(second.as_deref());
            patch
                .serialize_entry("podIPs", &Vec::from_iter(all.map(|ip| Member::Address { ip })))?;
        }
        if !status.conditions.is_empty() {
            self.add_conditions(&mut patch)?;
        }
        patch.end()
    }
}

impl Changes<'_> {
    fn add_conditions<M: SerializeMap>(&self, patch: &mut M) -> Result<(), M::Error> {
        let Self { pod, status, known, .. } = self;
        let is_over = |kind: &&str| {
            status.condition(kind).is_none()
                && pod.status.condition(kind).or(known.condition(kind)).is_some()
        };
        let removals = conditions::RESIZE.into_iter().filter(is_over);
        let removals = removals.map(|r#type| Member::Directive { r#type, patch: "delete" });
        let ours = status.conditions.iter().map(Member::Condition);
        patch.serialize_entry("conditions", &Vec::from_iter(ours.chain(removals)))?;

        let foreign = pod.status.conditions.iter().filter(|it| !conditions::is_ours(&it.r#type));
        let order = Vec::from_iter(
            foreign.chain(&status.conditions).map(|it| Member::Place { r#type: &it.r#type }),
        );
        // Alone, ours come out in the patch's order, and the directive would only cost time.
        if order.len() > status.conditions.len() {
            patch.serialize_entry("$setElementOrder/conditions", &order)?;
        }
        Ok(())
    }
}
