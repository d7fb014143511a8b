//! Commands that run until a test ends them, and kubectl to look at what they do.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{Desk, Ended};

#[track_caller]
pub(crate) fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        sleep(Duration::from_millis(100));
    }
}

/// Killed when dropped, so that a failing test leaves nothing behind.
pub(crate) struct Background {
    child: Child,
    output: tempfile::NamedTempFile,
}

impl Background {
    pub(crate) fn spawn(mut command: Command) -> Self {
        let output = tempfile::NamedTempFile::new().unwrap();
        let stream = || File::options().append(true).open(output.path()).unwrap();
        let child = command.stdout(stream()).stderr(stream()).spawn().unwrap();
        Self { child, output }
    }

    pub(crate) fn output(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap()
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn end(&mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        self.wait()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn wait(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Desk {
    pub(crate) fn wait_for_history(&self, text: &str) {
        let history = || {
            fs::read_dir(self.path("kubegale-runs"))
                .ok()?
                .find_map(|it| fs::read_to_string(it.ok()?.path().join("history.jsonl")).ok())
        };
        eventually(text, || history().is_some_and(|it| it.contains(text)));
    }

    pub(crate) fn spawn(&self, arguments: &str) -> Background {
        Background::spawn(self.command(arguments))
    }

    /// Starts `kubegale cluster`, with its kubeconfig in `config`.
    pub(crate) fn cluster(&self, flags: &str) -> (Background, Kubectl) {
        let cluster = self.spawn(&format!("cluster --write-kubeconfig config {flags}"));
        eventually("the cluster", || cluster.output().contains("  logs: "));
        let output = cluster.output();
        let program = output.lines().find_map(|line| line.strip_prefix("  kubectl: ")).unwrap();
        (cluster, Kubectl { program: program.into(), home: self.path("") })
    }
}

pub(crate) struct Kubectl {
    program: PathBuf,
    home: PathBuf,
}

impl Kubectl {
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> String {
        self.feed(arguments, "")
    }

    #[track_caller]
    pub(crate) fn feed(&self, arguments: &str, input: &str) -> String {
        let ended = self.attempt(arguments, input);
        assert_eq!(ended.status, Some(0), "kubectl {arguments}\n{}{}", ended.stdout, ended.stderr);
        ended.stdout
    }

    pub(crate) fn attempt(&self, arguments: &str, input: &str) -> Ended {
        let mut command = Command::new(&self.program);
        command.env("KUBECONFIG", self.home.join("config")).env("HOME", &self.home);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.args(arguments.split_whitespace()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        Ended::from(child.wait_with_output().unwrap())
    }

    /// The objects at a path of the API.
    pub(crate) fn list(&self, path: &str) -> Vec<Value> {
        let mut list: Value =
            serde_json::from_str(&self.run(&format!("get --raw {path}"))).unwrap();
        serde_json::from_value(list["items"].take()).unwrap()
    }
}
