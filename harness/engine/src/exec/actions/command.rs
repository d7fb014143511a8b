//! The step `run`: a command with a kubeconfig and the cluster's kubectl.

use std::{env, ffi::OsString, fs, path::PathBuf};

use kubegale_model::{
    base::names::log_file,
    history::{CommandOutcome, Event, Moment},
    scenario::Command,
};
use private_dir::write_secret;
use rustix::process::Signal;
use tokio::{sync::oneshot, time::timeout};

use crate::{
    backend::log_of,
    error::{Context, Error, Result},
    exec::{Environment, Runner, context::OpContext, programs, programs::COMMAND_ACCOUNT},
    os::{
        private_dir,
        process::{Exit, GRACE, ProcessGroup},
    },
};

/// What every command of a run gets.
pub(crate) struct Tools {
    kubeconfig: String,
    kubectl: PathBuf,
}

impl Runner<'_> {
    pub(in crate::exec) async fn tools(&self) -> Result<&Tools> {
        let Environment { control_plane, options, .. } = self.environment;
        let find = async || {
            let kubectl = std::path::absolute(control_plane.kubectl(options).await?)
                .could_not("find kubectl")?;
            let (kubeconfig, _) =
                programs::kubeconfig(COMMAND_ACCOUNT, None, control_plane, self.recorder).await?;
            Ok(Tools { kubeconfig, kubectl })
        };
        self.tools.get_or_try_init(find).await
    }
}

/// Records how the command ended when it is dropped, which a deadline can do at any time.
struct Running<'c> {
    context: &'c OpContext<'c>,
    /// The name of its log.
    log_name: String,
    group: Option<ProcessGroup>,
    exit: Option<(Moment, Exit)>,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let Runner { recorder, environment, .. } = self.context.runner;
        let (at, exit) = self.exit.take().unzip();
        let at = at.unwrap_or_else(|| recorder.now());
        self.group = None;
        let path = log_of(&self.log_name, &environment.control_plane.logs);
        let is_success = exit.as_ref().is_some_and(Exit::is_success);
        let last_lines = crate::os::log_tail::last_output(&path).unwrap_or_default();
        let outcome = CommandOutcome {
            status: exit.map(|it| it.to_string()),
            is_success,
            log: log_file(&self.log_name),
            last_lines,
        };
        recorder
            .record_at(at, Event::CommandEnded { op: self.context.id, outcome: outcome.into() });
    }
}

pub(super) async fn run(context: &OpContext<'_>, step: &Command) -> Result<()> {
    let runner = context.runner;
    let Tools { kubeconfig, kubectl } = runner.tools().await?;
    let kubeconfig = &match step.service_account.as_deref() {
        None => kubeconfig.clone(),
        account => {
            let control_plane = &runner.environment.control_plane;
            programs::kubeconfig(COMMAND_ACCOUNT, account, control_plane, runner.recorder).await?.0
        }
    };
    let group = ProcessGroup::new(private_dir::create()?.0, &[])?;
    write_secret(&group.dir().join("kubeconfig"), kubeconfig)?;
    let bin = group.dir().join("bin");
    fs::create_dir(&bin)
        .and_then(|()| std::os::unix::fs::symlink(kubectl, bin.join("kubectl")))
        .could_not("link to kubectl")?;
    let inherited = step
        .env
        .get("PATH")
        .map(OsString::from)
        .or_else(|| env::var_os("PATH"))
        .unwrap_or_default();
    let path = env::join_paths([bin].into_iter().chain(env::split_paths(&inherited)))
        .could_not("set PATH")?;

    let name = step.command.first().map_or("", String::as_str);
    let program = programs::find(name, Some(&path), &runner.scenario)
        .map_err(|it| Error::bad_input(format!("run: {it}")))?;
    let mut command = group.command(program);
    programs::set_up(&mut command, &step.command, &step.env, &group, &runner.scenario);
    command.env("PATH", path).env("KUBECACHEDIR", group.dir().join("cache"));

    let (log_name, (ended, mut exit)) = (format!("run.{}", context.id.0), oneshot::channel());
    let log_path = log_of(&log_name, &runner.environment.control_plane.logs);
    let recorder = runner.recorder.clone();
    group.start(command, &log_path, move |it| _ = ended.send((recorder.now(), it)))?;
    let mut running = Running { context, log_name, group: Some(group), exit: None };

    tokio::select! { biased;
        exit = &mut exit => running.exit = exit.ok(),
        () = context.stop.wait(), if !context.must_finish() => {
            context.cut_short(None);
            running.group.iter().for_each(|it| it.signal(Signal::TERM));
            let _ = timeout(GRACE, exit).await;
        }
    }
    // Ending what it left behind takes a moment, which other branches must not wait for.
    let group = running.group.take();
    let _ = tokio::task::spawn_blocking(move || drop(group)).await;
    Ok(())
}
