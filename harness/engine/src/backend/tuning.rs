//! The flags that both back ends give the control plane.

use std::{collections::BTreeMap, fs, path::Path, sync::LazyLock};

use kubegale_model::{
    base::{
        Profile,
        names::{API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER},
        yaml,
    },
    scenario::{NodeGroup, Scenario, Tuning},
};
use serde_json::{Value, json};

use crate::{
    error::{Context, Result},
    options::Options,
};

pub(super) type Flag = (&'static str, &'static str);

/// With one replica, an election could only end the controllers during an API outage.
const NO_ELECTION: Flag = ("leader-elect", "false");
const NO_RATE_LIMIT: [Flag; 2] = [("kube-api-qps", "10000"), ("kube-api-burst", "10000")];
const QUICK_HPA: [Flag; 4] = [
    ("horizontal-pod-autoscaler-sync-period", "1s"),
    ("horizontal-pod-autoscaler-downscale-stabilization", "5s"),
    ("horizontal-pod-autoscaler-cpu-initialization-period", "0s"),
    ("horizontal-pod-autoscaler-initial-readiness-delay", "0s"),
];

/// The grace is the length of a Lease, so a node turns NotReady when its Lease lapses.
const RARE_HEARTBEATS: [Flag; 2] =
    [("node-monitor-grace-period", "240s"), ("node-monitor-period", "10s")];

pub(super) fn flags(component: &str, profile: Profile) -> Vec<Flag> {
    match (component, profile) {
        (CONTROLLER_MANAGER, Profile::Large) => {
            [flags(component, Profile::Fast), RARE_HEARTBEATS.into()].concat()
        }
        // The most that etcd advises, in place of 2 GiB. It keeps each write until a compaction.
        (ETCD, Profile::Large) => {
            [flags(component, Profile::Fast), vec![("quota-backend-bytes", "8589934592")]].concat()
        }
        (_, Profile::Large) => flags(component, Profile::Fast),
        (ETCD, Profile::Fast) => vec![("unsafe-no-fsync", "true")],
        // An unthrottled controller would open a connection for each call past the default of 100.
        (API_SERVER, Profile::Fast) => vec![("http2-max-streams-per-connection", "1000")],
        (CONTROLLER_MANAGER, Profile::Fast) => {
            [&[NO_ELECTION][..], &NO_RATE_LIMIT, &QUICK_HPA].concat()
        }
        (SCHEDULER, Profile::Fast) => [&[NO_ELECTION][..], &NO_RATE_LIMIT].concat(),
        (CONTROLLER_MANAGER | SCHEDULER, _) => vec![NO_ELECTION],
        _ => Vec::new(),
    }
}

/// What a scenario changes of the control plane, on top of a profile.
#[derive(Clone, Copy)]
pub(crate) struct Changes<'a> {
    pub(crate) profile: Profile,
    pub(crate) tunings: &'a BTreeMap<String, Tuning>,
    pub(crate) audit_policy: Option<&'a Value>,
    pub(crate) is_profiled: bool,
    /// Whether the API server reaches Services through kubegale.
    pub(crate) has_routes: bool,
    /// Whether nodes can have identities of their own. That costs the API server a graph of all pods.
    pub(crate) has_kubelets: bool,
    pub(crate) is_dual_stack: bool,
}

const POLICY_FILE: &str = "audit-policy.json";
const SCHEDULER_FILE: &str = "scheduler.json";
const EGRESS_FILE: &str = "egress.json";
/// The API server asks this socket for each connection to a Service.
pub(super) const EGRESS_SOCKET: &str = "egress.sock";

impl<'a> Changes<'a> {
    pub(crate) fn new(
        scenario: &'a Scenario,
        options: &Options,
        audit_policy: Option<&'a Value>,
    ) -> Self {
        Self {
            profile: options.profile_for(scenario),
            tunings: &scenario.cluster,
            audit_policy,
            is_profiled: !options.pprof.is_empty(),
            has_routes: scenario.has_routes(),
            has_kubelets: options.is_kept_up
                || scenario.nodes.values().any(NodeGroup::has_kubelet_traffic),
            is_dual_stack: scenario
                .nodes
                .values()
                .map(|it| &it.behaviour)
                .chain(scenario.workloads.values().map(|it| &it.behaviour))
                .any(|it| it.dual_stack == Some(true)),
        }
    }

