//! The Events that a kubelet records for a pod.

use std::collections::VecDeque;

use compact_str::CompactString;
use jiff::Timestamp;
use serde_json::json;

use super::{
    container::{CRASH_BACKOFF, PULL_BACKOFF, PULL_FAILED},
    script::{Part, Readiness, Script},
    spec::{Container, Pod, Role},
    status::{State, Status},
};
use crate::{client::Call, sim::kubelet::time::Time};

#[derive(Debug)]
pub(super) struct Notice {
    r#type: &'static str,
    reason: String,
    message: String,
    container: Option<String>,
}

fn notice(r#type: &'static str, reason: &str, message: String, container: &str) -> Notice {
    Notice { r#type, reason: reason.to_owned(), message, container: Some(container.to_owned()) }
}

pub(super) fn stopping(status: &Status) -> impl Iterator<Item = Notice> {
    let running = status.containers().filter(|container| container.state.is_running());
    running
        .map(|it| notice("Normal", "Killing", format!("Stopping container {}", it.name), &it.name))
}

pub(super) fn held_up(reason: &str, message: &str) -> Notice {
    Notice { r#type: "Warning", reason: reason.into(), message: message.into(), container: None }
}

/// Warnings are always written, since checks and diagnoses read them.
pub(super) fn between(earlier: &Status, later: &Status, pod: &Pod, script: &Script) -> Vec<Notice> {
    let mut notices = Vec::new();
    for container in later.containers() {
        let (name, before) = (&container.name, earlier.container(&container.name));
        let is_new =
            container.container_id.as_ref() != before.and_then(|it| it.container_id.as_ref());
        if is_new && script.has_events() {
            let pulled =
                format!("Container image {:?} already present on machine", container.image);
            let steps = [
                ("Pulled", pulled),
                ("Created", format!("Created container: {name}")),
                ("Started", format!("Started container {name}")),
            ];
            notices.extend(steps.map(|(reason, message)| notice("Normal", reason, message, name)));
        }
        let fails_probe = |(role, spec): (Role, &Container)| {
            // A real process answers its own probe.
            let is_scripted = |part: Part| part.ready == Readiness::Never && part.turns.is_none();
            spec.name == *name && role.serves() && is_scripted(script.part(pod, role, spec))
        };
        if is_new
            && container.state.is_running()
            && !container.ready
            && pod.containers().any(fails_probe)
        {
            let message = "Readiness probe failed: the pod's behaviour says so";
            notices.push(notice("Warning", "Unhealthy", message.into(), name));
        }
        if let State::Waiting { reason, message: Some(message) } = &container.state
            && before.is_none_or(|before| before.state != container.state)
        {
            let (r#type, reason, message) = match reason.as_str() {
                CRASH_BACKOFF => {
                    ("Warning", "BackOff", format!("Back-off restarting failed container {name}"))
                }
                PULL_BACKOFF => ("Normal", "BackOff", message.clone()),
                PULL_FAILED => ("Warning", "Failed", format!("Error: {PULL_FAILED}")),
                _ => ("Warning", "Failed", format!("Error: {message}")),
            };
            notices.push(notice(r#type, reason, message, name));
        }
    }
    if let (None, Some(reason), Some(message)) =
        (&earlier.reason, later.reason.clone(), later.message.clone())
    {
        let r#type = if reason == "DeadlineExceeded" { "Normal" } else { "Warning" };
        notices.push(Notice { r#type, reason, message, container: None });
    }
    notices.retain(|it| it.r#type == "Warning" || script.has_events());
    notices
}

/// The Events that are still to be recorded.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// Each with the node that it is from.
    calls: VecDeque<(Call, CompactString)>,
    /// That of the latest Event's name, in nanoseconds.
    stamp: i128,
}

impl Outbox {
    pub(super) fn add(&mut self, notices: Vec<Notice>, pod: &Pod, now: Timestamp) {
        for notice in notices {
            self.stamp = now.as_nanosecond().max(self.stamp + 1);
            self.calls
                .push_back((notice.call(pod, now, self.stamp), pod.spec.node_name.as_str().into()));
        }
    }

    pub(super) fn take_oldest(&mut self) -> Option<(Call, CompactString)> {
        self.calls.pop_front()
    }
}

impl Notice {
    fn call(self, pod: &Pod, now: Timestamp, stamp: i128) -> Call {
        let (meta, node) = (&pod.metadata, &pod.spec.node_name);
        let container = pod.containers().find(|(_, it)| Some(&it.name) == self.container.as_ref());
        let field = container.map(|(role, container)| {
            let list = match role {
                Role::Init | Role::Sidecar => "initContainers",
                Role::Regular => "containers",
                Role::Ephemeral => "ephemeralContainers",
            };
            format!("spec.{list}{{{}}}", container.name)
        });
        // Named as a kubelet names them, in 253 characters: kube-burner reads the time from there.
        let stem: String = meta.name.chars().take(236).collect();
        let event = json!({
            "metadata": {"name": format!("{}.{stamp:x}", stem.trim_end_matches(['.', '-']))},
            "involvedObject": {
                "apiVersion": "v1",
                "kind": "Pod",
                "namespace": meta.namespace,
                "name": meta.name,
                "uid": meta.uid,
                "fieldPath": field,
            },
            "type": self.r#type,
            "reason": self.reason,
            "message": self.message,
            "count": 1,
            "firstTimestamp": Time(now),
            "lastTimestamp": Time(now),
            "source": {"component": "kubelet", "host": node},
            "reportingComponent": "kubelet",
            "reportingInstance": node,
        });
        Call::create(format!("/api/v1/namespaces/{}/events", meta.namespace), &event).unread()
    }
}
