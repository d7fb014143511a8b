//! A running cluster, as a user's test has it.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use kubegale_model::scenario::{Apply, NodeGroup, Scenario};

use crate::{
    backend::{Changes, Request},
    client::manifest::{Bundle, Setting},
    error::{Error, Result},
    exec::Environment,
    options::Options,
    sim::{Metrics, Needs},
};

/// A running cluster. Dropping it ends every process and removes its files.
pub struct Cluster(pub(super) Environment);

impl Cluster {
    /// Boots a cluster with the metrics API and `nodes`, named `node-0`, `node-1` and so on.
    /// Nodes that are made for kwok are adopted, with the same behaviour, and volume claims are
    /// bound. It returns once pods can be scheduled.
    ///
    /// Any number can run side by side. For one that is measured and judged, see
    /// [`run_with`](crate::run_with).
    pub async fn start(nodes: NodeGroup, options: &Options) -> Result<Self> {
        if !options.capabilities().is_ours {
            return Err(Error::bad_input(
                "an existing cluster is used through `run` or `run_with`, which tidy up",
            ));
        }
        let (behaviour, scenario) =
            (nodes.behaviour.clone(), &Scenario::new("cluster").nodes("node", nodes));
        let needs = Needs {
            scenario,
            behaviour,
            seed: options.seed_or_random(),
            metrics: Metrics::OnDemand,
            volumes: true,
            kubelet_server: true,
            recorder: None,
        };
        let changes = Changes { has_kubelets: true, ..Changes::new(scenario, options, None) };
        let mut environment = Environment::boot(
            &*options.driver().await?,
            Request { scenario, changes, logs: None, options },
        )
        .await?;
        environment.start_simulators(&needs, changes).await?;
        Ok(Self(environment))
    }

    /// A client with an administrator's rights. It ties you to our version of `kube`, which
    /// [`kubeconfig`](Self::kubeconfig) does not.
    pub fn client(&self) -> Result<kube::Client> {
        self.0.control_plane.admin.kube_client()
    }

    /// Writes the objects of `apply`, such as CRDs, and returns once their kinds are served. Its
    /// pace, state and deadlines are for a scenario's step, and do not apply here.
    pub async fn apply(&self, apply: Apply) -> Result<()> {
        let mut bundle = Bundle::read(&apply, Setting::outside_a_phase(&Scenario::new("cluster")))?;
        bundle.leave_out_webhooks(&Scenario::new("cluster"), |_| None);
        self.0.connection().write(&bundle).await
    }

    /// An administrator's kubeconfig, which lasts as long as the cluster.
    pub fn kubeconfig(&self) -> &Path {
        &self.0.control_plane.kubeconfig
    }

    /// The private directory with each component's log, which is not redacted. It lasts as long as the cluster.
    pub fn logs(&self) -> &Path {
        &self.0.control_plane.logs
    }

    /// The `kubectl` of the cluster's release, downloaded if need be.
    pub async fn kubectl(&self) -> Result<PathBuf> {
        self.0.control_plane.kubectl(&self.0.options).await
    }

    /// Waits until a component or a fake dies, and says how.
    pub async fn failed(&self) -> Error {
        self.0.control_plane.health.failed().await.redact(&self.0.options.redactor)
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("kubeconfig", &self.kubeconfig()).finish_non_exhaustive()
    }
}
