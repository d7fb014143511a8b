//! Derives disturbances from what the target did in the undisturbed runs.

use std::collections::{BTreeMap, BTreeSet};

use super::Trial;
use crate::{
    base::GroupResource,
    history::{Period, Traffic},
    scenario::{Disturb, Insertion, Scenario, Write},
};

fn in_phases<'t>(run: &'t Trial, target: &'t str) -> impl Iterator<Item = (usize, &'t Traffic)> {
    run.detail.traffic.iter().filter_map(move |(name, period, traffic)| match period {
        Period::Phase(phase) if name == target => Some((*phase, traffic)),
        _ => None,
    })
}

/// Copies of one object behave alike, so the first stands for them all.
fn without_numbers(write: &Write) -> Write {
    let strip = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    Write { name: strip(&write.name), namespace: strip(&write.namespace), ..write.clone() }
}

/// Every resource that `target` wrote, watched or listed at any version in one of `runs`.
fn collect_resources(runs: &[Trial], target: &str) -> BTreeSet<GroupResource> {
    let records =
        runs.iter().flat_map(|run| &run.detail.traffic).filter(|record| record.0 == target);
    let resources = records.flat_map(|(_, _, traffic)| {
        let read = traffic.watched.iter().chain(&traffic.listed_at_any_version);
        read.map(|name| name.as_str().into())
            .chain(traffic.writes.iter().map(Write::group_resource))
    });
    resources.collect()
}

/// Each write that all `runs` made, with how often they all did.
fn common_writes<'t>(runs: &'t [Trial], target: &'t str) -> Vec<(&'t Write, usize)> {
    let each = Vec::from_iter(
        runs.iter().map(|it| Vec::from_iter(in_phases(it, target).flat_map(|it| &it.1.writes))),
    );
    let (mut seen, mut firsts, mut all) = (BTreeSet::new(), BTreeMap::new(), Vec::new());
    for &write in each.first().into_iter().flatten().filter(|it| seen.insert(**it)) {
        let count = each
            .iter()
            .map(|made| {
                made.iter()
                    .filter(|other| write.group == other.group && write.matches(other))
                    .count()
            })
            .min()
            .unwrap_or(0);
        if count > 0 && *firsts.entry(without_numbers(write)).or_insert(write) == write {
            all.push((write, count));
        }
    }
    all
}

/// The likeliest to show a bug come first.
pub(super) fn derive(scenario: &Scenario, target: &str, runs: &[Trial]) -> Vec<Insertion> {
    let (Some(first), Some(last)) = (scenario.phases.first(), scenario.phases.last()) else {
        return Vec::new();
    };
    let (writes, base, mut plans) =
        (common_writes(runs, target), || Disturb::new(target), Vec::new());
    let resources = collect_resources(runs, target);
    let format_write = |write: &Write| {
        let resource = write.group_resource().to_unique_pattern(&resources);
        Write { resource, ..write.clone() }.to_string()
    };
    let at_start = |disturb| Insertion::new(&first.name, 0, disturb);
    let aimed_at = |write: &Write| Disturb {
        namespace: Some(write.namespace.clone()).filter(|it| !it.is_empty()),
        ..base()
    };
    for &(write, count) in &writes {
        // What is deleted or created takes more than one write to put right, and a crash comes between them.
        let [crash, lost] = match write.verb.as_str() {
            "DELETE" => [0, 2],
            "POST" => [2, 3],
            _ => [2, 5],
        };
        for occurrence in 1..=count as u32 {
            let aimed =
                || Disturb { occurrence: Some(occurrence).filter(|it| *it > 1), ..aimed_at(write) };
            let kinds = [
                (crash, aimed().crash_after(format_write(write))),
                (lost, aimed().lose_answer(format_write(write))),
                (if crash == 0 { 3 } else { 5 }, aimed().refuse(format_write(write))),
            ];
            plans.extend(kinds.map(|(rank, it)| ((rank, occurrence), at_start(it))));
        }
    }

    let watched = runs.iter().map(|run| {
        BTreeSet::from_iter(in_phases(run, target).flat_map(|(phase, it)| {
            // A long rest comes after the scenario's own phases.
            let phase = phase.min(scenario.phases.len() - 1);
            it.watched.iter().map(move |name| (GroupResource::from(name.as_str()), phase))
        }))
    });
    let mut watched = watched.reduce(|a, b| &a & &b).unwrap_or_default();
    // Events are only informational, and a late Lease only ends a leader.
    watched.retain(|(resource, _)| !resource.is_event() && !resource.is_lease());
    let is_changed_by_it = |resource: &GroupResource| {
        writes.iter().any(|it| it.0.group_resource() == *resource && it.0.verb.starts_with('P'))
    };
    let has_its_status = |resource: &GroupResource| {
        writes.iter().any(|it| it.0.group_resource() == *resource && it.0.subresource == "status")
    };
    for resource in BTreeSet::from_iter(watched.iter().map(|it| &it.0)) {
        let pattern = resource.to_unique_pattern(&resources);
        // A controller that does not see its own write does the work again.
        let rank = if has_its_status(resource) {
            0
        } else if is_changed_by_it(resource) {
            1
        } else {
            4
        };
        plans.push(((rank, 1), at_start(base().delay_watch(&pattern))));
        let can_be_old = runs.iter().all(|run| {
            run.detail.traffic.iter().any(|it| {
                it.0 == target && it.2.listed_at_any_version.contains(&resource.to_string())
            })
        });
        // The view that made it delete something can make it delete the successor too.
        for (write, _) in writes.iter().filter(|it| can_be_old && it.0.verb == "DELETE") {
            let disturb = aimed_at(write).restart_on_old(&pattern).before(format_write(write));
            let rank = if has_its_status(resource) { 1 } else { 4 };
            plans.push(((rank, 1), Insertion::new(&last.name, last.steps.len(), disturb)));
        }
    }
    for (resource, phase) in watched {
        let rank = if is_changed_by_it(&resource) { 4 } else { 6 };
        let disturb = base().expire_watch(resource.to_unique_pattern(&resources));
        plans.extend(
            scenario.phases.get(phase).map(|it| ((rank, 1), Insertion::new(&it.name, 0, disturb))),
        );
    }
    plans.sort_by_key(|it| it.0);
    plans.into_iter().map(|it| it.1).collect()
}
