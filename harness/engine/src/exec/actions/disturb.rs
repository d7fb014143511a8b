//! The `disturb` step, and the crashes that it leads to.

use std::time::Duration;

use futures::{FutureExt, future::select_all};
use kubegale_model::{
    history::Event,
    scenario::{Disturb, Disturbance, ProcessAction},
};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use super::programs::signal;
use crate::{
    error::{Error, Result},
    exec::{Runner, context::OpContext, runner::GLANCE},
    proxy::Proxy,
};

/// How long a restart waits for the write that marks its old view, and for the work that follows that.
const MARK_WITHIN: Duration = Duration::from_secs(30);

pub(super) async fn set_up(context: &OpContext<'_>, step: &Disturb) -> Result<()> {
    let (runner, op, recorder) = (context.runner, context.id, context.runner.recorder.clone());
    let proxy = runner.environment.control_plane.proxies.get(&step.target).ok_or_else(|| {
        Error::bad_input(format!(
            "{} has no proxy: a test that disturbs it later must ask for one with `Options::proxy`",
            step.target
        ))
    })?;
    let disturbance = step.disturbance().map_err(|it| Error::bad_input(it.1))?;
    let restarts = matches!(disturbance, Disturbance::RestartOnOld(..));
    if let Disturbance::RestartOnOld(_, write) = &disturbance {
        let since = Instant::now();
        while !proxy.rests_after(write, since) && since.elapsed() < MARK_WITHIN {
            sleep(GLANCE).await;
        }
    }
    let on_hit = Box::new(move || _ = recorder.record(Event::Disturbed { op }));
    if proxy.set_up(disturbance, step.occurrence.unwrap_or(1), step.lag_or_default(), on_hit)
        && restarts
    {
        crash(runner, &step.target, proxy).await?;
    }
    Ok(())
}

async fn crash(runner: &Runner<'_>, target: &str, proxy: &Proxy) -> Result<()> {
    signal(runner, target, ProcessAction::Kill).await?;
    proxy.note_death();
    signal(runner, target, ProcessAction::Start).await?;
    proxy.note_restart();
    Ok(())
}

impl Runner<'_> {
    /// Kills and starts each target whose crash falls due during `work`. A restart that is under way is finished.
    pub(in crate::exec) async fn with_crashes(
        &self,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let (proxies, restart) = (&self.environment.control_plane.proxies, Mutex::new(()));
        if proxies.is_empty() {
            return work.await;
        }
        let crashes = async {
            loop {
                let due = proxies.iter().map(|it| it.1.crash_is_due().map(move |()| it).boxed());
                let ((target, proxy), ..) = select_all(due).await;
                let _under_way = restart.lock().await;
                Box::pin(crash(self, target, proxy)).await?;
            }
        };
        let work = async {
            work.await?;
            drop(restart.lock().await);
            Ok(())
        };
        tokio::select! { biased;
            Err::<!, Error>(error) = crashes => Err(error),
            result = work => result,
        }
    }
}
