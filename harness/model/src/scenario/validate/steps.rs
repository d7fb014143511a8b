//! The rules of each step.

use std::{collections::BTreeSet, time::Duration};

use super::{MOST_NODES, MOST_PODS, Validator};
use crate::{
    base::{names::CLOUD, units::duration::Exact},
    scenario::{Deadlines, Nodes, Outline, Owner, Scale, Step},
};

impl<'a> Validator<'a> {
    /// `path` leads to the step's key.
    pub(super) fn step(&mut self, path: &[&str], step: &'a Step) {
        let outline = step.outline();
        if !self.shared_keys(path, &outline) {
            return;
        }
        match step {
            Step::Scale(scale) => self.scale(path, scale),
            Step::Hpa(hpa) => self.hpa(path, hpa),
            Step::Load(load) => self.load(path, load),
            Step::Settle(settle) => self.settle(path, settle),
            Step::Resize(resize) => self.resize(path, resize),
            Step::Trouble(trouble) => self.trouble(path, trouble),
            Step::Disturb(disturb) => self.disturb(path, disturb),
            Step::Sleep(time) => self.time(path, "sleep", *time),
            Step::Wait(wait) => self.wait(path, wait),
            Step::Apply(apply) => {
                // It may bring an HPA for any of the workloads.
                self.may_have_hpas = true;
                self.apply(path, apply);
            }
            Step::Patch(patch) => self.patch(path, patch),
            Step::Delete(delete) => self.delete(path, delete),
            Step::Rollout(rollout) => self.rollout(path, &rollout.workload),
            Step::Churn(churn) => self.churn(path, churn),
            Step::StopHeartbeats(nodes)
            | Step::MarkNotReady(nodes)
            | Step::Cordon(nodes)
            | Step::RemoveNodes(nodes)
            | Step::RestoreNodes(nodes) => self.chosen_nodes(path, nodes),
            Step::Drain(drain) => self.chosen_nodes(path, &drain.nodes()),
            Step::Restart(name) if name == CLOUD => self.our_cloud(path, "restart"),
            Step::Start(_)
            | Step::Stop(_)
            | Step::Restart(_)
            | Step::Kill(_)
            | Step::Pause(_)
            | Step::Resume(_) => outline.program.into_iter().for_each(|(name, action)| {
                self.leader(path, step);
                self.program(path, name, action)
            }),
            Step::Run(run) => {
                self.may_have_hpas = true;
                self.command(path, &run.command);
                self.validate_command_account(path, run.service_account.as_deref());
            }
            Step::Parallel(branches) => return self.parallel(path, branches),
            Step::Background(steps) => return self.background(path, steps),
            Step::Repeat(repeat) => return self.repeat(path, repeat),
        }
        self.has_the_api_it_needs(path, step);
        self.has_no_rival(path, step);
    }

    /// Returns whether the step's own keys can be checked.
    fn shared_keys(&mut self, path: &[&str], outline: &Outline<'_>) -> bool {
        let Outline { deadlines: Deadlines { within, timeout }, pace, .. } = *outline;
        for (key, time) in [("within", within), ("timeout", timeout)] {
            self.time(path, key, time.unwrap_or_default());
            if time == Some(Duration::ZERO) {
                self.refuse(path, key, format!("`{key}` must be more than zero"));
            }
        }
        if within.zip(timeout).is_some_and(|(within, timeout)| timeout < within) {
            self.refuse(path, "timeout", "`timeout` would end the step before `within` is over");
        }
        if pace.arrivals.is_some() && pace.rate.is_none() {
            self.refuse(path, "arrivals", "`arrivals` needs a `rate`");
        }
        if let Some(text) = outline.expected_refusal {
            if !text.contains(char::is_alphanumeric) || text == "true" || text == "false" {
                self.refuse(
                    path,
                    "expectRefusal",
                    "quote a part of the refusal, so that a typing mistake cannot pass for it",
                );
            } else if outline.retries_refusals || outline.until.is_some() {
                self.refuse(
                    path,
                    "expectRefusal",
                    "a write that is to be refused takes neither `retryRefusals` nor `until`",
                );
            }
        }
        let stands_still = pace.rate.is_some_and(|rate| rate.is_zero());
        if stands_still {
            self.refuse(path, "rate", "`rate` must be more than zero");
        }
        !stands_still
    }

