//! The name of a workload that came from a manifest.

use std::fmt;

/// `KIND/NAME`, or outside the namespace `default`, `NAMESPACE/KIND/NAME`. The kind is in lower case.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Owner<'a> {
    pub namespace: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
}

impl<'a> Owner<'a> {
    /// Holds the scenario's own workloads.
    pub const NAMESPACE: &'static str = "kubegale";

    fn of_own(workload: &'a str) -> Self {
        Self { namespace: Self::NAMESPACE, kind: "deployment", name: workload }
    }

    /// `None` for the name of one of the scenario's own workloads.
    pub fn parse(workload: &'a str) -> Option<Self> {
        let (rest, name) = workload.rsplit_once('/')?;
        let (namespace, kind) = rest.split_once('/').unwrap_or(("default", rest));
        Some(Self { namespace, kind, name })
    }

    /// Where `workload` is, whether it is a scenario's own or a manifest's.
    pub fn of(workload: &'a str) -> Self {
        Self::parse(workload).unwrap_or(Self::of_own(workload))
    }

    /// Whether a watch shows the object itself, and not only the pods that it owns.
    pub fn is_watched(&self) -> bool {
        self.is_sized_by_replicas() || matches!(self.kind, "daemonset" | "job" | "pod")
    }

    pub fn is_sized_by_replicas(&self) -> bool {
        matches!(self.kind, "deployment" | "statefulset" | "replicaset" | "replicationcontroller")
    }

    /// Whether steps wait for `workload` to have as many pods as its spec says.
    pub fn has_replicas(workload: &str) -> bool {
        Owner::parse(workload)
            .is_none_or(|owner| matches!(owner.kind, "deployment" | "statefulset"))
    }
}

impl fmt::Display for Owner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace != "default" {
            write!(f, "{}/", self.namespace)?;
        }
        write!(f, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}
