use std::time::Duration;

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep, timeout_at};

use crate::error::{Error, Result};

/// How long anything may take to come up. Far above the few seconds that it needs.
pub(crate) const BOOT_PATIENCE: Duration = Duration::from_secs(120);

/// Tries `attempt` until it succeeds. If time runs out, the error has its last complaint.
pub(crate) async fn eventually<T, E: ToString, F: Future<Output = Result<T, E>>>(
    what: &str,
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    let deadline = Instant::now() + BOOT_PATIENCE;
    let mut complaint = "no answer".to_owned();
    while Instant::now() < deadline {
        match timeout_at(deadline, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(latest)) => complaint = latest.to_string(),
            Err(_) => break,
        }
        sleep(Duration::from_millis(40)).await;
    }
    Err(Error::environment(format!("waited {} s for {what}: {complaint}", BOOT_PATIENCE.as_secs())))
}

/// Like `select!`, but it polls only those that were woken. With a busy watch among many idle
/// ones, that saves much of a thread's time.
pub(crate) async fn first_to_end<F: Future>(all: impl IntoIterator<Item = F>) -> F::Output {
    match FuturesUnordered::from_iter(all).next().await {
        Some(output) => output,
        None => std::future::pending().await,
    }
}

/// Keeps a future that is mostly idle from being polled whenever a busy neighbour is.
pub(crate) async fn when_woken<F: Future>(future: F) -> F::Output {
    // A set whose every member was polled wakes its task again, so it needs one that never is.
    first_to_end([future.left_future(), std::future::pending().right_future()]).await
}
