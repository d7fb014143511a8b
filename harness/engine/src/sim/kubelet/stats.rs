//! What the daemon counts and logs of its own calls and watches.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tokio::sync::watch;
use tracing::{error, warn};

use super::time::Backoff;
use crate::client::{Api, ApiError, Call, Change};

/// An API server that has just restarted refuses everyone until it has read its RBAC rules.
const WARM_UP: Duration = Duration::from_secs(20);
/// With the pauses between them, so many take about two minutes.
const LASTING_FAILURES: u32 = 20;

type Labelled<Metric, const N: usize> = Family<[(&'static str, &'static str); N], Metric>;

#[derive(Default)]
pub(super) struct Stats {
    pub(super) nodes: Gauge,
    pub(super) pods: Gauge,
    writes: Labelled<Counter, 2>,
    watches: Labelled<Gauge, 1>,
    last_unanswered: Mutex<Option<Instant>>,
    pub(super) is_registered: AtomicBool,
    /// Those for pods only.
    pub(super) calls_under_way: watch::Sender<usize>,
    /// How often a node has got its own watches, or its ResourceSlices.
    pub(super) set_ups: watch::Sender<usize>,
    /// The latest reason why one of those did not succeed.
    pub(super) obstacle: Mutex<String>,
}

impl Stats {
    /// Makes a write, counts it, and logs a failure that is not `expected`.
    pub(super) async fn send(
        &self,
        api: &Api,
        kind: &'static str,
        call: &Call,
        expected: fn(&ApiError) -> bool,
    ) -> Result<Bytes, ApiError> {
        let answer = api.send(call).await;
        let result = match &answer {
            Ok(_) => "ok",
            Err(error) if expected(error) => "stale",
            Err(error) => {
                self.complain(call, error);
                "failed"
            }
        };
        self.writes.get_or_create(&[("kind", kind), ("result", result)]).inc();
        answer
    }

    /// Tries `attempt` until it succeeds. What fails for longer than a restart takes gets an error.
    pub(super) async fn set_up<T, F: Future<Output = crate::error::Result<T>>>(
        &self,
        what: String,
        attempt: impl Fn() -> F,
    ) -> T {
        let (mut backoff, mut failures) = (Backoff::default(), 0);
        loop {
            let problem = match attempt().await {
                Ok(value) => return value,
                Err(error) => format!("{what}: {error}"),
            };
            failures += 1;
            match failures == LASTING_FAILURES {
                true => error!("{problem}"),
                false => warn!("{problem}"),
            }
            self.note_obstacle(problem);
            tokio::time::sleep(backoff.next()).await;
        }
    }

    pub(super) fn note_obstacle(&self, problem: String) {
        *self.obstacle.lock().unwrap_or_else(PoisonError::into_inner) = problem;
    }

    pub(super) fn count_set_up(&self) {
        self.set_ups.send_modify(|it| *it += 1);
    }

    pub(super) fn follow_watch<T>(&self, resource: &'static str, change: &Change<T>) {
        let is_open = match change {
            Change::Watching => true,
            Change::Broke(error) => {
                self.complain(format_args!("the watch of {resource}"), error);
                false
            }
            _ => return,
        };
        self.watches.get_or_create(&[("resource", resource)]).set(is_open.into());
    }

    pub(super) fn is_ready(&self) -> bool {
        let is_open = |resource| self.watches.get_or_create(&[("resource", resource)]).get() == 1;
        self.is_registered.load(Relaxed) && is_open("nodes") && is_open("pods")
    }

    /// In the OpenMetrics text format.
    pub(super) fn exposition(&self) -> String {
        let mut registry = Registry::with_prefix("kubegale");
        registry.register("nodes", "The nodes that this daemon tends", self.nodes.clone());
        registry.register("pods", "The pods on those nodes", self.pods.clone());
        registry.register("writes", "Writes to the API server", self.writes.clone());
        registry.register("watch_open", "Whether a watch is open", self.watches.clone());
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }

    /// A server that is down or busy gets a warning. Any other refusal is our mistake or the
    /// user's, and gets an error.
    fn complain(&self, what: impl std::fmt::Display, error: &ApiError) {
        let mut unanswered = self.last_unanswered.lock().unwrap_or_else(PoisonError::into_inner);
        let will_pass = match error.code() {
            None => {
                *unanswered = Some(Instant::now());
                true
            }
            Some(401 | 403) => unanswered.is_some_and(|time| time.elapsed() < WARM_UP),
            // 410 has a watch that fell too far behind begin again.
            Some(code) => matches!(code, 410 | 429 | 500..),
        };
        match will_pass {
            true => warn!("{what}: {error}"),
            false => error!("{what}: {error}"),
        }
    }
}
