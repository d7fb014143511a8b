//! Work that goes on beside the daemon's loops for as long as something owns it.

use futures::FutureExt;
use tokio::task::JoinHandle;
use tracing::instrument::WithSubscriber;

/// Dropping it ends the work.
pub(super) struct Task(JoinHandle<()>);

impl Task {
    pub(super) fn spawn<T: 'static>(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(work.map(drop).with_current_subscriber()))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
