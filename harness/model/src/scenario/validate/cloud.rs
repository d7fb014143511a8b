//! The rules of node templates, the fake cloud and its autoscaler.

use super::{Validator, is_name};
use crate::scenario::{GroupCount, NodeGroup, Process, Provider, Resize, Trouble};

pub(super) const NO_CLOUD: &str = "no group of nodes belongs to the cloud: give one a `max`";
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

pub(super) fn is_label_key(key: &str) -> bool {
    key.splitn(2, '/').all(|part| is_name(part) && !part.contains(':'))
}

fn is_label_value(value: &str) -> bool {
    value.is_empty() || (is_name(value) && !value.contains(':') && value.len() <= 63)
}

impl Validator<'_> {
    pub(super) fn template(&mut self, path: &[&str], group: &NodeGroup) {
        for (key, value) in &group.labels {
            let problem = match key.as_str() {
                _ if !is_label_key(key) || !is_label_value(value) => "this cannot be a label",
                "kubernetes.io/hostname" => "each node gets a hostname of its own",
                _ if key.starts_with("kubegale.io/") => "kubegale sets these labels itself",
                _ => continue,
            };
            self.refuse(&[path, &["labels"]].concat(), key, problem);
        }
        for (index, [key, value, effect]) in
            group.taints.iter().map(|it| NodeGroup::parts_of(it)).enumerate()
        {
            if !is_label_key(key) || !is_label_value(value) || !EFFECTS.contains(&effect) {
                let message = format!(
                    "write a taint as `KEY=VALUE:EFFECT`, with one of {}",
                    EFFECTS.join(", ")
                );
                self.refuse(&[path, &["taints"]].concat(), &index.to_string(), message);
            }
        }
        for (key, time) in [("boot", group.boot), ("shutdown", group.shutdown)] {
            self.time(path, key, time.unwrap_or_default());
        }
        match group.max {
            Some(max) => self.within_bounds(path, "count", group.count, group.min, max),
            None if group.min.is_some() || group.boot.or(group.shutdown).is_some() => {
                self.refuse(
                    path,
                    "max",
                    "`min`, `boot` and `shutdown` are for a group of the cloud, which has a `max`",
                );
            }
            None => {}
        }
    }

    fn within_bounds(&mut self, path: &[&str], key: &str, size: u32, min: Option<u32>, max: u32) {
        let min = min.unwrap_or(0);
        if !(min..=max).contains(&size) {
            self.refuse(
                path,
                key,
                format!("{size} is not from the group's `min`, {min}, to its `max`, {max}"),
            );
        }
    }

    pub(super) fn cloud_group(&mut self, path: &[&str], name: &str) {
        match self.scenario.nodes.get(name) {
            Some(group) if group.max.is_none() => self.refuse(
                path,
                "group",
                format!("`{name}` does not belong to the cloud: give it a `max`"),
            ),
            _ => self.one_of(path, "group", name, self.scenario.nodes.keys().map(String::as_str)),
        }
    }

    pub(super) fn our_cloud(&mut self, path: &[&str], key: &str) {
        if self.scenario.provider() == Some(Provider::Kwok) {
            self.refuse(
                path,
                key,
                "this needs kubegale's cloud, and the kwok provider takes its place",
            );
        } else if key != "group" && self.scenario.cloud_groups().next().is_none() {
            self.refuse(path, key, NO_CLOUD);
        }
    }

    pub(super) fn has_a_witness(&mut self, path: &[&str], counted: GroupCount) {
        match (counted, self.scenario.provider()) {
            (GroupCount::BoundsBroken, _)
            | (_, Some(Provider::ExternalGrpc))
            | (GroupCount::BystandersTouched, Some(_)) => {}
            _ => self.refuse(path, "that", "this needs a process with `autoscaler: externalgrpc`"),
        }
    }

    pub(super) fn nodes_to_wait_for(&mut self, path: &[&str], name: &str, ready: u32) {
        self.one_of(path, "group", name, self.scenario.nodes.keys().map(String::as_str));
        if let Some(most) = self
            .scenario
            .nodes
            .get(name)
            .map(|it| it.max.unwrap_or(it.count))
            .filter(|&most| ready > most)
        {
            self.refuse(path, "ready", format!("`{name}` has at most {most}"));
        }
    }

    pub(super) fn resize(&mut self, path: &[&str], Resize { group, to, .. }: &Resize) {
        self.our_cloud(path, "group");
        self.cloud_group(path, group);
        if let Some(&NodeGroup { min, max: Some(max), .. }) = self.scenario.nodes.get(group) {
            self.within_bounds(path, "to", *to, min, max);
        }
    }

    pub(super) fn trouble(&mut self, path: &[&str], trouble: &Trouble) {
        self.our_cloud(path, "group");
        self.cloud_group(path, &trouble.group);
        self.time(path, "slowCalls", trouble.slow_calls.unwrap_or_default());
        if trouble.fail_create == Some(0) {
            self.refuse(path, "failCreate", "the next instance is number 1");
        }
    }

    pub(super) fn autoscaler(&mut self, path: &[&str], name: &str, process: &Process) {
        let Some(provider) = process.autoscaler else { return };
        let mut others = self.scenario.processes.iter().filter(|(other, _)| other.as_str() < name);
        let problem = match provider {
            _ if self.scenario.cloud_groups().next().is_none() => NO_CLOUD,
            _ if others.any(|(_, other)| other.autoscaler.is_some()) => {
                "two autoscalers would undo each other's work"
            }
            Provider::Kwok if process.is_stand_in() => {
                "the stand-in has no kwok provider: give the `command` of a real autoscaler"
            }
            Provider::Kwok
                if self
                    .scenario
                    .cloud_groups()
                    .any(|(_, it)| it.count > 0 || it.boot.or(it.shutdown).is_some()) =>
            {
                "the kwok provider's groups begin with a `count` of 0, and have no `boot` or `shutdown`"
            }
            _ => return,
        };
        self.refuse(path, "autoscaler", problem);
    }
}
