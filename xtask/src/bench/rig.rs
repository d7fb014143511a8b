//! Runs kubegale, and other programs, each in a folder of its own.

use std::{
    cell::Cell,
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{
    Plan,
    load::NO_STREAMED_LISTS,
    meter::{self, Spent},
};

pub(super) const KUBEGALE: &str = "kubegale";
/// The earlier kubegale that `--base` names, and how much more than it this one may cost.
pub(super) const BASE: &str = "base";
pub(super) const MOST_OVER_BASE: f64 = 1.1;
pub(super) const MEGABYTE: f64 = 1e6;
const OUTPUT: &str = "output.log";

pub(super) struct Rig<'a> {
    pub(super) plan: &'a Plan,
    pub(super) kubegale: PathBuf,
    pub(super) dir: PathBuf,
    trials: Cell<u32>,
}

/// The folder of one measurement.
pub(super) struct Trial(pub(super) PathBuf);

/// A run that passed.
pub(super) struct Run {
    pub(super) dir: PathBuf,
    pub(super) report: Value,
    pub(super) spent: Spent,
}

/// `kubegale cluster`, until this is dropped.
pub(super) struct Cluster {
    pub(super) process: Child,
    pub(super) kubeconfig: PathBuf,
}

pub(super) fn target_dir() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("find cargo's target folder")?.to_owned())
}

impl<'a> Rig<'a> {
    pub(super) fn new(plan: &'a Plan, kubegale: PathBuf) -> Result<Self> {
        let dir =
            target_dir()?.join(format!("bench/{}", SystemTime::UNIX_EPOCH.elapsed()?.as_secs()));
        fs::create_dir_all(&dir).with_context(|| format!("create {}", dir.display()))?;
        Ok(Self { plan, kubegale, dir, trials: Cell::new(0) })
    }

    /// Each contender once in a round. Each round has another go first, so that a machine that
    /// speeds up or slows down favours none.
    pub(super) fn turns<'c, T>(
        &self,
        contenders: &'c [T],
    ) -> impl Iterator<Item = &'c T> + use<'c, T> {
        (0..self.plan.rounds as usize)
            .flat_map(|round| contenders.iter().cycle().skip(round).take(contenders.len()))
    }

    pub(super) fn trial(&self, name: &str) -> Result<Trial> {
        self.trials.set(self.trials.get() + 1);
        eprintln!("{name}");
        let words = name.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
        let dir =
            self.dir.join(format!("{:02}-{}", self.trials.get(), Vec::from_iter(words).join("-")));
        fs::create_dir(&dir).with_context(|| format!("create {}", dir.display()))?;
        Ok(Trial(dir))
    }

    pub(super) fn play(&self, trial: &Trial, scenario: &Value) -> Result<Run> {
        self.run(trial, &trial.write("scenario.json", &format!("{scenario:#}"))?)
    }

    /// The figures of a run that did not pass would be those of other work, so it is an error.
    pub(super) fn run(&self, trial: &Trial, scenario: &Path) -> Result<Run> {
        Self::run_with(&self.kubegale, trial, scenario)
    }

    pub(super) fn run_with(kubegale: &Path, trial: &Trial, scenario: &Path) -> Result<Run> {
        let mut command = trial.command(kubegale)?;
        let spent = trial.measure(command.args(["run", "--out", "runs"]).arg(scenario))?;
        let mut entries = fs::read_dir(trial.0.join("runs"))?.flatten().map(|entry| entry.path());
        let dir = entries.find(|path| path.is_dir()).context("the run left no folder")?;
        Ok(Run { report: read_json(&dir.join("report.json"))?, dir, spent })
    }

    /// Returns at once, while it boots.
    pub(super) fn cluster(&self, trial: &Trial, flags: &[&str]) -> Result<Cluster> {
        self.cluster_of(trial, &[&["--lifecycle=instant"], flags].concat())
    }

    /// The same, with no flag of its own, as a scenario needs.
    pub(super) fn cluster_of(&self, trial: &Trial, arguments: &[&str]) -> Result<Cluster> {
        let kubeconfig = trial.0.join("kubeconfig");
        let mut command = trial.command(&self.kubegale)?;
        command.args(["cluster", "--write-kubeconfig"]).arg(&kubeconfig).args(arguments);
        Ok(Cluster { process: command.spawn().context("start kubegale")?, kubeconfig })
    }
}

