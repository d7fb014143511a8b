//! Which of a cluster's objects are the run's.

use crate::client::{
    names::{RUN, SYSTEM_NAMESPACE},
    objects::Meta,
};

/// Where kind keeps its own pods.
const KINDS_OWN: [&str; 2] = ["kube-system", "local-path-storage"];

/// A label on kind's real node, which is never Ready.
const CONTROL_PLANE_NODE: &str = "node-role.kubernetes.io/control-plane";

/// The text is the value of the run's label.
#[derive(Debug, Clone)]
pub(crate) enum Tenancy {
    /// Everything is, and every node is fake.
    Alone,
    /// The cluster is ours, but has a real node and pods of its own.
    Beside(String),
    /// Only what has the label is.
    Guest(String),
}

impl Tenancy {
    pub(crate) fn run(&self) -> Option<&str> {
        match self {
            Self::Alone => None,
            Self::Beside(run) | Self::Guest(run) => Some(run),
        }
    }

    /// The value of the run's label, on an existing cluster.
    pub(crate) fn guest_run(&self) -> Option<&str> {
        self.run().filter(|_| !self.is_owner())
    }

    pub(crate) fn is_owner(&self) -> bool {
        !matches!(self, Self::Guest(_))
    }

    /// A label selector for all that we may change.
    pub(crate) fn selector(&self) -> String {
        self.guest_run().map(|run| format!("{RUN}={run}")).unwrap_or_default()
    }

    fn has_label(&self, object: &Meta) -> bool {
        object.labels.get(RUN) == self.run()
    }

    pub(crate) fn may_change(&self, object: &Meta) -> bool {
        self.is_owner() || self.has_label(object)
    }

    /// Whether a measure or a rule that may name a `namespace` takes an object of any kind.
    pub(crate) fn follows(&self, object: &Meta, namespace: Option<&str>) -> bool {
        let is_real_node = self.run().is_some() && object.labels.contains_key(CONTROL_PLANE_NODE);
        namespace
            .map_or_else(|| self.measures(object) && !is_real_node, |it| it == object.namespace)
    }

    /// A label selector for the nodes that are measured, whoever made them.
    pub(crate) fn node_selector(&self) -> String {
        match self {
            Self::Beside(_) => format!("!{CONTROL_PLANE_NODE}"),
            _ => self.selector(),
        }
    }

    pub(crate) fn measures(&self, object: &Meta) -> bool {
        object.namespace != SYSTEM_NAMESPACE
            && match self {
                Self::Alone => true,
                Self::Beside(_) => {
                    self.has_label(object) || !KINDS_OWN.contains(&object.namespace.as_str())
                }
                Self::Guest(_) => self.has_label(object),
            }
    }
}
