//! Folders that only we can enter, for keys and data.

use std::{
    env,
    fs::{self, File},
    io::Write,
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use crate::error::{Context, Result};

const PREFIX: &str = "kubegale-";
const IN_MEMORY: &str = "/dev/shm";
/// Locked for as long as the folder's owner lives.
const OWNER_FILE: &str = "kubegale-owner.lock";

/// Also says whether it is in memory.
pub(crate) fn create() -> Result<(tempfile::TempDir, bool)> {
    // etcd reserves hundreds of megabytes, more than a container's /dev/shm often has.
    let roomy = rustix::fs::statvfs(IN_MEMORY)
        .is_ok_and(|fs| fs.f_bavail.saturating_mul(fs.f_frsize) >= 2 << 30);
    match roomy.then(|| create_in(Path::new(IN_MEMORY))) {
        Some(Ok(dir)) => Ok((dir, true)),
        _ => Ok((create_on_disk()?, false)),
    }
}

pub(crate) fn create_on_disk() -> Result<tempfile::TempDir> {
    create_in(&env::temp_dir()).could_not("create a temporary folder")
}

fn create_in(parent: &Path) -> std::io::Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix(PREFIX)
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(parent)
}

/// Keeps [`remove_abandoned`] away from `dir` until the file is dropped.
pub(crate) fn claim(dir: &Path) -> Result<File> {
    // Locked before it has its name, so that it is never found free.
    let owner = tempfile::NamedTempFile::new_in(dir).and_then(|file| {
        file.as_file().lock()?;
        Ok(file.persist(dir.join(OWNER_FILE))?)
    });
    owner.could_not(format!("write to {}", dir.display()))
}

/// Whether a live process holds the lock of [`claim`] on `dir`.
pub(crate) fn is_claimed(dir: &Path) -> bool {
    let lock_result = File::open(dir.join(OWNER_FILE)).map(|owner| owner.try_lock_shared());
    matches!(lock_result, Ok(Err(fs::TryLockError::WouldBlock)))
}

/// Writes a new file that only its owner can read.
pub(crate) fn write_secret(path: &Path, contents: &str) -> Result<()> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(contents.as_bytes()))
        .could_not(format!("write {}", path.display()))
}

/// Removes the folders whose owners have ended, and returns their paths.
pub(crate) fn remove_abandoned() -> Result<Vec<String>> {
    let entries =
        [IN_MEMORY.into(), env::temp_dir()].into_iter().filter_map(|dir| fs::read_dir(dir).ok());
    let mut removed = Vec::new();
    for entry in entries.flatten().flatten() {
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry
                .metadata()
                .is_ok_and(|it| it.is_dir() && it.uid() == rustix::process::getuid().as_raw());
        let dir = entry.path();
        if is_ours && File::open(dir.join(OWNER_FILE)).is_ok_and(|owner| owner.try_lock().is_ok()) {
            fs::remove_dir_all(&dir).could_not(format!("remove {}", dir.display()))?;
            removed.push(dir.display().to_string());
        }
    }
    Ok(removed)
}
