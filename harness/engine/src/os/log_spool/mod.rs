//! Keeps the raw logs of a run in a private directory, and copies them, redacted, to the run's own.
//!
//! Programs write to plain files, so the copying never slows them. The checks read the raw files.
//! The private directory is removed however kubegale ends.

mod copy;
mod limit;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use copy::RedactedCopies;
use kubegale_model::base::Redactor;
use limit::OutputLimit;
pub(crate) use limit::compute_max_log_bytes;
use tokio::sync::oneshot;

use crate::{
    error::{Context, Error, Result},
    os::{
        disk::check_free_space, health::Health, private_dir, process::ProcessGroup,
        rescan::RescanSchedule,
    },
};

/// A line is copied one interval after it is first seen, by when the watch of Secrets has shown
/// any Secret that the program had read.
const COPY_INTERVAL: Duration = Duration::from_millis(400);

pub(crate) struct LogSpool {
    flush_requests: Option<mpsc::Sender<oneshot::Sender<()>>>,
    thread: Option<thread::JoinHandle<()>>,
    /// Fails if a log cannot be written or copied.
    health: Health,
    raw_directory: PathBuf,
    output_directory: PathBuf,
    // Its janitor removes the private directory.
    _group: ProcessGroup,
}

impl LogSpool {
    /// `overflow` fails when the output of a command, or of one of `processes`, exceeds its limit.
    pub(crate) fn start(
        output_directory: PathBuf,
        redactor: &Redactor,
        processes: Vec<String>,
        overflow: Health,
    ) -> Result<Self> {
        let group = ProcessGroup::new(private_dir::create_on_disk()?, &[])?;
        let raw_directory =
            std::path::absolute(group.dir().join("logs")).could_not("resolve TMPDIR")?;
        for directory in [&raw_directory, &output_directory] {
            fs::create_dir_all(directory).could_not(format!("create {}", directory.display()))?;
        }
        let limit = OutputLimit::new(raw_directory.clone(), processes, overflow);
        let copies =
            RedactedCopies::new(&raw_directory, &output_directory, redactor.clone(), limit);
        let ((flush_requests, receiver), health) = (mpsc::channel(), Health::default());
        let run = {
            let (schedule, health) = (RescanSchedule::new(redactor), health.clone());
            let action = format!("write the logs to {}", output_directory.display());
            move || {
                if let Err(error) = copy_until_closed(copies, schedule, &receiver).could_not(action)
                {
                    health.fail(error.to_string());
                }
            }
        };
        let thread =
            thread::Builder::new().name("logs".into()).spawn(run).could_not("start a thread")?;
        Ok(Self {
            flush_requests: Some(flush_requests),
            thread: Some(thread),
            health,
            raw_directory,
            output_directory,
            _group: group,
        })
    }

    pub(crate) fn raw_directory(&self) -> &Path {
        &self.raw_directory
    }

    /// Makes `error` name the copies, since the raw logs do not outlive the run.
    pub(crate) fn translate_paths(&self, error: Error) -> Error {
        let [raw, copy] =
            [&self.raw_directory, &self.output_directory].map(|path| path.to_string_lossy());
        error.map_message(|message| message.replace(&*raw, &copy))
    }

    /// Resolves if the logs can no longer be written.
    pub(crate) async fn wait_for_failure(&self) -> Error {
        loop {
            if let Err(error) = check_free_space(&self.raw_directory, "TMPDIR") {
                return error;
            }
            if let Ok(error) = tokio::time::timeout(COPY_INTERVAL, self.health.failed()).await {
                return error;
            }
        }
    }

    /// Copies all that has been logged, and hides the secrets that were learned after a line was copied.
    pub(crate) async fn flush(&self) -> Result<()> {
        let (sender, receiver) = oneshot::channel();
        let _ = self.flush_requests.as_ref().map(|requests| requests.send(sender));
        receiver.await.map_err(|_| {
            Error::environment(format!(
                "could not write the logs to {}",
                self.output_directory.display()
            ))
        })
    }
}

impl Drop for LogSpool {
    fn drop(&mut self) {
        self.flush_requests = None;
        let _ = self.thread.take().map(thread::JoinHandle::join);
    }
}

fn copy_until_closed(
    mut copies: RedactedCopies,
    mut schedule: RescanSchedule,
    flush_requests: &mpsc::Receiver<oneshot::Sender<()>>,
) -> io::Result<()> {
    loop {
        let request = flush_requests.recv_timeout(COPY_INTERVAL);
        let is_final = !matches!(request, Err(RecvTimeoutError::Timeout));
        schedule.run_if_due(is_final, || copies.reset_leaking_copies())?;
        copies.append_new_text(is_final)?;
        match request {
            Ok(reply) => _ = reply.send(()),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start_spool(output_directory: &Path, redactor: &Redactor, overflow: &Health) -> LogSpool {
        LogSpool::start(
            output_directory.to_owned(),
            redactor,
            vec!["operator".into()],
            overflow.clone(),
        )
        .unwrap()
    }

    #[tokio::test]
    async fn a_secret_is_hidden_across_chunks_and_after_its_line_was_copied() {
        let (directory, redactor) = (tempfile::tempdir().unwrap(), Redactor::default());
        redactor.learn("hunter2");
        let spool = start_spool(directory.path(), &redactor, &Health::default());
        let raw_directory = spool.raw_directory().to_owned();
        let read_copy = || fs::read_to_string(directory.path().join("operator.log")).unwrap();
        let raw = format!("first late-secret\n{}", "hunter2 .".repeat(copy::CHUNK_BYTES / 4));
        fs::write(raw_directory.join("operator.log"), &raw).unwrap();
        spool.flush().await.unwrap();
        let expected = raw.replace("hunter2", "[hidden]");
        assert!(read_copy() == expected);

        redactor.learn("late-secret");
        drop(spool);
        assert!(read_copy() == expected.replace("late-secret", "[hidden]"));
        assert!(!raw_directory.exists());
    }

    #[tokio::test]
    async fn a_secret_of_several_lines_shifts_no_line_number() {
        let (directory, redactor) = (tempfile::tempdir().unwrap(), Redactor::default());
        redactor.learn("first\nsecond");
        let spool = start_spool(directory.path(), &redactor, &Health::default());
        fs::write(spool.raw_directory().join("operator.log"), "key first\nsecond\nERROR\n")
            .unwrap();
        spool.flush().await.unwrap();
        let copy = fs::read_to_string(directory.path().join("operator.log")).unwrap();
        assert_eq!(copy, "key [hidden]\n[hidden]\nERROR\n");
    }

    #[tokio::test]
    async fn a_flush_reports_that_the_copy_cannot_be_written() {
        let directory = tempfile::tempdir().unwrap();
        let spool = start_spool(directory.path(), &Redactor::default(), &Health::default());
        fs::create_dir(directory.path().join("etcd.log")).unwrap();
        fs::write(spool.raw_directory().join("etcd.log"), "line\n").unwrap();
        assert!(spool.flush().await.is_err());
        assert!(spool.wait_for_failure().await.to_string().contains("could not write the logs"));
    }
}
