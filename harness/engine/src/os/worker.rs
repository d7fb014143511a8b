use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
    thread,
};

use tokio::sync::oneshot;
use tracing::Dispatch;

use crate::{
    error::{Context, Result},
    os::{health::Health, process::log_streams},
};

/// A log for workers. It is set per thread, so a user's own subscriber is left alone.
pub(crate) fn log_to(path: &Path) -> Result<Dispatch> {
    let file = Arc::new(log_streams(path)?.0);
    Ok(tracing_subscriber::fmt().with_target(false).with_writer(file).finish().into())
}

/// A future on a thread and runtime of its own, so that nothing else can delay it. It runs until
/// this is dropped; if it ends or panics first, the cluster has failed.
pub(crate) struct Worker {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Worker {
    pub(crate) fn spawn<F: Future<Output = Result<()>>>(
        name: &'static str,
        health: &Health,
        log: Dispatch,
        work: impl FnOnce() -> F + Send + 'static,
    ) -> Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let run = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let _log = tracing::dispatcher::set_default(&log);
            runtime.could_not("start a runtime")?.block_on(async {
                tokio::select! {
                    _ = stopped => Ok(()),
                    result = work() => result.and(Err(crate::error::Error::environment("it ended early"))),
                }
            })
        };
        let health = health.clone();
        let thread =
            thread::Builder::new().name(name.to_owned()).spawn(move || {
                match catch_unwind(AssertUnwindSafe(run)) {
                    Ok(Ok(())) => {}
                    Ok(Err(error)) => health.fail(format!("the {name} failed: {error}")),
                    Err(_) => {
                        health.fail(format!("the {name} panicked, which is a bug in kubegale"))
                    }
                }
            });
        Ok(Self { stop: Some(stop), thread: Some(thread.could_not("start a thread")?) })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop.take();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
