//! The `kubegale` binary, as a user or a script meets it.

mod background;
mod canned;
mod clean_up;
mod compare;
mod daemon;
mod damage;
mod faults;
mod formats;
mod github;
mod hardship;
mod input;
mod kept_up;
mod kubectl;
mod limits;
mod machine;
mod machine_errors;
mod manual;
mod page;
mod releases;
mod saved_runs;
mod scraping;
mod search;
mod secrets;
mod set_up;
mod trend;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use kubegale::report::Report;

const ONE_POD: &str = "{version: 1, name: one, nodes: {n: {count: 1}}, workloads: {web: {}}, expect: [podStartup.count == 1]}";

/// A line of shell that sets `$cache` to the folder of the downloaded programs.
const FIND_CACHE: &str =
    "cache=${KUBEGALE_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/kubegale}/linux-64";

/// A folder to work in. Every process started from it carries its path in the environment.
struct Desk {
    dir: tempfile::TempDir,
    is_side_by_side: bool,
}

/// How a command ended, and what it printed.
#[derive(Debug)]
struct Ended {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Desk {
    /// `scenario` is saved as `s.yaml`.
    fn with(scenario: &str) -> Self {
        let desk = Self { dir: tempfile::tempdir().unwrap(), is_side_by_side: false };
        fs::write(desk.path("s.yaml"), scenario).unwrap();
        desk
    }

    /// The same, for a test that judges no timing and so is `#[parallel]`.
    fn side_by_side(scenario: &str) -> Self {
        Self { is_side_by_side: true, ..Self::with(scenario) }
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    fn command(&self, arguments: &str) -> Command {
        self.command_of(env!("CARGO_BIN_EXE_kubegale"), arguments)
    }

    fn command_of(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.dir.path()).env("TEST_DESK", self.dir.path()).env("NO_COLOR", "1");
        command.env_remove("GITHUB_ACTIONS").env_remove("GITHUB_STEP_SUMMARY");
        // No test may reach the official downloads.
        command.envs(
            ["KUBEGALE_KUBERNETES_MIRROR", "KUBEGALE_ETCD_MIRROR", "KUBEGALE_KIND_MIRROR"]
                .map(|it| (it, "none")),
        );
        // Runs take turns through a lock in this folder.
        if self.is_side_by_side {
            command.env("TMPDIR", self.dir.path());
        }
        command.args(arguments.split_whitespace());
        command
    }

    #[track_caller]
    fn expect(&self, status: i32, arguments: &str) -> Ended {
        let ended = Ended::from(self.command(arguments).output().unwrap());
        assert_eq!(ended.status, Some(status), "{arguments}\n{}{}", ended.stdout, ended.stderr);
        assert_eq!(self.processes(), [""; 0], "{arguments} left processes behind");
        ended
    }

    /// The folder of the one run that was made.
    fn run_dir(&self) -> PathBuf {
        let mut entries =
            fs::read_dir(self.path("kubegale-runs")).unwrap().map(|it| it.unwrap().path());
        entries.find(|it| it.is_dir()).unwrap()
    }

    fn report(&self) -> Report {
        serde_json::from_slice(&fs::read(self.run_dir().join("report.json")).unwrap()).unwrap()
    }

    /// The names of the living processes that were started from here, by Linux's `/proc`.
    fn processes(&self) -> Vec<String> {
        let mark = format!("TEST_DESK={}", self.dir.path().display());
        let name_if_ours = |process: PathBuf| {
            let environment = fs::read(process.join("environ")).ok()?;
            environment.split(|&byte| byte == 0).find(|entry| *entry == mark.as_bytes())?;
            Some(fs::read_to_string(process.join("comm")).ok()?.trim().to_owned())
        };
        let processes = fs::read_dir("/proc").unwrap().flatten();
        processes.filter_map(|entry| name_if_ours(entry.path())).collect()
    }
}
