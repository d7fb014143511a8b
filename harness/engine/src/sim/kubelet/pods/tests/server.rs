//! As much of an API server as pods need. A real one will not reorder or lose events on demand.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    client::Change,
    sim::kubelet::pods::{
        lifecycle::{Outcome, Write},
        spec::Pod,
        status::progress,
    },
};

#[derive(Default)]
pub(super) struct Server {
    pub(super) pods: BTreeMap<String, Value>,
    /// Those not yet delivered, each with whether it is a removal.
    pub(super) events: Vec<(Value, bool)>,
    version: u64,
}

pub(super) fn read(pod: &Value) -> Pod {
    serde_json::from_value(pod.clone()).unwrap()
}

pub(super) fn change((pod, is_removal): &(Value, bool)) -> Change<Pod> {
    if *is_removal { Change::Deleted(read(pod).metadata) } else { Change::Applied(read(pod)) }
}

impl Server {
    /// Stores `pod`, or removes it if nothing holds it any more. Panics on a step backwards.
    pub(super) fn store(&mut self, mut pod: Value) -> u64 {
        let new = read(&pod);
        let uid = &new.metadata.uid;
        if let Some(old) = self.pods.get(uid) {
            if *old == pod {
                return new.metadata.version();
            }
            let (old, new) = (read(old).status, &new.status);
            assert!(progress(new.phase) >= progress(old.phase), "{old:?} became {new:?}");
            assert!(new.phase == old.phase || !old.phase.is_terminal(), "{old:?} became {new:?}");
            assert!(old.pod_ip.is_none() || old.pod_ip == new.pod_ip, "{old:?} became {new:?}");
        }
        self.version += 1;
        pod["metadata"]["resourceVersion"] = json!(self.version.to_string());
        let is_removal = new.metadata.deletion_grace_period_seconds == Some(0)
            && new.metadata.finalizers.is_empty();
        self.events.push((pod.clone(), is_removal));
        match is_removal {
            true => self.pods.remove(uid),
            false => self.pods.insert(uid.clone(), pod),
        };
        self.version
    }

    pub(super) fn edit(&mut self, uid: &str, edit: impl FnOnce(&mut Value)) -> Option<u64> {
        let mut pod = self.pods.get(uid)?.clone();
        edit(&mut pod);
        Some(self.store(pod))
    }

    pub(super) fn delete(&mut self, uid: &str, grace: i64) -> Option<u64> {
        self.edit(uid, |pod| {
            let known = read(pod);
            let grace = if known.status.phase.is_terminal() { 0 } else { grace };
            let meta = &mut pod["metadata"];
            meta["generation"] = json!(2);
            meta["deletionTimestamp"] = json!("2030-01-01T00:00:00Z");
            meta["deletionGracePeriodSeconds"] = json!(
                known
                    .metadata
                    .deletion_grace_period_seconds
                    .map_or(grace, |earlier| earlier.min(grace))
            );
        })
    }

    pub(super) fn write(&mut self, uid: &str, write: &Write) -> Outcome {
        let version = match write {
            Write::Remove => self.delete(uid, 0),
            Write::Status(patch) => {
                let patch: Value = serde_json::from_str(patch).unwrap();
                let guard = &patch["metadata"]["resourceVersion"];
                if self
                    .pods
                    .get(uid)
                    .is_some_and(|pod| pod["metadata"]["resourceVersion"] != *guard)
                {
                    return Outcome::Overtaken;
                }
                self.edit(uid, |pod| merge(&mut pod["status"], &patch["status"]))
            }
        };
        version.map_or(Outcome::Gone, Outcome::Written)
    }
}

pub(super) fn merge(status: &mut Value, patch: &Value) {
    for (key, value) in patch.as_object().unwrap() {
        match (key.as_str(), status[key].as_array_mut()) {
            ("conditions", Some(conditions)) => {
                let patched = value.as_array().unwrap();
                conditions.retain(|old| patched.iter().all(|new| new["type"] != old["type"]));
                conditions.extend(patched.iter().cloned());
            }
            _ => status[key] = value.clone(),
        }
    }
}
