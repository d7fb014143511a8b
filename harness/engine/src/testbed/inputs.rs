//! Looks at the files, programs and release that a scenario names, before anything boots.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    path::PathBuf,
};

use kubegale_model::{
    base::{Redactor, Version, unknown_name},
    plan::{Action, Op, Plan, for_each_op},
    scenario::{Apply, Nodes, Scenario, Series, learn_secrets_in},
};

use crate::{
    backend, builtin,
    client::{
        manifest::{Bundle, Manifest, Setting},
        names::TRAFFIC,
        selector,
    },
    error::{Error, Result},
    exec,
};

/// Stamping out every copy would take as long as a short run, so of more than this many, only
/// the last is tried too.
const COPIES_TRIED: usize = 1000;

/// The kinds that make pods, which are counted in every round.
const WORKLOAD_KINDS: [&str; 6] =
    ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "Pod"];

/// What a run must know of those files.
#[derive(Default)]
pub(super) struct Inputs {
    /// The metrics that the scenario names, if it has any use for the metrics APIs.
    pub(super) metrics: Option<Vec<Series>>,
    /// The parameters and values that flow into Secrets.
    pub(super) secret_inputs: BTreeSet<String>,
    /// The most pods that one `apply` makes.
    pub(super) most_pods: u64,
    /// Whether a step asks for a kubelet's traffic on a Node.
    pub(super) has_kubelets: bool,
    /// Whether a step applies manifests, which can hold claims.
    pub(super) has_manifests: bool,
    /// Whether a step can make, change or remove Nodes.
    pub(super) changes_nodes: bool,
    /// Whether there is a `run` step so far. It may have made the files of a later step.
    pub(super) has_commands: bool,
    /// Those of the manifests, if a process replaces any.
    workloads: BTreeSet<String>,
    /// The `files` of the steps that were read whole, with whether each has `values` and is an `apply`.
    checked_files: HashSet<(Vec<PathBuf>, bool, bool)>,
    /// Learns the Secrets of the manifests.
    redactor: Redactor,
}

impl Inputs {
    /// The error has a line for each problem. `is_open` says that a test may add phases.
    pub(super) fn check(
        scenario: &Scenario,
        seed: u64,
        is_open: bool,
        redactor: &Redactor,
    ) -> Result<Self> {
        scenario.validate_so_far(&|apply, round| {
            workloads_of(apply, round, scenario).unwrap_or_default()
        })?;
        let (mut inputs, mut problems, mut seen) =
            (Self { redactor: redactor.clone(), ..Self::default() }, Vec::new(), HashSet::new());
        let mut note = |result: Result<()>| {
            problems
                .extend(result.err().map(|it| it.to_string()).filter(|it| seen.insert(it.clone())));
        };
        if let Some(release) = &scenario.kubernetes {
            note(
                builtin::release(release)
                    .map(drop)
                    .map_err(|it| Error::bad_input(format!("kubernetes: {it}"))),
            );
        }
        if let Some(release) = scenario.kubernetes.as_deref().and_then(Version::parse) {
            note(backend::check_release(scenario, &release));
        }
        for_each_op(scenario, |op| note(inputs.add(op, scenario, seed)));
        for (name, process) in scenario.processes.iter().filter(|(_, it)| !it.is_stand_in()) {
            let found = exec::find_program(&process.command[0], None, scenario);
            note(found.map(drop).map_err(|it| Error::bad_input(format!("process {name}: {it}"))));
            // A command, a test or another process could make a workload that no manifest has.
            let knows_all = !is_open && !inputs.has_commands && scenario.processes.len() == 1;
            if let Some(workload) = process.workload().filter(|it| {
                knows_all && !inputs.workloads.contains(it) && !scenario.workloads.contains_key(it)
            }) {
                let problem = unknown_name(
                    "workload",
                    &workload,
                    inputs.workloads.iter().map(String::as_str),
                );
                note(Err(Error::bad_input(format!("process {name}: `replaces` has an {problem}"))));
            }
        }
        if problems.is_empty() { Ok(inputs) } else { Err(Error::bad_input(problems.join("\n"))) }
    }

