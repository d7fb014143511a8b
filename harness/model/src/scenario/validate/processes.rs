//! The rules of processes under test, and of changes to the control plane.

use super::{Validator, containers::is_in_a_namespace, objects::is_name, programs::Idle};
use crate::{
    base::{
        names::{CLOUD, CONTROL_PLANE, ETCD, FAKE_NODE, SCHEDULER},
        unknown_name,
    },
    scenario::{Address, Evidence},
};

/// Logs and identities that are kubegale's own.
const TAKEN: [&str; 9] = [
    FAKE_NODE,
    CLOUD,
    "audit",
    "default",
    "heartbeat",
    "kind",
    "metrics-api",
    "observer",
    "volumes",
];
/// The beginnings of the flags that wire the cluster together, or that the evidence depends on.
const WIRING: [&str; 21] = [
    "advertise-",
    "audit-",
    "bind-address",
    "cert-",
    "client-ca",
    "config",
    "data-dir",
    "etcd-ca",
    "etcd-cert",
    "etcd-key",
    "etcd-servers",
    "initial-",
    "key-file",
    "kubeconfig",
    "listen-",
    "log-file",
    "log-outputs",
    "peer-",
    "secure-port",
    "tls-cert",
    "tls-private",
];

impl<'a> Validator<'a> {
    pub(super) fn cluster(&mut self) {
        for (component, tuning) in &self.scenario.cluster {
            let path = ["cluster", component];
            if !CONTROL_PLANE.contains(&component.as_str()) {
                self.refuse(
                    &["cluster"],
                    component,
                    unknown_name("component", component, CONTROL_PLANE),
                );
            }
            for flag in tuning.flags.keys() {
                let problem = match flag.as_str() {
                    _ if !is_name(flag) => "name a flag without its dashes, as in `v: 2`",
                    "feature-gates" => "set these under `featureGates`",
                    "configure-cloud-routes" => continue,
                    "egress-selector-config-file" if self.scenario.has_routes() => {
                        "kubegale needs this flag to route Services to your processes"
                    }
                    _ if WIRING.iter().any(|start| flag.starts_with(start)) => {
                        "kubegale must set this flag itself"
                    }
                    _ => continue,
                };
                self.refuse(&["cluster", component, "flags"], flag, problem);
            }
            if component == ETCD && !tuning.feature_gates.is_empty() {
                self.refuse(&path, "featureGates", "etcd has none of Kubernetes' feature gates");
            }
            if tuning
                .config
                .as_ref()
                .is_some_and(|config| component != SCHEDULER || !config.is_object())
            {
                self.refuse(&path, "config", "this is a mapping, and only for `kube-scheduler`");
            }
        }
    }

    pub(super) fn command(&mut self, path: &[&str], command: &[String]) {
        if command.first().is_none_or(String::is_empty) {
            self.refuse(
                path,
                "command",
                "list the program and its arguments, as in `[./operator, --verbose]`",
            );
        }
    }

    /// `account` is the `serviceAccount` of the `run` step at `path`.
    pub(super) fn validate_command_account(&mut self, path: &[&str], account: Option<&str>) {
        let Some(account) = account else { return };
        let scenario = self.scenario;
        let is_audited =
            scenario.expectations().any(|check| check.evidence() == Evidence::AuditLog);
        let mut processes = scenario.processes.iter();
        let sharing =
            processes.find(|(_, process)| process.service_account.as_deref() == Some(account));
        if !is_in_a_namespace(account) {
            self.refuse(path, "serviceAccount", "write this as `NAMESPACE/NAME`");
        } else if is_audited && let Some((name, _)) = sharing {
            let problem = format!(
                "`apiCalls` would count this command's requests as those of the process {name}, which has the same account"
            );
            self.refuse(path, "serviceAccount", problem);
        }
    }

    pub(super) fn processes(&mut self) {
        let (scenario, early) = (self.scenario, self.scenario.early_processes());
        for (name, process) in &scenario.processes {
            let path = ["processes", name];
            self.name(&path, name);
            if TAKEN.iter().chain(&CONTROL_PLANE).any(|taken| taken == name) {
                self.refuse(
                    &["processes"],
                    name,
                    format!("kubegale itself uses the name `{name}`"),
                );
            }
            self.autoscaler(&path, name, process);
            if !process.is_stand_in() {
                self.command(&path, &process.command);
            }
            let filled = process.with_ports(|_| 1);
            for (key, address) in
                [("metrics", &filled.metrics), ("pprof", &filled.pprof), ("ready", &filled.ready)]
            {
                if let Some(Err(error)) = address.as_deref().map(str::parse::<Address>) {
                    self.refuse(&path, key, error.to_string());
                }
            }
            self.replacement(name, process);
            self.services(name, &filled);
            if let Some(account) = &process.service_account {
                let mut earlier = scenario.processes.range::<String, _>(..name);
                if !is_in_a_namespace(account) {
                    self.refuse(&path, "serviceAccount", "write this as `NAMESPACE/NAME`");
                } else if earlier.any(|(_, other)| other.service_account == process.service_account)
                {
                    self.refuse(
                        &path,
                        "serviceAccount",
                        "two processes with one account cannot be told apart",
                    );
                }
            }
            if !early.contains(name.as_str()) {
                self.idle.insert(name, Idle::Ended);
            }
        }
    }
}