impl Trial {
    pub(super) fn write(&self, name: &str, contents: &str) -> Result<PathBuf> {
        let path = self.0.join(name);
        fs::write(&path, contents)
            .with_context(|| format!("write {}", path.display()))
            .map(|()| path)
    }

    pub(super) fn command(&self, program: &Path) -> Result<Command> {
        let log = File::options().create(true).append(true).open(self.0.join(OUTPUT))?;
        let mut command = Command::new(program);
        command.current_dir(&self.0).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // A peer that was told of no cluster must not find the user's.
        command.env("KUBECONFIG", self.0.join("kubeconfig")).envs([NO_STREAMED_LISTS]);
        Ok(command)
    }

    pub(super) fn output(&self) -> Result<String> {
        Ok(fs::read_to_string(self.0.join(OUTPUT))?)
    }

    pub(super) fn measure(&self, command: &mut Command) -> Result<Spent> {
        let (status, spent) = meter::run(command)?;
        ensure!(
            status.success(),
            "{:?} ended with {status}: see {}",
            command.get_program(),
            self.0.join(OUTPUT).display()
        );
        Ok(spent)
    }
}

impl Run {
    /// The member of one of the report's lists that has this name.
    pub(super) fn item(&self, list: &str, name: &str) -> Result<&Value> {
        named(&self.report[list], name)
    }

    /// The CPU seconds of all other processes, from the end of the boot.
    pub(super) fn others_cpu_seconds(&self) -> Result<f64> {
        let others = items(&self.report["processes"]).filter(|it| it["name"] != KUBEGALE);
        others.map(|it| number(it, "cpuSeconds")).sum()
    }

    /// By all clients, as the API server counted them.
    pub(super) fn pod_writes(&self) -> Result<f64> {
        let is_one = |it: &&Value| {
            let is_on_pods =
                it["resource"].as_str().is_some_and(|it| it.split('/').next() == Some("pods"));
            is_on_pods && it["verb"] != "GET" && it["verb"] != "LIST"
        };
        items(&self.report["apiCalls"]).filter(is_one).map(|it| number(it, "count")).sum()
    }
}

impl Cluster {
    pub(super) fn is_up(&mut self) -> Result<bool> {
        ensure!(
            self.process.try_wait()?.is_none(),
            "the cluster ended: see {}",
            self.kubeconfig.with_file_name(OUTPUT).display()
        );
        Ok(self.kubeconfig.exists())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // With SIGINT it waits for the control plane, which would else slow the next trial.
        if let Ok(None) = self.process.try_wait() {
            let _ = Command::new("sh")
                .args(["-c", &format!("kill -INT {}", self.process.id())])
                .status();
            let _ = self.process.wait();
        }
    }
}

pub(super) fn wait_for(what: &str, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(600);
    let began = Instant::now();
    while !is_done()? {
        ensure!(began.elapsed() < PATIENCE, "waited {PATIENCE:?} for {what}");
        thread::sleep(meter::POLL);
    }
    Ok(())
}

pub(super) fn read_json(path: &Path) -> Result<Value> {
    let read = || Ok::<_, anyhow::Error>(serde_json::from_slice(&fs::read(path)?)?);
    read().with_context(|| format!("read {}", path.display()))
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn named<'v>(list: &'v Value, name: &str) -> Result<&'v Value> {
    items(list).find(|it| it["name"] == name).with_context(|| format!("the report has no `{name}`"))
}

pub(super) fn number(object: &Value, key: &str) -> Result<f64> {
    object[key].as_f64().with_context(|| format!("{object} has no number `{key}`"))
}