    fn add(&mut self, op: &Op, scenario: &Scenario, seed: u64) -> Result<()> {
        let placed =
            |key: &str, problem: &dyn fmt::Display| match scenario.origin_of(&op.place.keys) {
                Some(origin) => Error::bad_input(format!("{}: {problem}", origin.below([key]))),
                None => Error::bad_input(format!("{}: {problem}", op.label)),
            };
        match &op.action {
            Action::Apply(apply) => {
                (self.has_manifests, self.changes_nodes) = (true, true);
                let Some(bundle) = self.read(apply, op, scenario, seed)? else { return Ok(()) };
                if bundle.manifests.iter().any(|it| it.kind() == "HorizontalPodAutoscaler") {
                    self.metrics.get_or_insert_default();
                }
                self.has_kubelets |=
                    bundle.manifests.iter().any(|it| names_its_traffic(&it.object));
                let pods = bundle.manifests.iter().map(pods_of).fold(0, u64::saturating_add);
                self.most_pods = self.most_pods.max(pods.saturating_mul(apply.copy_count().into()));
                if scenario.has_routes() {
                    let kinds = ["Deployment", "StatefulSet", "DaemonSet", "Job", "Pod"];
                    self.workloads.extend(workloads_in(bundle, &kinds)?);
                }
            }
            Action::Delete(delete) if let Some(apply) = delete.manifests() => {
                if self.read(&apply, op, scenario, seed)?.is_some()
                    && has_random_names(&apply, op, scenario)?
                {
                    let cause = "`random` draws other names here than in the `apply`: name the objects by `copy`, or delete by `selector`";
                    return Err(placed("values", &cause));
                }
            }
            Action::Load(load) => {
                let trace = exec::read_trace(load, scenario.folder())?;
                self.metrics.get_or_insert_default().extend(exec::series(load, trace.as_ref()));
            }
            Action::Patch(patch) => self.has_kubelets |= names_its_traffic(&patch.with),
            Action::Hpa(_) => _ = self.metrics.get_or_insert_default(),
            Action::Disrupt(Nodes { selector, .. }, _) => {
                self.changes_nodes = true;
                if let Some(text) = selector {
                    selector::parse(text).map_err(|it| placed("selector", &it))?;
                }
            }
            Action::ChurnObjects(_) => self.changes_nodes = true,
            Action::Run(step) => {
                let (program, path) = (&step.command[0], step.env.get("PATH").map(AsRef::as_ref));
                let may_be_built =
                    std::mem::replace(&mut self.has_commands, true) && program.contains('/');
                if program != "kubectl" && !may_be_built {
                    exec::find_program(program, path, scenario)
                        .map_err(|it| placed("command", &it))?;
                }
            }
            Action::Observe
            | Action::Skip
            | Action::Sleep(_)
            | Action::Scale(_)
            | Action::ChurnPods(_)
            | Action::Rollout(_)
            | Action::Delete(_)
            | Action::Watch(_)
            | Action::Resize(_)
            | Action::Trouble(_)
            | Action::Disturb(_)
            | Action::Signal(..) => {}
        }
        Ok(())
    }

