//! Records which kind clusters are this user's, so that `clean` can remove those of killed runs.
//!
//! A cluster outlives a reboot, and a temporary folder may not, so the record is in the cache. A name
//! alone would not do: others can share the container engine.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::toolchain::cache_dir;
use crate::{
    error::{Context, Result},
    os::process,
};

/// A file with the cluster's name, which names its container engine. It is locked until this is dropped.
pub(super) struct Claim {
    pub(super) path: PathBuf,
    _lock: File,
}

fn folder() -> Result<PathBuf> {
    Ok(cache_dir()?.join("kind-clusters"))
}

impl Claim {
    pub(super) fn new(cluster: &str, engine: &str) -> Result<Self> {
        let folder = folder()?;
        let action = format!("write to {} (KUBEGALE_CACHE_DIR moves it)", folder.display());
        Self::within(&folder, cluster, engine).could_not(action)
    }

    fn within(folder: &Path, cluster: &str, engine: &str) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        // It is locked before it has its name, so that it is never found free.
        let (mut file, path) = (tempfile::NamedTempFile::new_in(folder)?, folder.join(cluster));
        file.as_file().lock()?;
        file.write_all(engine.as_bytes())?;
        Ok(Self { _lock: file.persist(&path)?, path })
    }
}

pub(super) fn format_cluster_name(run: &str) -> String {
    format!("kubegale-{run}")
}

/// Whether `run` is active on this machine, with a kind cluster of its own.
pub(super) fn is_run_active(run: &str) -> bool {
    folder().is_ok_and(|directory| is_locked(&directory.join(format_cluster_name(run))))
}

fn is_locked(claim: &Path) -> bool {
    File::open(claim).is_ok_and(|file| file.try_lock().is_err())
}

/// The name and the engine of each cluster whose run has ended.
fn abandoned(folder: &Path) -> Vec<(String, String)> {
    let claims = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok().filter(|it| it.starts_with("kubegale-"))?;
        let file = File::open(entry.path()).ok().filter(|it| it.try_lock().is_ok())?;
        Some((name, io::read_to_string(file).ok()?))
    });
    claims.collect()
}

/// Returns a line for each cluster that it removed.
pub(super) async fn remove_abandoned() -> Result<Vec<String>> {
    let (folder, mut removed) = (folder()?, Vec::new());
    for (name, engine) in abandoned(&folder) {
        let run = |arguments: &[&str]| {
            let mut command = Command::new(&engine);
            command.args(arguments).stdin(Stdio::null());
            process::output(command)
        };
        let label = format!("label=io.x-k8s.kind.cluster={name}");
        let nodes = run(&["ps", "--all", "--quiet", "--filter", &label]).await;
        let nodes = nodes.could_not(format!("look for the kind cluster {name}"))?;
        for node in String::from_utf8_lossy(&nodes).split_whitespace() {
            run(&["rm", "--force", "--volumes", node]).await?;
            removed.push(format!("the kind cluster {name}"));
        }
        let claim = folder.join(&name);
        match fs::remove_file(&claim) {
            // The run's own teardown has finished meanwhile.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            result => result.could_not(format!("remove {}", claim.display()))?,
        }
    }
    Ok(removed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_is_abandoned_only_once_its_run_has_ended() {
        let folder = tempfile::tempdir().unwrap();
        let _living = Claim::within(folder.path(), "kubegale-1", "docker").unwrap();
        fs::write(folder.path().join("kubegale-2"), "podman").unwrap();
        assert_eq!(abandoned(folder.path()), [("kubegale-2".into(), "podman".into())]);
        let claims = ["kubegale-1", "kubegale-2", "kubegale-3"];
        assert_eq!(claims.map(|name| is_locked(&folder.path().join(name))), [true, false, false]);
    }
}
