//! The names of the programs that every run has.

/// The control plane's store.
pub const ETCD: &str = "etcd";
/// The API server.
pub const API_SERVER: &str = "kube-apiserver";
/// The controller manager.
pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";
/// The scheduler.
pub const SCHEDULER: &str = "kube-scheduler";
/// The control plane, in the order in which it starts.
pub const CONTROL_PLANE: [&str; 4] = [ETCD, API_SERVER, CONTROLLER_MANAGER, SCHEDULER];
/// No API call is answered while one of these is away.
pub const SERVING_THE_API: [&str; 2] = [ETCD, API_SERVER];
/// The fake node daemon.
pub const FAKE_NODE: &str = "fake-node";
/// The fake cloud's provider.
pub const CLOUD: &str = "cloud";

/// The client that carries out the scenario's `rules`.
pub const RULES: &str = "rules";

/// Where a component's log lies in a run's folder.
pub fn log_file(component: &str) -> String {
    format!("logs/{component}.log")
}

/// Follows the name of a mutating webhook in the history and the report.
pub const MUTATING: &str = " (mutating)";

/// What to say of one of kwok's Stage files.
pub const NO_STAGES: &str = "kubegale runs no kwok Stage: for the delays and failures of pods, use \
    `behaviour` (docs/fake-node.md), and for other kinds, `rules` (docs/measures.md)";

/// The detail of a run's set-up that says where the API server got its answers to consistent lists.
pub const CONSISTENT_LISTS: &str = "consistent lists";
