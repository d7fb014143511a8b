use std::time::Duration;

use tokio::{sync::watch, time::timeout};

use crate::error::{Error, Result};

/// Carries the first fatal failure of any process or thread to whoever is waiting on the cluster.
#[derive(Clone, Default)]
pub(crate) struct Health(watch::Sender<Option<String>>);

impl Health {
    pub(crate) fn fail(&self, reason: String) {
        self.0.send_modify(|first| {
            first.get_or_insert(reason);
        });
    }

    pub(crate) async fn failed(&self) -> Error {
        let mut failures = self.0.subscribe();
        let reason =
            failures.wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone());
        Error::environment(reason.unwrap_or_default())
    }

    /// Runs `work` until it ends or something dies.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let result = tokio::select! {
            biased;
            error = self.failed() => return Err(error),
            result = work => result,
        };
        // A refused connection is often noticed just before the death that caused it.
        let grace = if result.is_ok() { Duration::ZERO } else { Duration::from_millis(200) };
        timeout(grace, self.failed()).await.map_or(result, Err)
    }
}
