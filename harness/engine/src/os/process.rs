//! Child processes that end with their owner, even when it is killed with SIGKILL.
//!
//! A shell leads their process group and waits on a pipe that only we hold. However we end, the
//! pipe closes and the shell kills its group. A second shell, outside the group, waits for the
//! first to die and then cleans up.

use std::{
    ffi::OsStr,
    fmt, fs,
    fs::File,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid},
};

pub(crate) use super::command_output::{output, version_of};
use crate::{
    error::{Context, Result},
    os::{
        private_dir,
        procfs::{MARK, mark_of, members},
    },
};

/// How long a program has from SIGTERM to SIGKILL.
pub(crate) const GRACE: Duration = Duration::from_secs(10);

const LEADER: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// Takes the folder to remove, the mark of those that may have left the group, and a command to
/// run first. A process that is still dying can add a file while the folder is removed, hence the
/// second try.
const JANITOR: &str = r#"trap '' HUP INT TERM; dir=$1 mark=$2; shift 2; read -r _
for file in $(grep -lsxzF "$mark" /proc/[0-9]*/environ); do pid=${file#/proc/}; kill -s KILL "${pid%/*}"; done
"$@"; rm -rf "$dir" || { sleep 1; rm -rf "$dir"; }"#;

/// A process group and its private folder.
pub(crate) struct ProcessGroup {
    leader: Child,
    janitor: Child,
    monitors: Mutex<Vec<(Member, thread::JoinHandle<()>)>>,
    dir: PathBuf,
    _owner: File,
}

impl ProcessGroup {
    /// Takes over `dir`. `clean_up` is a command to run once the processes are gone.
    pub(crate) fn new(dir: tempfile::TempDir, clean_up: &[&OsStr]) -> Result<Self> {
        let _owner = private_dir::claim(dir.path())?;
        let shell = |script| {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", script, "sh"]).process_group(0).stderr(Stdio::null());
            command
        };
        let mut leader = shell(LEADER)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .could_not("start /bin/sh")?;
        let while_leader_lives = leader.stdout.take().map_or(Stdio::null(), Stdio::from);
        let janitor = shell(JANITOR)
            .arg(dir.path())
            .arg(format!("{MARK}={}", mark_of(leader.id())))
            .args(clean_up)
            .stdin(while_leader_lives)
            .stdout(Stdio::null())
            .spawn();
        Ok(Self {
            janitor: janitor.could_not("start /bin/sh")?,
            leader,
            monitors: Mutex::default(),
            dir: dir.keep(),
            _owner,
        })
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// The leader is our child and not yet reaped, so its id is still the group's.
    pub(crate) fn signal(&self, signal: Signal) {
        let _ = kill_process_group(Pid::from_child(&self.leader), signal);
        let strays = members(self.id()).filter(|it| !it.is_in(self.id()));
        for pid in strays.filter_map(|it| Pid::from_raw(it.pid.cast_signed())) {
            let _ = kill_process(pid, signal);
        }
        // A leader that stood still could not end the group.
        if signal == Signal::STOP {
            let _ = kill_process(Pid::from_child(&self.leader), Signal::CONT);
        }
    }

    /// Spares `wrapper`, which would die of the signal and so hide how its program ends.
    pub(crate) fn signal_below(&self, wrapper: &Member, signal: Signal) {
        let others = members(self.id()).filter(|it| it.pid != wrapper.id());
        for pid in others.filter_map(|it| Pid::from_raw(it.pid.cast_signed())) {
            let _ = kill_process(pid, signal);
        }
    }

    pub(crate) fn id(&self) -> u32 {
        self.leader.id()
    }

    /// Waits until all its processes have ended. Only Linux tells.
    pub(crate) async fn emptied(&self) {
        while members(self.id()).any(|it| !it.has_ended) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// A command that will run in the group.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .process_group(self.leader.id().cast_signed())
            .stdin(Stdio::null())
            .env_remove("KUBECONFIG");
        command
    }

    /// Starts a program, and tells `on_exit` how it ends.
    pub(crate) fn start(
        &self,
        mut command: Command,
        log: &Path,
        on_exit: impl FnOnce(Exit) + Send + 'static,
    ) -> Result<Member> {
        let (out, err) = log_streams(log)?;
        let program = Path::new(command.get_program()).display().to_string();
        let child =
            command.stdout(out).stderr(err).spawn().could_not(format!("start {program}"))?;
        let member = Member { pid: Pid::from_child(&child), child: Arc::new(Mutex::new(child)) };
        let watched = member.clone();
        let monitor = thread::Builder::new().spawn(move || on_exit(watched.wait()));
        let mut monitors = self.monitors.lock().unwrap_or_else(PoisonError::into_inner);
        monitors.push((member.clone(), monitor.could_not("start a thread")?));
        Ok(member)
    }
}

/// How a program ended.
#[derive(Clone)]
pub(crate) enum Exit {
    Status(ExitStatus),
    Other(String),
}

impl Exit {
    pub(crate) fn is_success(&self) -> bool {
        matches!(self, Self::Status(status) if status.success())
    }

    /// As a container's status has it.
    pub(crate) fn code(&self) -> i32 {
        let Self::Status(status) = self else { return 1 };
        status.code().or(status.signal().map(|it| 128 + it)).unwrap_or(1)
    }

    /// Whether a signal other than SIGTERM ended it, or a fault ended the child of its shell.
    pub(crate) fn is_crash(&self) -> bool {
        let Self::Status(status) = self else { return false };
        let faults = [Signal::ILL, Signal::ABORT, Signal::BUS, Signal::FPE, Signal::SEGV];
        status.signal().is_some_and(|it| it != Signal::TERM.as_raw())
            || faults.iter().any(|it| status.code() == Some(128 + it.as_raw()))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => status.fmt(f),
            Self::Other(text) => f.write_str(text),
        }
    }
}

/// One program of a group. It is reaped only under the lock, so no signal goes to an id that has
/// been used again.
#[derive(Clone)]
pub(crate) struct Member {
    pid: Pid,
    child: Arc<Mutex<Child>>,
}

impl Member {
    pub(crate) fn id(&self) -> u32 {
        self.pid.as_raw_pid().cast_unsigned()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        let mut child = self.child.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(None) = child.try_wait() {
            let _ = kill_process(self.pid, signal);
        }
    }

    fn wait(&self) -> Exit {
        let without_reaping = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = retry_on_intr(|| waitid(WaitId::Pid(self.pid), without_reaping));
        let status = self.child.lock().unwrap_or_else(PoisonError::into_inner).wait();
        status.map_or_else(|error| Exit::Other(error.to_string()), Exit::Status)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.leader.wait();
        for (member, monitor) in
            self.monitors.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..)
        {
            // It may have left the group, and dropped the mark.
            member.signal(Signal::KILL);
            let _ = monitor.join();
        }
        let _ = self.janitor.wait();
    }
}

/// Standard output and error for a program that logs to `log`.
pub(crate) fn log_streams(log: &Path) -> Result<(File, File)> {
    let open = || fs::OpenOptions::new().create(true).append(true).open(log);
    open().and_then(|out| Ok((out, open()?))).could_not(format!("write {}", log.display()))
}
