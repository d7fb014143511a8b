//! The rules of processes that stand behind a workload or a Service.

use super::{Validator, objects::is_name};
use crate::scenario::{Owner, Process};

const KINDS: [&str; 5] = ["deployment", "statefulset", "daemonset", "job", "pod"];

/// Whether `text` is `NAMESPACE/NAME`.
pub(super) fn is_in_a_namespace(text: &str) -> bool {
    text.split_once('/').is_some_and(|(namespace, name)| is_name(namespace) && is_name(name))
}

impl Validator<'_> {
    pub(super) fn replacement(&mut self, name: &str, process: &Process) {
        let (path, processes) = (["processes", name], &self.scenario.processes);
        let Some(workload) = process.workload() else {
            if process.container.is_some() {
                self.refuse(&path, "container", "this goes with `replaces`");
            }
            return;
        };
        let is_a_workload = match Owner::parse(&workload) {
            Some(it) => is_name(it.namespace) && KINDS.contains(&it.kind) && is_name(it.name),
            None => self.scenario.workloads.contains_key(&workload),
        };
        let is_taken = processes
            .iter()
            .any(|(other, it)| other.as_str() < name && it.workload().as_ref() == Some(&workload));
        let has_kubeconfig =
            process.command.iter().chain(process.env.values()).any(|it| it.contains("$KUBECONFIG"));
        for (key, is_wrong, message) in [
            (
                "replaces",
                !is_a_workload,
                "write `NAMESPACE/KIND/NAME`, where KIND is deployment, statefulset, daemonset, job or pod",
            ),
            (
                "replaces",
                is_taken,
                "another process replaces this workload, and a pod can have only one",
            ),
            (
                "replaces",
                processes.values().any(|it| it.node_daemon),
                "this needs kubegale's own nodes, and a `nodeDaemon` tends them",
            ),
            (
                "replaces",
                has_kubeconfig,
                "a pod has its in-cluster configuration, and no `$KUBECONFIG`",
            ),
            (
                "replaces",
                process.with_ports(|_| 1) != *process,
                "a pod has ports of its own: write a number in place of `$FREE_PORT_`",
            ),
            (
                "serviceAccount",
                process.service_account.is_some(),
                "with `replaces`, the pod's ServiceAccount is used",
            ),
            (
                "ready",
                process.ready.is_some(),
                "with `replaces`, the pod's readiness probe is used",
            ),
            (
                "services",
                !process.services.is_empty(),
                "with `replaces`, each Service that selects the pod leads to it",
            ),
            ("autoscaler", process.autoscaler.is_some(), "this does not go with `replaces`"),
        ] {
            if is_wrong {
                self.refuse(&path, key, message);
            }
        }
    }

    /// `process` has its ports filled in.
    pub(super) fn services(&mut self, name: &str, process: &Process) {
        for (service, port) in &process.services {
            let mut earlier = self.scenario.processes.iter().filter(|it| it.0.as_str() < name);
            let problem = if !is_in_a_namespace(service) {
                "write the Service as `NAMESPACE/NAME`"
            } else if !port.parse::<u16>().is_ok_and(|it| it > 0) {
                "give the port that the process listens on, as a number or as `$FREE_PORT_NAME`"
            } else if earlier.any(|it| it.1.services.contains_key(service)) {
                "another process serves this Service"
            } else {
                continue;
            };
            self.refuse(&["processes", name, "services"], service, problem);
        }
    }
}
