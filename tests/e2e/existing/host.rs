//! A cluster of the chosen back end that stands for a user's existing one.

use std::{fs, path::PathBuf, process::Command};

use kubegale::{Cluster, Options, Run, scenario::NodeGroup};

use super::make_room_for_a_guest;
use crate::{options, with_nodes};

pub(crate) struct Host {
    pub(crate) cluster: Cluster,
    pub(crate) kubectl_path: PathBuf,
    directory: tempfile::TempDir,
}

impl Host {
    /// Boots the cluster, and creates the objects of the YAML text `manifests` as its owner.
    pub(crate) async fn start(manifests: &str) -> Self {
        let cluster = Cluster::start(NodeGroup::new(0), &options()).await.unwrap();
        make_room_for_a_guest(&cluster).await;
        let kubectl_path = cluster.kubectl().await.unwrap();
        let host = Self { cluster, kubectl_path, directory: tempfile::tempdir().unwrap() };
        // The host's own volume binder would serve every claim.
        host.run_kubectl("delete clusterrolebinding kubegale:volumes");
        host.create_objects(manifests);
        host
    }

    pub(crate) fn create_objects(&self, manifests: &str) {
        fs::write(self.directory.path().join("manifests.yaml"), manifests).unwrap();
        self.run_kubectl("create -f manifests.yaml");
    }

    /// Returns the standard output. `arguments` is split at spaces.
    #[track_caller]
    pub(crate) fn run_kubectl(&self, arguments: &str) -> String {
        let output = Command::new(&self.kubectl_path)
            .current_dir(self.directory.path())
            .env("KUBECONFIG", self.cluster.kubeconfig())
            .env("HOME", self.directory.path())
            .args(arguments.split(' '))
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "kubectl {arguments}: {stderr}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn build_guest_options(&self) -> Options {
        options().existing(self.cluster.kubeconfig()).side_by_side()
    }

    /// Runs a scenario with three nodes and the keys of `scenario_text`.
    pub(crate) async fn run_guest(&self, scenario_text: &str) -> Run {
        kubegale::run(&with_nodes(scenario_text), &self.build_guest_options()).await.unwrap()
    }

    /// The names of the cluster-scoped objects that a run could leave.
    pub(crate) fn list_cluster_objects(&self) -> String {
        let kinds = "namespaces,nodes,clusterroles,clusterrolebindings,storageclasses,pv";
        self.run_kubectl(&format!("get {kinds} -o name"))
    }
}
