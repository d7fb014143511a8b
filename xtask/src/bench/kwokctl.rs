//! kwokctl's cluster, on the programs that kubegale uses.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{
    meter,
    rig::{Rig, Trial, wait_for},
};

const CONTROL_PLANE: [&str; 4] =
    ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
/// By default, all of it listens on every address.
const ON_LOOPBACK: &str = "apiVersion: config.kwok.x-k8s.io/v1alpha1
kind: KwokctlConfiguration
options: {bindAddress: 127.0.0.1}
";

pub(super) struct Programs {
    /// In the order of [`CONTROL_PLANE`].
    control_plane: Vec<PathBuf>,
    pub(super) kubectl: PathBuf,
}

impl Programs {
    /// Boots a cluster to see what it runs, which also warms the caches.
    pub(super) fn find(rig: &Rig<'_>) -> Result<Self> {
        let trial = rig.trial("warming up")?;
        let mut cluster = rig.cluster(&trial, &[])?;
        let mut kubectl = None;
        wait_for("the cluster", || {
            kubectl = trial
                .output()?
                .lines()
                .find_map(|line| line.trim().strip_prefix("kubectl: ").map(PathBuf::from));
            Ok(cluster.is_up()? && kubectl.is_some())
        })?;
        let running = meter::programs_below(cluster.process.id());
        let find = |name| {
            running
                .iter()
                .find(|it| it.ends_with(name))
                .cloned()
                .with_context(|| format!("find {name}"))
        };
        Ok(Self {
            control_plane: CONTROL_PLANE.into_iter().map(find).collect::<Result<_>>()?,
            kubectl: kubectl.filter(|it| it.is_file()).context("kubegale found no kubectl")?,
        })
    }
}

/// Its cluster is deleted when this is dropped.
pub(super) struct Kwokctl<'a> {
    kwok: &'a Path,
    programs: &'a Programs,
    trial: &'a Trial,
    versions: [(&'static str, String); 2],
}

fn version(program: &Path) -> Result<String> {
    let text = String::from_utf8(Command::new(program).arg("--version").output()?.stdout)?;
    let mut words = text.split_whitespace().map(|word| word.trim_start_matches('v'));
    let version = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    Ok(version.with_context(|| format!("{} gave no version", program.display()))?.to_owned())
}

impl<'a> Kwokctl<'a> {
    pub(super) fn new(kwok: &'a Path, programs: &'a Programs, trial: &'a Trial) -> Result<Self> {
        trial.write("loopback.yaml", ON_LOOPBACK)?;
        let [etcd, kubernetes] = [0, 1].map(|index| version(&programs.control_plane[index]));
        Ok(Self {
            kwok,
            programs,
            trial,
            versions: [("KWOK_ETCD_VERSION", etcd?), ("KWOK_KUBE_VERSION", kubernetes?)],
        })
    }

    /// Given every program, it downloads none.
    pub(super) fn command(&self, args: &[&str]) -> Result<Command> {
        let mut command = self.trial.command(&self.kwok.with_file_name("kwokctl"))?;
        let others = env::var_os("PATH").unwrap_or_default();
        let folders = self
            .programs
            .kubectl
            .parent()
            .map(Path::to_owned)
            .into_iter()
            .chain(env::split_paths(&others));
        command
            .env("PATH", env::join_paths(folders)?)
            .env("KWOK_WORKDIR", self.trial.0.join("kwok"));
        command.envs(self.versions.clone()).args(args);
        Ok(command)
    }

    pub(super) fn create(&self) -> Result<Command> {
        let mut command =
            self.command(&["create", "cluster", "--runtime=binary", "--config=loopback.yaml"])?;
        // With the gate on, the API server refuses kwok's watches beside the pinned etcd.
        command.arg("--kube-feature-gates=WatchList=false");
        command
            .args(["--disable-qps-limits", "--wait=2m", "--kubeconfig"])
            .arg(self.trial.0.join("kubeconfig"));
        for (name, path) in CONTROL_PLANE.iter().zip(&self.programs.control_plane) {
            command.arg(format!("--{name}-binary")).arg(path);
        }
        command.arg("--kwok-controller-binary").arg(self.kwok);
        Ok(command)
    }

    /// The stages that it gave its cluster, which are kwok's fast ones.
    pub(super) fn stages(&self) -> Result<Vec<String>> {
        let config = fs::read_to_string(self.trial.0.join("kwok/clusters/kwok/kwok.yaml"))?;
        let stages = Vec::from_iter(
            config.split("\n---\n").filter(|it| it.lines().any(|line| line == "kind: Stage")),
        );
        ensure!(!stages.is_empty(), "kwokctl's configuration has no stages");
        Ok(stages.into_iter().map(str::to_owned).collect())
    }
}

impl Drop for Kwokctl<'_> {
    fn drop(&mut self) {
        let delete = self.command(&["delete", "cluster", "--kubeconfig=kubeconfig"]);
        if let Err(error) = delete.and_then(|mut delete| self.trial.measure(&mut delete)) {
            eprintln!("kwokctl's cluster may still run: {error:#}");
        }
    }
}
