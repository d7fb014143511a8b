//! Where pods were placed: their skew over a topology, and the share of the nodes that they took.

use std::collections::{BTreeMap, HashMap};

use super::{Course, Measurements};
use crate::{
    base::Selector,
    history::{Event, Moment, NodeState, PodState, Record, Room},
    scenario::{Expectation, Filter, Resource},
};

/// Tells `listen` whenever a chosen node comes (1), goes (-1) or stays (0), and by how much the
/// weight of the chosen pods on it changes. Returns whether there ever was such a pod.
fn follow<'h>(
    measured: &Measurements<'h>,
    expectation: &Expectation,
    filter: &Filter,
    weight: impl Fn(&PodState) -> i128,
    mut listen: impl FnMut(Moment, &'h NodeState, i128, i128),
) -> bool {
    let selector: Selector =
        expectation.node_selector.as_deref().unwrap_or_default().parse().unwrap_or_default();
    let (mut nodes, mut loads, mut pods) =
        (HashMap::<&str, &NodeState>::new(), HashMap::<&str, i128>::new(), HashMap::new());
    let mut has_pods = false;
    for Record { at, event } in &measured.history.records {
        let mut replace_node = |name: &'h str, node: Option<&'h NodeState>| {
            let load = loads.get(name).copied().unwrap_or(0);
            nodes.remove(name).into_iter().for_each(|old| listen(*at, old, -1, -load));
            nodes.extend(node.inspect(|new| listen(*at, new, 1, load)).map(|it| (name, it)));
        };
        let (uid, place) = match event {
            Event::NodeSeen(node) => {
                let is_chosen = selector.matches(&node.labels)
                    && expectation.group.as_ref().is_none_or(|it| *it == node.group);
                replace_node(&node.name, is_chosen.then_some(node));
                continue;
            }
            Event::NodeGone { name } => {
                replace_node(name, None);
                continue;
            }
            Event::PodSeen(pod)
                if filter.takes(pod.namespace(), &pod.labels)
                    && expectation.workload.as_ref().is_none_or(|it| *it == pod.workload) =>
            {
                (&pod.uid, pod.node.as_deref().map(|node| (node, weight(pod))))
            }
            Event::PodSeen(pod) => (&pod.uid, None),
            Event::PodGone { uid } => (uid, None),
            _ => continue,
        };
        let before = pods.remove(uid).map(|(node, weight): (&str, i128)| (node, -weight));
        pods.extend(place.map(|it| (uid, it)));
        for (name, change) in before.into_iter().chain(place) {
            *loads.entry(name).or_default() += change;
            nodes.get(name).into_iter().for_each(|node| listen(*at, node, 0, change));
            has_pods |= nodes.contains_key(name);
        }
    }
    has_pods
}

/// The pods of the fullest domain less those of the emptiest, as the scheduler counts them.
pub(crate) fn skew(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    filter: &Filter,
) -> Result<Course, String> {
    let (key, mut course) = (expectation.topology(), Course::default());
    // The nodes and pods of each domain, and how many domains have each number of pods.
    let (mut domains, mut sizes) =
        (BTreeMap::<&str, (i128, i128)>::new(), BTreeMap::<i128, u32>::new());

    let has_pods = follow(
        measured,
        expectation,
        filter,
        |pod| pod.is_replica().into(),
        |at, node, nodes, pods| {
            let Some(name) = node.labels.get(key) else { return };
            let domain = domains.entry(name).or_default();
            if domain.0 > 0
                && let Some(others) = sizes.remove(&domain.1).filter(|it| *it > 1)
            {
                sizes.insert(domain.1, others - 1);
            }
            *domain = (domain.0 + nodes, domain.1 + pods);
            if domain.0 > 0 {
                *sizes.entry(domain.1).or_default() += 1;
            }
            let skew =
                sizes.keys().next_back().zip(sizes.keys().next()).map(|(most, least)| most - least);
            course.set(at, skew.map(|it| it as f64));
        },
    );
    match domains.len() {
        0 => Err(format!("no node has the label {key}")),
        1 => Err(format!("all nodes have the same {key}")),
        _ if !has_pods => Err("no such pod was ever bound".to_owned()),
        _ => Ok(course),
    }
}

/// The pods of the fullest and the emptiest few domains at `moment`.
pub(crate) fn spread_at(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    filter: &Filter,
    moment: Moment,
) -> String {
    const EACH_END: usize = 4;
    let mut domains = BTreeMap::<&str, (i128, i128)>::new();
    follow(
        measured,
        expectation,
        filter,
        |pod| pod.is_replica().into(),
        |at, node, nodes, pods| {
            if let Some(name) = node.labels.get(expectation.topology()).filter(|_| at <= moment) {
                let domain = domains.entry(name).or_default();
                *domain = (domain.0 + nodes, domain.1 + pods);
            }
        },
    );
    let mut all =
        Vec::from_iter(domains.iter().filter(|it| it.1.0 > 0).map(|(name, it)| (it.1, name)));
    all.sort_by_key(|it| std::cmp::Reverse(it.0));
    let shown = all
        .iter()
        .enumerate()
        .filter(|(index, _)| *index < EACH_END || index + EACH_END >= all.len());
    Vec::from_iter(shown.map(|(_, (pods, name))| format!("{pods} in {name}"))).join(", ")
}

/// What pods request of what the nodes can allocate.
pub(crate) fn requested_share(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    filter: &Filter,
    resource: Resource,
) -> Result<Course, String> {
    let amount = |room: Option<Room>| {
        i128::from(
            room.map_or(0, |it| if resource == Resource::Cpu { it.millicores } else { it.bytes }),
        )
    };
    let weight = |pod: &PodState| {
        if pod.phase.is_terminal() { 0 } else { amount(pod.reserved.as_deref().copied()) }
    };
    let (mut offered, mut requested, mut course) = (0, 0, Course::default());
    let has_pods = follow(measured, expectation, filter, weight, |at, node, nodes, load| {
        (offered, requested) = (offered + nodes * amount(node.allocatable), requested + load);
        course.set(at, (offered > 0).then(|| requested as f64 / offered as f64));
    });
    if has_pods { Ok(course) } else { Err("no such pod was ever bound to such a node".to_owned()) }
}
