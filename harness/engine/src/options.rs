use std::{collections::BTreeSet, env, fmt, path::PathBuf, sync::Arc, time::Duration};

use kubegale_model::{
    base::{Backend, Fault, Profile, Redactor},
    scenario::Scenario,
};

use crate::error::Error;

/// What a run or a cluster is busy with.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// A new stage began, such as booting or a step.
    Stage(String),
    /// Something could not be done, and the work goes on.
    Warning(String),
    /// More of a package has arrived.
    #[non_exhaustive]
    Download {
        /// The package's file name.
        file: String,
        /// The bytes so far.
        bytes: u64,
        /// The bytes in all, if the server says.
        total: Option<u64>,
    },
    /// The pods of all workloads, a few times a second.
    #[non_exhaustive]
    Pods {
        /// The sum of the Deployments' replicas.
        wanted: u32,
        /// Those that are Ready.
        ready: u32,
        /// Those that are being deleted.
        terminating: u32,
        /// The 99th percentile so far from first sight to Ready, once 100 pods have started.
        start_p99: Option<Duration>,
    },
}

#[derive(Clone)]
struct Listener(Arc<dyn Fn(Progress) + Send + Sync>);

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listener")
    }
}

/// How to run a scenario, as opposed to what to run.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub(crate) backend: Backend,
    pub(crate) profile: Option<Profile>,
    pub(crate) kubernetes: Option<String>,
    pub(crate) etcd: Option<String>,
    pub(crate) bin_dir: Option<PathBuf>,
    pub(crate) kind_image: Option<String>,
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
    /// The image and the number of shards.
    pub(crate) daemon: Option<(String, u16)>,
    /// The measures whose checks may be dropped on an existing cluster.
    pub(crate) dropped: Vec<String>,
    pub(crate) faults: Vec<Fault>,
    pub(crate) fault_one_in: Option<u32>,
    pub(crate) seed: Option<u64>,
    pub(crate) out: Option<PathBuf>,
    pub(crate) keep: bool,
    pub(crate) side_by_side: bool,
    /// Whether the cluster stays up for its user, with no end and no verdict.
    pub(crate) is_kept_up: bool,
    pub(crate) load_balancers: bool,
    pub(crate) pprof: Vec<String>,
    pub(crate) proxied: Vec<String>,
    /// Whether the history gets the facts of every object, and the writes that proxies see.
    pub(crate) takes_census: bool,
    listener: Option<Listener>,
    /// Each run has its own.
    pub(crate) redactor: Redactor,
}

impl Options {
    /// The local back end, the `fast` profile and the newest pinned release.
    pub fn new() -> Self {
        Self::default()
    }