    fn rollout(&mut self, path: &[&str], workload: &str) {
        self.workload(path, workload);
        if !Owner::has_replicas(workload)
            && Owner::parse(workload).is_some_and(|it| it.kind != "daemonset")
        {
            self.refuse(
                path,
                "workload",
                "only `deployment/NAME`, `statefulset/NAME` or `daemonset/NAME` can be rolled",
            );
        }
    }

    fn scale(&mut self, path: &[&str], scale: &'a Scale) {
        self.workload(path, &scale.workload);
        self.pod_count(path, "to", scale.to);
        if scale.expect_refusal.is_some() {
            if scale.rate.is_some() {
                self.refuse(path, "rate", "a scale that is to be refused makes one request");
            }
            return;
        }
        let known = self.replicas.get_mut(scale.workload.as_str()).and_then(Option::as_mut);
        let from = known.map(|replicas| std::mem::replace(replicas, scale.to));
        let Some(rate) = scale.rate else { return };
        let Some(from) = from.filter(|&from| from.max(scale.to) <= MOST_PODS) else { return };
        let pacing = Scale { arrivals: None, ..scale.clone() }
            .schedule(from, 0)
            .last()
            .map_or(Duration::ZERO, |&(due, _)| due);
        self.time(path, "rate", pacing);
        let key = if scale.within.is_some() { "within" } else { "timeout" };
        if let Some(limit) =
            scale.within.or(scale.timeout).filter(|&limit| pacing >= limit && !limit.is_zero())
        {
            let (to, pacing, limit) = (scale.to, Exact(pacing), Exact(limit));
            let message = format!(
                "going from {from} to {to} at {rate} takes {pacing}, so {limit} cannot be met"
            );
            self.refuse(path, key, message);
        }
    }

    fn chosen_nodes(&mut self, path: &[&str], nodes: &Nodes) {
        let (groups, earlier_problems) = (&self.scenario.nodes, self.problems.len());
        if let Some(selector) = &nodes.selector {
            // The nodes may be made during the run, in any group or zone.
            if nodes.count == Some(0) {
                self.refuse(path, "count", "this chooses no node");
            }
            return self.selector(path, selector);
        }
        if let Some(group) = &nodes.group {
            self.one_of(path, "group", group, groups.keys().map(String::as_str));
        }
        if let Some(zone) = &nodes.zone {
            let zones = groups.values().filter_map(|group| group.zone.as_deref());
            self.one_of(path, "zone", zone, BTreeSet::from_iter(zones));
        }
        let too_many =
            groups.values().map(|group| u64::from(group.count)).sum::<u64>() > MOST_NODES;
        if too_many || self.problems.len() > earlier_problems {
            return;
        }
        let found = Nodes { count: None, ..nodes.clone() }.among(groups);
        let is_missing = |name: &&String| !found.contains(name);
        if let Some(name) = nodes.names.iter().flatten().find(is_missing) {
            let name = name.escape_debug();
            self.refuse(
                path,
                "names",
                format!("no such node `{name}`: each is named GROUP-NUMBER, from 0; add a `selector` for one that is made later"),
            );
        } else if found.is_empty() || nodes.count == Some(0) {
            self.refuse(path, "count", "this chooses no node");
        } else if let Some(count) = nodes.count.filter(|&count| count as usize > found.len()) {
            self.refuse(
                path,
                "count",
                format!("{count} is more than the {} to choose from", found.len()),
            );
        }
    }
}
