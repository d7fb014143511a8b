//! The kubeconfig that `kubegale cluster` writes, which is there only while the cluster is.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::outcome::Failure;

/// Tells a kubeconfig that a killed `kubegale cluster` left from one that must not be lost.
const MARK: &str = "# Written by `kubegale cluster`. It works only while that runs.\n";

/// It is made before the boot, so that a folder which we cannot write to is found at once.
pub(crate) struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

/// Dropping it removes the file.
pub(crate) struct Published {
    pub(crate) path: PathBuf,
    contents: String,
    /// Tells a second `kubegale cluster` that this one lives.
    _lock: File,
}

impl Staged {
    pub(crate) fn new(path: &Path) -> Result<Self, Failure> {
        let refuse = |why: String| {
            Failure::bad_input(format!("--write-kubeconfig {}: {why}", path.display()))
        };
        clear(path).map_err(|error| refuse(error.to_string()))?;
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let file = tempfile::Builder::new().prefix(".kubegale-").tempfile_in(folder);
        let file =
            file.map_err(|error| refuse(format!("cannot write to its folder: {}", error.kind())))?;
        Ok(Self { file, path: path.to_owned() })
    }

    pub(crate) fn publish(self, kubeconfig: &Path) -> Result<Published, String> {
        let Self { mut file, path } = self;
        let write = || -> io::Result<(String, File)> {
            let contents = format!("{MARK}{}", fs::read_to_string(kubeconfig)?);
            file.write_all(contents.as_bytes())?;
            file.as_file().lock_shared()?;
            Ok((contents, file.persist_noclobber(&path)?))
        };
        let (contents, lock) =
            write().map_err(|error| format!("could not write {}: {error}", path.display()))?;
        Ok(Published { path, contents, _lock: lock })
    }
}

impl Drop for Published {
    fn drop(&mut self) {
        // `kubectl config` may have added something worth keeping.
        if fs::read_to_string(&self.path).is_ok_and(|now| now == self.contents) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Makes way for a new kubeconfig, so that its appearance means that the cluster is ready.
fn clear(file: &Path) -> io::Result<()> {
    let is_plain_file = || file.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    let is_spent = || {
        fs::read(file)
            .is_ok_and(|contents| contents.is_empty() || contents.starts_with(MARK.as_bytes()))
    };
    match file.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(_) if is_plain_file() && is_spent() => match File::open(file)?.try_lock() {
            Err(TryLockError::WouldBlock) => Err(io::Error::other(
                "it belongs to a cluster that is still running; choose another path",
            )),
            _ => fs::remove_file(file),
        },
        Ok(_) => {
            Err(io::Error::other("it exists, and kubegale did not write it; choose another path"))
        }
    }
}
