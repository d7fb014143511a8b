//! Detects a full disk. A program says nothing when it loses a log line to one.

use std::path::Path;

use crate::error::{Error, Result};

const MIN_FREE_BYTES: u64 = 1 << 20;

/// `setting` is the flag or the variable that chooses the directory of `path`.
pub(crate) fn check_free_space(path: &Path, setting: &str) -> Result<()> {
    // Some file systems give no size.
    let Some(disk) = rustix::fs::statvfs(path).ok().filter(|disk| disk.f_blocks > 0) else {
        return Ok(());
    };
    let blocks = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
    match blocks.saturating_mul(disk.f_frsize) {
        MIN_FREE_BYTES.. => Ok(()),
        _ => Err(Error::environment(format!(
            "the disk that holds {} is full: make room, or choose another with {setting}",
            path.display()
        ))),
    }
}
