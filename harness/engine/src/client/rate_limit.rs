//! A client's own limit on its calls, as client-go has one.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::FutureExt;
use http::Request;
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

use super::{Api, Body, Service};

/// A token bucket. Clones share it.
#[derive(Clone)]
pub(crate) struct RateLimit {
    interval: Duration,
    burst: u32,
    full_at: Arc<Mutex<Instant>>,
}

impl RateLimit {
    pub(crate) fn new(per_second: u32, burst: u32) -> Self {
        Self {
            interval: Duration::from_secs(1) / per_second,
            burst,
            full_at: Arc::new(Instant::now().into()),
        }
    }

    /// Takes a token, and says how long it is until that token is there.
    fn take(&self, now: Instant) -> Duration {
        let mut full_at = self.full_at.lock().unwrap_or_else(PoisonError::into_inner);
        *full_at = now.max(*full_at) + self.interval;
        full_at.saturating_duration_since(now + self.interval * self.burst)
    }
}

impl Api {
    /// The same connection, on which each call but a watch waits for its turn.
    pub(crate) fn limited(&self, limit: RateLimit) -> Self {
        let inner = self.service.clone();
        let service = tower::service_fn(move |request: Request<Body>| {
            let is_watch = request.uri().query().is_some_and(|it| it.contains("watch=true"));
            let pause = if is_watch { Duration::ZERO } else { limit.take(Instant::now()) };
            let (inner, turn) = (inner.clone(), async move {
                if !pause.is_zero() {
                    sleep(pause).await;
                }
            });
            turn.then(move |()| inner.oneshot(request))
        });
        Self { service: Service::new(service), ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_rest_saves_up_no_more_than_one() {
        let limit = RateLimit::new(50, 100);
        for now in [Instant::now(), Instant::now() + Duration::from_secs(60)] {
            let pauses = Vec::from_iter((0..150).map(|_| limit.take(now).as_millis()));
            assert_eq!([pauses[99], pauses[100], pauses[149]], [0, 20, 1000]);
        }
    }
}