    /// `None` if an earlier command has yet to write one of its files.
    fn read(
        &mut self,
        apply: &Apply,
        op: &Op,
        scenario: &Scenario,
        seed: u64,
    ) -> Result<Option<Bundle>> {
        if self.has_commands && apply.files.iter().any(|it| !scenario.folder().join(it).exists()) {
            return Ok(None);
        }
        let setting = Setting::of(&op.place, scenario, seed);
        let key =
            (apply.files.clone(), apply.values.is_some(), matches!(op.action, Action::Apply(_)));
        let mut bundle = match self.checked_files.insert(key) {
            true => Bundle::read(apply, setting)?,
            false => Bundle::read_varying(apply, setting, &WORKLOAD_KINDS)?,
        };
        self.secret_inputs.append(&mut bundle.secret_inputs);
        bundle
            .manifests
            .iter()
            .for_each(|manifest| learn_secrets_in(&self.redactor, &manifest.object));
        for wave in bundle.waves().iter().filter(|it| it.has_templates()) {
            let mut tried = (0..wave.units().min(COPIES_TRIED)).chain(wave.units().checked_sub(1));
            tried.try_for_each(|index| wave.unit(index).map(drop))?;
        }
        Ok(Some(bundle))
    }
}

fn names_its_traffic(object: &serde_json::Value) -> bool {
    !object["metadata"]["annotations"][TRAFFIC].is_null()
}

/// Whether the seed changes which objects the manifests name.
fn has_random_names(apply: &Apply, op: &Op, scenario: &Scenario) -> Result<bool> {
    const SEEDS_TRIED: u64 = 20;
    let mut choices = HashSet::new();
    for seed in (0..SEEDS_TRIED).filter(|_| apply.values.is_some()) {
        let (bundle, mut names) =
            (Bundle::read_varying(apply, Setting::of(&op.place, scenario, seed), &[])?, Vec::new());
        for wave in bundle.waves() {
            for index in 0..wave.units().min(COPIES_TRIED) {
                names.extend(wave.headers(index)?.iter().map(Manifest::workload));
            }
        }
        choices.insert(names);
    }
    Ok(choices.len() > 1)
}

/// As many pods as it will certainly make.
fn pods_of(manifest: &Manifest) -> u64 {
    match manifest.kind() {
        "Pod" => 1,
        "Deployment" | "ReplicaSet" | "StatefulSet" => {
            manifest.object["spec"]["replicas"].as_u64().unwrap_or(1)
        }
        _ => 0,
    }
}

/// The workloads whose replicas the manifests of a step set.
fn workloads_of(apply: &Apply, round: Option<u32>, scenario: &Scenario) -> Result<Vec<String>> {
    let setting = Setting { round, ..Setting::outside_a_phase(scenario) };
    let kinds = ["Deployment", "ReplicaSet", "StatefulSet"];
    workloads_in(Bundle::read_varying(apply, setting, &kinds)?, &kinds)
}

fn workloads_in(mut bundle: Bundle, kinds: &[&str]) -> Result<Vec<String>> {
    bundle.manifests.retain(|it| kinds.contains(&it.kind()));
    let mut workloads = Vec::new();
    for wave in bundle.waves() {
        for index in 0..wave.units() {
            workloads.extend(wave.headers(index)?.iter().map(Manifest::workload));
        }
    }
    Ok(workloads)
}

/// The parameters and values that flow into the Secrets of a phase that a test has just added.
pub(super) fn secret_inputs(scenario: &Scenario) -> Vec<String> {
    let mut names = Vec::new();
    if let Some(phase) = scenario.phases.last() {
        Plan::of_phase(phase, scenario.phases.len() - 1, scenario).for_each_op(
            scenario,
            &mut |op| {
                if let Action::Apply(apply) = &op.action
                    && let Ok(bundle) = Bundle::read(apply, Setting::of(&op.place, scenario, 0))
                {
                    names.extend(bundle.secret_inputs);
                }
            },
        );
    }
    names
}

/// A file that an earlier command has yet to write adds nothing.
pub(super) fn snapshot_changes(scenario: &Scenario) -> Vec<String> {
    let mut lines = Vec::new();
    for_each_op(scenario, |op| {
        if let Action::Apply(apply) = &op.action
            && apply.snapshot
            && let Ok(bundle) = Bundle::read(apply, Setting::of(&op.place, scenario, 0))
        {
            lines.extend(bundle.changes.lines(usize::MAX));
        }
    });
    lines
}
