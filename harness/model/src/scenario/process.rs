//! The user's own programs, and changes to the control plane's.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Owner;

/// A program under test. It gets a kubeconfig and an identity of its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Process {
    /// The program and its arguments. No shell reads them, but `$KUBECONFIG` becomes the path.
    #[serde(default)]
    #[schemars(with = "Vec<Value>")]
    pub command: Vec<String>,
    /// Variables to add to its environment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub env: BTreeMap<String, String>,
    /// The workload whose container it is, such as `shop/deployment/operator`. Each pod gets a
    /// process, with the manifest's arguments, variables, identity and mounts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
    /// Which of the pod's containers it is. By default it is the one that kubectl would choose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// What its start waits for: a port that accepts, or a URL on loopback that answers with success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub ready: Option<String>,
    /// The Services, written `NAMESPACE/NAME`, for which the API server calls it, each with its port.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub services: BTreeMap<String, String>,
    /// The ServiceAccount to act as, written `NAMESPACE/NAME`. By default it is an administrator,
    /// but on an existing cluster it writes only in the run's namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account: Option<String>,
    /// Whether it tends the scenario's nodes in place of kubegale's daemon.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub node_daemon: bool,
    /// Makes it a cluster autoscaler with this provider, and adds the flags for that. With no
    /// `command`, it is kubegale's stand-in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autoscaler: Option<Provider>,
    /// Where it serves Prometheus metrics, as a port or as a URL on loopback. By default the ports
    /// that it listens on are tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub metrics: Option<String>,
    /// The same for Go's `/debug/pprof`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub pprof: Option<String>,
}

/// Where a cluster autoscaler gets its nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Provider {
    /// kubegale's fake cloud, over gRPC.
    ExternalGrpc,
    /// The autoscaler's own kwok provider, which makes the Nodes itself.
    Kwok,
}

impl Process {
    /// Runs `program`, which is a path or is looked up on PATH.
    pub fn new(program: impl Into<String>) -> Self {
        Self { command: vec![program.into()], ..Self::default() }
    }

    /// kubegale's stand-in for the cluster autoscaler.
    pub fn stand_in() -> Self {
        Self::default().autoscaler(Provider::ExternalGrpc)
    }

    /// Makes it a cluster autoscaler.
    pub fn autoscaler(self, provider: Provider) -> Self {
        Self { autoscaler: Some(provider), ..self }
    }

    #[doc(hidden)]
    pub fn is_stand_in(&self) -> bool {
        self.autoscaler.is_some() && self.command.is_empty()
    }

    /// Adds an argument.
    pub fn arg(mut self, argument: impl Into<String>) -> Self {
        self.command.push(argument.into());
        self
    }

    /// Adds a variable to its environment.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Makes it the container of each pod of `workload`, such as `shop/deployment/operator`.
    pub fn replaces(self, workload: impl Into<String>) -> Self {
        Self { replaces: Some(workload.into()), ..self }
    }

    /// Says which container of those pods it is.
    pub fn container(self, name: impl Into<String>) -> Self {
        Self { container: Some(name.into()), ..self }
    }

    /// Has its start wait for a port, or for a URL on loopback.
    pub fn ready(self, address: impl ToString) -> Self {
        Self { ready: Some(address.to_string()), ..self }
    }

    /// Has the API server call it on `port` for the Service `NAMESPACE/NAME`.
    pub fn service(mut self, service: impl Into<String>, port: impl ToString) -> Self {
        self.services.insert(service.into(), port.to_string());
        self
    }

    /// The workload that it replaces, spelt as the history spells it.
    #[doc(hidden)]
    pub fn workload(&self) -> Option<String> {
        let given = self.replaces.as_ref()?;
        Some(Owner::parse(given).map_or_else(|| given.clone(), |it| it.to_string()))
    }

    /// Replaces each `$FREE_PORT_NAME` by the port that `port_of` gives for the name.
    #[doc(hidden)]
    pub fn with_ports(&self, mut port_of: impl FnMut(&str) -> u16) -> Self {
        static PLACEHOLDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$FREE_PORT_([A-Z0-9_]+)").expect("it is a pattern"));
        let mut filled = self.clone();
        let Self { command, env, ready, services, metrics, pprof, .. } = &mut filled;
        let addresses = [ready, metrics, pprof].into_iter().flatten().chain(services.values_mut());
        for text in command.iter_mut().chain(env.values_mut()).chain(addresses) {
            *text = PLACEHOLDER
                .replace_all(text, |it: &Captures<'_>| port_of(&it[1]).to_string())
                .into_owned();
        }
        filled
    }

    /// Has it act as the ServiceAccount `NAMESPACE/NAME`.
    pub fn service_account(self, account: impl Into<String>) -> Self {
        Self { service_account: Some(account.into()), ..self }
    }

    /// Says where it serves Prometheus metrics: a port, or a URL on loopback.
    pub fn metrics(self, address: impl ToString) -> Self {
        Self { metrics: Some(address.to_string()), ..self }
    }

    /// Says where it serves Go's profiles: a port, or a URL on loopback.
    pub fn pprof(self, address: impl ToString) -> Self {
        Self { pprof: Some(address.to_string()), ..self }
    }

    /// Has it tend the scenario's nodes in place of kubegale's daemon.
    pub fn node_daemon(self) -> Self {
        Self { node_daemon: true, ..self }
    }
}

/// Changes to one component of the control plane. They win over the profile's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tuning {
    /// Flags, named without their dashes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub flags: BTreeMap<String, String>,
    /// Feature gates.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub feature_gates: BTreeMap<String, bool>,
    /// For the scheduler: a KubeSchedulerConfiguration, whose `apiVersion` and `kind` may be left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
}

impl Tuning {
    /// Sets a flag, named without its dashes.
    pub fn flag(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.flags.insert(name.into(), value.into());
        self
    }

    /// Sets a feature gate.
    pub fn feature_gate(mut self, name: impl Into<String>, is_on: bool) -> Self {
        self.feature_gates.insert(name.into(), is_on);
        self
    }

    /// Sets the scheduler's configuration.
    pub fn config(self, config: Value) -> Self {
        Self { config: Some(config), ..self }
    }
}
