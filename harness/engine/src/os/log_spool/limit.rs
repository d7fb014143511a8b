//! Bounds the output of the user's programs.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    time::{Duration, Instant},
};

use kubegale_model::base::names::log_file;

use crate::os::health::Health;

const BASE_BYTES: u64 = 512 << 20;
/// So that a long run has room for an ordinary log.
const BYTES_PER_SECOND: u64 = 128 << 10;
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// The limit of one program's log, `elapsed` after the start of the run.
pub(crate) fn compute_max_log_bytes(elapsed: Duration) -> u64 {
    BASE_BYTES + BYTES_PER_SECOND * elapsed.as_secs()
}

pub(super) struct OutputLimit {
    raw_directory: PathBuf,
    processes: Vec<String>,
    overflow: Health,
    start: Instant,
    next_check_time: Instant,
}

impl OutputLimit {
    pub(super) fn new(raw_directory: PathBuf, processes: Vec<String>, overflow: Health) -> Self {
        let start = Instant::now();
        Self { raw_directory, processes, overflow, start, next_check_time: start }
    }

    /// Truncates each log that exceeds the limit. Its program appends to it until the run has stopped.
    pub(super) fn enforce(&mut self) -> io::Result<()> {
        if Instant::now() < self.next_check_time {
            return Ok(());
        }
        self.next_check_time = Instant::now() + CHECK_INTERVAL;
        let max_bytes = compute_max_log_bytes(self.start.elapsed());
        for entry in fs::read_dir(&self.raw_directory)? {
            let path = entry?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let is_users =
                name.starts_with("run.") || self.processes.iter().any(|process| *process == name);
            if is_users && path.metadata()?.len() > max_bytes {
                let (file, limit) = (log_file(&name), max_bytes >> 20);
                self.overflow
                    .fail(format!("the output in {file} exceeded the limit of {limit} MiB"));
                File::options().write(true).open(&path)?.set_len(max_bytes)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn only_the_logs_of_the_users_programs_are_truncated() {
        let (directory, overflow) = (tempfile::tempdir().unwrap(), Health::default());
        let paths =
            ["operator.log", "run.3.log", "audit.log"].map(|name| directory.path().join(name));
        paths.iter().for_each(|path| File::create(path).unwrap().set_len(2 * BASE_BYTES).unwrap());
        OutputLimit::new(directory.path().to_owned(), vec!["operator".into()], overflow.clone())
            .enforce()
            .unwrap();
        assert_eq!(paths.map(|path| path.metadata().unwrap().len() / BASE_BYTES), [1, 1, 2]);
        assert!(overflow.failed().now_or_never().unwrap().to_string().contains("limit of 512 MiB"));
    }
}
