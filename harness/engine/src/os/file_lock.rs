//! Taking turns with other processes.

use std::{
    fs::{File, TryLockError},
    path::Path,
    time::Duration,
};

use crate::error::{Context, Result};

/// Locks `path` against other processes and threads, until the file is dropped.
pub(crate) async fn lock(path: &Path, waiting: impl FnOnce()) -> Result<File> {
    take(path, File::try_lock, waiting).await
}

/// Like [`lock`], but any number of such locks can be held at once.
pub(crate) async fn share(path: &Path, waiting: impl FnOnce()) -> Result<File> {
    take(path, File::try_lock_shared, waiting).await
}

async fn take(
    path: &Path,
    try_lock: fn(&File) -> Result<(), TryLockError>,
    waiting: impl FnOnce(),
) -> Result<File> {
    let action = || format!("lock {}", path.display());
    let file = File::options().create(true).append(true).open(path).could_not(action())?;
    let mut waiting = Some(waiting);
    // Polled, since a blocking wait could not be interrupted.
    loop {
        match try_lock(&file) {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => waiting.take().into_iter().for_each(|tell| tell()),
            Err(TryLockError::Error(error)) => return Err(error).could_not(action()),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
