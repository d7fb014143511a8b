//! Checks on what the cluster says of itself: nodes that are not Ready, and warning Events.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{Check, Count};
use crate::{
    base::units::duration::rounded,
    history::{ClusterState, Event, Moment, NodeState, Subject},
    measure::{Measurements, Window},
    scenario::{Expectation, Owner},
};

/// A node that has never been Ready counts as joining for this long.
const LONGEST_JOIN: Duration = Duration::from_secs(10);

pub(super) fn nodes(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    limit: u64,
) -> Check {
    let (mut all, mut down) = (BTreeSet::new(), BTreeMap::new());
    let (mut joining, mut state) = (BTreeMap::new(), ClusterState::new(measured.scenario));
    for record in measured.history.records.iter().take_while(|record| record.at < window.time.end) {
        match &record.event {
            Event::NodeSeen(node)
                if let NodeState { name, ready: false, is_told_to_fail, .. } = &**node =>
            {
                all.insert(name);
                let is_joining = !state.has_node(name) || joining.contains_key(name);
                match is_joining && !is_told_to_fail {
                    true => joining.entry(name).or_insert(record.at),
                    false => down.entry(name).or_insert(record.at),
                };
            }
            event if let Some(name) = node_of(event) => {
                all.insert(name);
                joining.remove(name);
                // It counts unless it was back before the window.
                down.retain(|node, _| *node != name || record.at >= window.time.start);
            }
            _ => {}
        }
        state.apply(record.at, &record.event);
    }
    let joins_later = |name: &String| {
        measured.history.records.iter().any(|it| {
            matches!(&it.event, Event::NodeSeen(node) if node.name == *name && node.ready)
                && it.at >= window.time.end
        })
    };
    let never_joined = joining
        .into_iter()
        .filter(|(name, since)| measured.end.since(*since) >= LONGEST_JOIN && !joins_later(name));
    down.extend(never_joined);
    let is_unnoticed = state.nodes().any(|node| {
        (node.is_told_to_fail || state.has_failed(&node.name)) && !down.contains_key(&node.name)
    });
    let doubt = measured
        .missing_pods(&window.time)
        .or(all.is_empty().then_some("no node was seen"))
        .or(is_unnoticed.then_some("a node was made to fail, and Kubernetes had yet to notice"));
    Count::of(down.len(), "node").among(all.len(), "node").judge(expectation, limit, doubt).quoting(
        down.into_iter().map(|(name, at)| {
            format!("{name} was not Ready from {}", rounded(at.since(Moment(0))))
        }),
    )
}

pub(super) fn warnings(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    limit: u64,
) -> Check {
    let Some(since) = measured.watched_since(Subject::Warnings) else {
        return Check::inconclusive(expectation, "Events were not watched");
    };
    let kind_of = |object| Owner::parse(object).map_or("", |owner| owner.kind);
    let is_chosen = |object| {
        expectation.kind.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case(kind_of(object)))
            && expectation.namespace.as_ref().is_none_or(|it| it == Owner::of(object).namespace)
    };
    let (mut groups, mut is_known) = (BTreeMap::new(), expectation.kind.is_none());
    for record in &measured.history.records {
        match &record.event {
            Event::Warned { object, reason, message }
                if record.at > since && window.time.contains(&record.at) && is_chosen(object) =>
            {
                groups.entry((object, reason)).or_insert((0_u64, message)).0 += 1;
            }
            Event::KindsListed(kinds) => {
                is_known |= kinds.iter().any(|it| {
                    expectation.kind.as_ref().is_some_and(|kind| kind.eq_ignore_ascii_case(it))
                })
            }
            _ => {}
        }
    }
    let doubt = measured
        .missing_pods(&window.time)
        .or(super::unknown_namespace(measured, expectation))
        .or((!is_known)
            .then_some("the cluster has no such kind: spell it as a manifest's `kind` does"));
    Count::of(groups.values().map(|group| group.0).sum::<u64>(), "warning")
        .judge(expectation, limit, doubt)
        .quoting(groups.into_iter().map(|((object, reason), (count, message))| {
            format!("{count} × {reason} on {object}: {message}")
        }))
}

fn node_of(event: &Event) -> Option<&String> {
    match event {
        Event::NodeSeen(node) => Some(&node.name),
        Event::NodeGone { name } => Some(name),
        _ => None,
    }
}
