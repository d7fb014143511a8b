//! Counts what a node called and watched while `traffic/play` ran, from the audit log.

use std::{collections::BTreeMap, ops::Range};

use serde_json::Value;

/// A line for each count, and for each watch that was open at the end of a period. `played` is
/// the script's output, which says when each period began.
pub(crate) fn tally(audit_log: &str, played: &str) -> String {
    let entries = Vec::from_iter(audit_log.lines().map(|it| serde_json::from_str(it).unwrap()));
    let marks = played.lines().filter_map(|it| it.strip_prefix("period ")?.split_once(' '));
    Vec::from_iter(marks)
        .windows(2)
        .map(|it| of_period(&entries, it[0].0, it[0].1..it[1].1))
        .collect()
}

fn of_period(entries: &[Value], period: &str, time: Range<&str>) -> String {
    let (mut counts, mut watches) = (BTreeMap::<String, u32>::new(), BTreeMap::new());
    for entry in entries {
        let text = |pointer| entry.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let Some(node) = text("/user/username").strip_prefix("system:node:") else { continue };
        if text("/stageTimestamp") >= time.end {
            continue;
        }
        let (verb, namespace) = (text("/verb"), text("/objectRef/namespace"));
        // Only kind's node has static pods. A refusal comes from a race with the Node authorizer.
        if namespace == "kube-system" || entry["responseStatus"]["code"] == 403 {
            continue;
        }
        let resource =
            format!("{}/{}", text("/objectRef/resource"), text("/objectRef/subresource"));
        let (resource, id) = (resource.trim_end_matches('/'), text("/auditID").to_owned());
        // It comes about every five minutes, and so is in the recording only by chance.
        if resource == "nodes/status" {
            continue;
        }
        if verb == "watch" && text("/stage") == "ResponseStarted" {
            let selector = text("/requestURI")
                .split(['?', '&'])
                .find_map(|it| it.strip_prefix("fieldSelector="));
            let selector = selector
                .unwrap_or("all")
                .replace(node, "NODE")
                .replace("%3D", "=")
                .replace("%21", "!");
            watches.insert(id, format!("{resource} {selector}"));
        } else if verb == "watch" {
            watches.remove(&id);
            continue;
        }
        // Heartbeats go by the clock, and only the rest has a fixed length.
        if text("/stageTimestamp") >= time.start && (namespace == "traffic" || period == "rest") {
            *counts.entry(format!("{verb} {resource}")).or_default() += 1;
        }
    }
    let mut open = Vec::from_iter(watches.into_values());
    open.sort();
    let counts = counts.iter().map(|(call, count)| format!("{period}: {call} {count}\n"));
    counts.chain(open.iter().map(|it| format!("after {period}: watch {it}\n"))).collect()
}