    fn scheduler_config(&self) -> Option<&Value> {
        static LARGE: LazyLock<Value> = LazyLock::new(|| {
            yaml::parse(include_str!("../../manifests/cluster/large-scheduler.yaml"))
                .expect("a test boots with this file")
        });
        let own = self.tunings.get(SCHEDULER).and_then(|it| it.config.as_ref());
        own.or((self.profile == Profile::Large).then_some(&*LARGE))
    }

    /// A name that the scheduler answers to.
    pub(crate) fn scheduler_name(&self) -> &str {
        let name = self
            .scheduler_config()
            .and_then(|config| config["profiles"][0]["schedulerName"].as_str());
        name.unwrap_or("default-scheduler")
    }

    /// Writes the files that [`flags`](Self::flags) name, and returns whether there are any.
    /// `seen_as` is `dir` as the components see it.
    pub(super) fn write_files(
        &self,
        dir: &Path,
        seen_as: &str,
        scheduler_kubeconfig: &str,
    ) -> Result<bool> {
        let scheduler = self.scheduler_config().map(|given| {
            // Given a configuration, the scheduler ignores the flags for its client.
            let mut client = json!({"kubeconfig": scheduler_kubeconfig});
            if self.profile != Profile::Stock {
                (client["qps"], client["burst"]) = (json!(10_000), json!(10_000));
            }
            let mut config = json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"});
            for (from, to) in [(&given["clientConnection"], &mut client), (given, &mut config)] {
                from.as_object().into_iter().flatten().for_each(|(key, value)| to[key] = value.clone());
            }
            config["clientConnection"] = client;
            config
        });
        let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": format!("{seen_as}/{EGRESS_SOCKET}")}}});
        let egress = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        });
        let files = [
            (POLICY_FILE, self.audit_policy),
            (SCHEDULER_FILE, scheduler.as_ref()),
            (EGRESS_FILE, self.has_routes.then_some(&egress)),
        ];
        for (name, contents) in
            files.iter().filter_map(|(name, contents)| Some((name, (*contents)?)))
        {
            fs::write(dir.join(name), contents.to_string()).could_not(format!("write {name}"))?;
        }
        Ok(files.iter().any(|(_, contents)| contents.is_some()))
    }

    /// `base` with the changes. `files` and `audit_log` are paths as the component sees them.
    pub(super) fn flags(
        &self,
        component: &str,
        base: Vec<Flag>,
        files: &str,
        audit_log: &str,
    ) -> BTreeMap<String, String> {
        let mut flags: BTreeMap<String, String> =
            base.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        if component == API_SERVER && self.audit_policy.is_some() {
            flags.insert("audit-policy-file".into(), format!("{files}/{POLICY_FILE}"));
            flags.insert("audit-log-path".into(), audit_log.into());
            // In megabytes. A rotation would hide calls.
            flags.insert("audit-log-maxsize".into(), "1000000".into());
        }
        if component == API_SERVER && self.has_routes {
            flags.insert("egress-selector-config-file".into(), format!("{files}/{EGRESS_FILE}"));
        }
        if component == ETCD && self.is_profiled {
            flags.insert("enable-pprof".into(), "true".into());
        }
        if component == SCHEDULER && self.scheduler_config().is_some() {
            flags.insert("config".into(), format!("{files}/{SCHEDULER_FILE}"));
        }
        let Some(tuning) = self.tunings.get(component) else { return flags };
        flags.extend(tuning.flags.clone());

        let gates = tuning.feature_gates.iter().map(|(name, is_on)| format!("{name}={is_on}"));
        let gates =
            Vec::from_iter(flags.remove("feature-gates").into_iter().chain(gates)).join(",");
        flags.extend((!gates.is_empty()).then(|| ("feature-gates".into(), gates)));
        flags
    }
}

pub(super) fn spelled(flags: &BTreeMap<String, String>) -> Vec<String> {
    flags.iter().map(|(name, value)| format!("--{name}={value}")).collect()
}