    /// Like [`new`](Self::new), but honours `KUBEGALE_BACKEND` and `KUBEGALE_KIND_IMAGE`.
    pub fn from_env() -> Result<Self, Error> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let backend = variable("KUBEGALE_BACKEND").map(|name| name.parse()).transpose();
        let backend =
            backend.map_err(|error| Error::bad_input(format!("KUBEGALE_BACKEND: {error}")))?;
        Ok(Self {
            backend: backend.unwrap_or_default(),
            kind_image: variable("KUBEGALE_KIND_IMAGE"),
            ..Self::new()
        })
    }

    /// Sets where the control plane runs.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Sets the control plane's rate limits and timers, whatever the scenario's own `profile`.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile: Some(profile), ..self }
    }

    /// Picks a release, as `1.34` or `1.34.3`. One that is not pinned comes from the official downloads.
    pub fn kubernetes(self, version: impl Into<String>) -> Self {
        Self { kubernetes: Some(version.into()), ..self }
    }

    /// Picks a release of etcd for the local back end, as `3.6` or `3.6.4`. It comes from etcd's own downloads.
    pub fn etcd(self, version: impl Into<String>) -> Self {
        Self { etcd: Some(version.into()), ..self }
    }

    /// Uses the programs in this folder. Those that it lacks come from the pinned release.
    pub fn bin_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { bin_dir: Some(dir.into()), ..self }
    }

    /// Sets the node image of the kind back end, in place of the release's stock one.
    pub fn kind_image(self, image: impl Into<String>) -> Self {
        Self { kind_image: Some(image.into()), ..self }
    }

    /// Runs on the cluster of this kubeconfig, as a guest: only what the run makes is touched.
    pub fn existing(self, kubeconfig: impl Into<PathBuf>) -> Self {
        Self { backend: Backend::Existing, kubeconfig: Some(kubeconfig.into()), ..self }
    }

    /// Picks a context of that kubeconfig, in place of its current one.
    pub fn context(self, name: impl Into<String>) -> Self {
        Self { context: Some(name.into()), ..self }
    }

    /// Has the fake node daemon run inside an existing cluster, as `shards` pods of `image`.
    pub fn daemon_pods(self, image: impl Into<String>, shards: std::num::NonZeroU16) -> Self {
        Self { daemon: Some((image.into(), shards.get())), ..self }
    }

    /// Drops those checks of a measure, such as `errorLogs`, that cannot be made on an existing
    /// cluster. The report names each.
    pub fn drop_check(mut self, measure: impl Into<String>) -> Self {
        self.dropped.push(measure.into());
        self
    }

    /// Switches a fault on.
    pub fn fault(mut self, fault: Fault) -> Self {
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
        self
    }

    /// Has the faults that hit only some pods hit one in `pods`.
    pub fn fault_one_in(self, pods: std::num::NonZeroU32) -> Self {
        Self { fault_one_in: Some(pods.get()), ..self }
    }

    /// Sets the seed of every random choice. By default each run draws its own and reports it.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Sets the folder in which each run gets one of its own; `kubegale-runs` by default.
    pub fn out(self, dir: impl Into<PathBuf>) -> Self {
        Self { out: Some(dir.into()), ..self }
    }

    /// Keeps the cluster up for as long as the [`Run`](crate::Run) lives.
    pub fn keep(self, keep: bool) -> Self {
        Self { keep, ..self }
    }

    /// Lets the run share the machine with other runs that say so too. Each slows the others, so
    /// this is for tests that judge no timing.
    pub fn side_by_side(self) -> Self {
        Self { side_by_side: true, ..self }
    }

    /// Gives each Service of the type LoadBalancer an address that leads nowhere, as Helm's `--wait`
    /// needs. Leave it off to test a controller that does this.
    pub fn load_balancers(self) -> Self {
        Self { load_balancers: true, ..self }
    }

    /// Saves CPU and heap profiles of the control plane during a phase, in the run's folder.
    pub fn pprof(mut self, phase: impl Into<String>) -> Self {
        self.pprof.push(phase.into());
        self
    }

    /// Puts a proxy between the API server and a process, the controller manager or the scheduler,
    /// even if no step disturbs it. It needs the local back end.
    pub fn proxy(mut self, target: impl Into<String>) -> Self {
        self.proxied.push(target.into());
        self
    }

    /// The clients that get a proxy.
    pub(crate) fn proxied_in<'a>(&'a self, scenario: &'a Scenario) -> BTreeSet<&'a str> {
        let resting = scenario.end_state.iter().flat_map(|it| &it.at_rest);
        scenario
            .disturbances()
            .map(|it| &it.target)
            .chain(resting)
            .chain(&self.proxied)
            .map(String::as_str)
            .collect()
    }

    /// For one of many runs, whose own stages would drown those of the search.
    pub(crate) fn quiet(&self) -> Self {
        let outer = self.clone();
        self.clone().on_progress(move |it| {
            if matches!(it, Progress::Download { .. } | Progress::Warning(_)) {
                outer.tell(it);
            }
        })
    }

    /// Calls `listener` as the work goes on. It must not block.
    pub fn on_progress(self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Listener(Arc::new(listener))), ..self }
    }

    /// With the scenario's secrets, and with its release unless one was chosen.
    pub(crate) fn for_scenario(&self, scenario: &Scenario) -> Self {
        let to_text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (to_text(name), to_text(value)));
        Self {
            kubernetes: self.kubernetes.clone().or(scenario.kubernetes.clone()),
            redactor: scenario.create_redactor(&Vec::from_iter(variables)),
            ..self.clone()
        }
    }

    pub(crate) fn seed_or_random(&self) -> u64 {
        self.seed.unwrap_or_else(|| fastrand::u32(..).into())
    }

    pub(crate) fn tell(&self, mut progress: Progress) {
        if let Progress::Stage(text) | Progress::Warning(text) = &mut progress {
            *text = self.redactor.redact_without_blocking(text).into_owned();
        }
        if let Some(Listener(listener)) = &self.listener {
            listener(progress);
        }
    }

    pub(crate) fn stage(&self, stage: impl Into<String>) {
        self.tell(Progress::Stage(stage.into()));
    }
}
