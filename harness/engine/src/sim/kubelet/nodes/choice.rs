//! Which nodes a daemon takes on.

use std::{collections::HashSet, str::FromStr};

use ipnet::Ipv4Net;
use kubegale_model::base::{Selector, digest, names::CONTROLLER_MANAGER};

use super::object::Node;
use crate::client::names::{APPLY_MANAGER, DAEMON, FAKE, KWOK_NODE};

/// The names under which a kubelet writes, alone or built into a distribution.
const KUBELETS: [&str; 3] = ["kubelet", "k3s", "kubelite"];

/// The nodes to take on beside the daemon's own.
#[derive(Debug, Clone)]
pub(crate) enum Choice {
    None,
    /// kwok's, and those that were applied to a cluster of ours, where no kubelet will come for them.
    Applied,
    /// kwok's, and those that any kubegale registered.
    Fake,
    Matching {
        name: Option<String>,
        labels: Selector,
        annotations: Selector,
    },
}

/// One daemon's part of the nodes and of the pod IPs, written `INDEX/COUNT`.
#[doc(hidden)]
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    index: u16,
    count: u16,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            text.split_once('/').and_then(|(index, count)| {
                Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
            })
        };
        parse()
            .filter(|it| it.index < it.count)
            .ok_or("write INDEX/COUNT, with INDEX from 0 to below COUNT")
    }
}

impl Shard {
    /// Numbered nodes are dealt out in turn.
    fn has(self, node: &str) -> bool {
        let number = node.rsplit('-').next().and_then(|last| last.parse().ok());
        number.unwrap_or_else(|| digest(0, node) >> 32) % u64::from(self.count)
            == u64::from(self.index)
    }

    /// `None` if the network is too small to divide.
    pub(crate) fn part_of(self, network: Ipv4Net) -> Option<Ipv4Net> {
        let bits = u32::from(self.count).next_power_of_two().ilog2() as u8;
        network.subnets(network.prefix_len() + bits).ok()?.nth(self.index.into())
    }
}

pub(super) struct Chooser<'a> {
    pub(super) choice: &'a Choice,
    pub(super) own: HashSet<String>,
    /// This daemon's mark on its nodes. A later daemon's sorts after it.
    pub(super) claim: &'a str,
    pub(super) shard: Shard,
}

impl Chooser<'_> {
    pub(super) fn selects(&self, node: &Node) -> bool {
        let meta = &node.metadata;
        if !self.shard.has(&meta.name) {
            return false;
        }
        let is_own = self.own.contains(&meta.name) && meta.labels.contains_key(FAKE);
        is_own
            || match self.choice {
                Choice::None => false,
                Choice::Applied => is_kwoks(node) || is_applied(node),
                Choice::Fake => is_marked_fake(node),
                Choice::Matching { name, labels, annotations } => {
                    name.as_ref().is_none_or(|name| *name == meta.name)
                        && meta.labels.matches(labels)
                        && meta.annotations.matches(annotations)
                }
            }
    }

    /// An exported Node tells of its old machine, and so only a kubelet's own writes count for it.
    pub(super) fn must_leave(&self, node: &Node) -> bool {
        has_real_kubelet(node) && !(matches!(self.choice, Choice::Applied) && is_applied(node))
    }

    /// Two daemons on one node would undo each other's writes without end. So the later one has
    /// it, for as long as its heartbeats come.
    pub(super) fn yields(&self, node: &Node) -> bool {
        let has_lapsed = node.condition("Ready").is_some_and(|ready| ready.status == "Unknown");
        node.annotation(DAEMON).is_some_and(|claim| claim > self.claim) && !has_lapsed
    }
}

fn is_kwoks(node: &Node) -> bool {
    node.annotation(KWOK_NODE) == Some("fake")
}

fn is_applied(node: &Node) -> bool {
    const APPLIERS: [&str; 4] =
        [APPLY_MANAGER, "kubectl", "kubectl-create", "kubectl-client-side-apply"];
    let writers = || node.metadata.managed_fields.iter().map(|writer| writer.manager.as_str());
    // A manifest with only a name and a status leaves no writer on record.
    let is_bare =
        !is_marked_fake(node) && writers().all(|it| [CONTROLLER_MANAGER, "kubegale"].contains(&it));
    is_bare
        || (writers().any(|it| APPLIERS.contains(&it))
            && !writers().any(|it| KUBELETS.contains(&it)))
}

fn is_marked_fake(node: &Node) -> bool {
    is_kwoks(node) || node.metadata.labels.contains_key(FAKE)
}

/// No flag or annotation overrides this.
pub(super) fn has_real_kubelet(node: &Node) -> bool {
    let mut writers = node.metadata.managed_fields.iter().map(|writer| writer.manager.as_str());
    let runtime =
        node.status.node_info.container_runtime_version.split_once("://").map(|(name, _)| name);
    // A fake node's manifest may be copied from a real one, but its machine does not boot.
    let has_real_runtime = runtime.is_some_and(|name| name != "kubegale")
        && !(is_marked_fake(node) && node.status.node_info.boot_id.is_empty());
    has_real_runtime || writers.any(|writer| KUBELETS.contains(&writer))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn node(metadata: Value, status: Value) -> Node {
        serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap()
    }

    #[test]
    fn a_real_kubelet_is_known_even_under_kwoks_annotation() {
        let marked = json!({"annotations": {KWOK_NODE: "fake"}});
        let runtime = |boot| json!({"nodeInfo": {"containerRuntimeVersion": "containerd://2", "bootID": boot}});
        let written =
            json!({"annotations": {KWOK_NODE: "fake"}, "managedFields": [{"manager": "kubelet"}]});
        assert!(has_real_kubelet(&node(written, json!({}))));
        assert!(has_real_kubelet(&node(marked.clone(), runtime("8c1f"))));
        assert!(has_real_kubelet(&node(json!({}), runtime(""))));
        assert!(!has_real_kubelet(&node(marked, runtime(""))));
        assert!(!has_real_kubelet(&node(json!({}), json!({}))));
    }

    #[test]
    fn a_later_daemon_keeps_a_node_while_it_lives() {
        let chooser = Chooser {
            choice: &Choice::Applied,
            own: HashSet::new(),
            claim: "2",
            shard: Shard::default(),
        };
        let yields = |claim, ready| {
            let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
            chooser.yields(&node(json!({"annotations": {DAEMON: claim}}), status))
        };
        assert_eq!(
            [yields("1", "True"), yields("3", "True"), yields("3", "Unknown")],
            [false, true, false]
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_node_has_one_shard(count in 1..20_u16, node in "[a-z]{1,5}(-[0-9]{1,22})?") {
            let shards = (0..=count).filter_map(|index| format!("{index}/{count}").parse::<Shard>().ok());
            proptest::prop_assert_eq!(shards.filter(|shard| shard.has(&node)).count(), 1);
        }
    }
}
