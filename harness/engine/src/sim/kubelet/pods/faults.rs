//! How each fault bends what the node does. None logs anything itself: an error line comes only
//! from a real answer of the API server.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use kubegale_model::base::Fault;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::time::{Interval, interval};

use super::script::Lateness;
use crate::{client::Call, sim::kubelet::Settings};

/// Past the 5 s that Kubernetes' SLO allows a pod to start in.
pub(crate) const SLOWNESS: Duration = Duration::from_secs(6);
/// Past the 1 s that it allows a call on one object.
const STALL: Duration = Duration::from_millis(1500);

/// How often a kubelet collected dead containers, when its final DELETEs waited for that.
const COLLECTION: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Default)]
pub(super) struct Faults {
    active: Vec<Fault>,
    one_in: Option<u32>,
    seed: u64,
    fewest_pods: u32,
    removals: Arc<AtomicU64>,
}

/// A call, and the needless ones that a fault makes around it.
pub(super) struct Calls {
    pub(super) before: Option<Call>,
    pub(super) call: Call,
    pub(super) after: Option<Call>,
}

impl Faults {
    pub(super) fn new(settings: &Settings) -> Self {
        let Settings { fault_one_in: one_in, seed, fewest_pods, .. } = *settings;
        Self {
            active: settings.faults.clone(),
            one_in,
            seed,
            fewest_pods,
            removals: Arc::default(),
        }
    }

    fn has(&self, fault: Fault) -> bool {
        self.active.contains(&fault)
    }

    /// Hits exactly one of each `period` pods, by the order in which the node sees them.
    fn hits(&self, fault: Fault, ordinal: u64, period: u64) -> bool {
        let period = self.period(period);
        self.has(fault)
            && ordinal % period == self.seed % u64::from(self.fewest_pods).clamp(1, period)
    }

    fn period(&self, by_default: u64) -> u64 {
        self.one_in.map_or(by_default, u64::from)
    }

    pub(super) fn lateness(&self, ordinal: u64) -> Lateness {
        let slowness = |fault| if self.has(fault) { SLOWNESS } else { Duration::ZERO };
        let is_stuck = self.hits(Fault::StuckStart, ordinal, 100);
        Lateness {
            start: if is_stuck { Duration::MAX } else { slowness(Fault::SlowStart) },
            stop: slowness(Fault::SlowDelete),
        }
    }

    /// It begins with the first removal, since there may be no second.
    pub(super) fn skips_removal(&self) -> bool {
        self.has(Fault::SkippedFinalDelete)
            && self.removals.fetch_add(1, Ordering::Relaxed).is_multiple_of(self.period(100))
    }

    /// The ticks for which removals are held, if they are.
    pub(super) fn collection(&self) -> Option<Interval> {
        self.has(Fault::BatchedDeletes).then(|| {
            // Each call of a herd needs a connection, and the usual soft limit is 1,024.
            let maximum = getrlimit(Resource::Nofile).maximum;
            let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
            interval(COLLECTION)
        })
    }

    pub(super) fn around_status(&self, call: Call, ordinal: u64) -> Calls {
        let stalls = self.hits(Fault::SlowRequests, ordinal, 10);
        Calls { before: None, call: if stalls { call.stalled(STALL) } else { call }, after: None }
    }

    pub(super) fn around_removal(&self, call: Call, path: &str) -> Calls {
        let blind_patch =
            || Call::json_patch(path, &json!([{"op": "remove", "path": "/metadata/finalizers"}]));
        Calls {
            before: self.has(Fault::BlindFinalizerPatch).then(blind_patch),
            after: self.has(Fault::DoubleDelete).then(|| call.clone()),
            call,
        }
    }
}
