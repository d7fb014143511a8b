//! What the registry keeps of one pod.

use std::net::IpAddr;

use jiff::Timestamp;

use super::{
    admission::Demand, lifecycle::Lifecycle, runtime::Runtime, script::Script, spec::Pod,
    supplies::Supplies,
};
use crate::sim::kubelet::time::Backoff;

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) pod: Pod,
    pub(super) deleted_at: Option<Timestamp>,
    pub(super) address: Option<IpAddr>,
    /// What it counts for on its node.
    pub(super) demand: Demand,
    /// `None` unless its node is one of ours.
    pub(super) tended: Option<Tended>,
    pub(super) turn: Turn,
}

#[derive(Debug)]
pub(super) struct Tended {
    /// `None` while the pod just runs, as most do. Its status then says all that this would.
    pub(super) at_work: Option<Box<Work>>,
    /// How many pods the daemon had taken on before this one.
    pub(super) ordinal: u64,
    pub(super) seed: u64,
    pub(super) backoff: Backoff,
    pub(super) not_before: Timestamp,
}

#[derive(Debug)]
pub(super) struct Work {
    pub(super) life: Lifecycle,
    pub(super) script: Script,
    pub(super) supplies: Supplies,
}

impl Work {
    pub(super) fn new(pod: &Pod, runtime: Runtime) -> Box<Self> {
        Box::new(Self {
            life: Lifecycle::new(pod, runtime),
            script: Script::default(),
            supplies: Supplies::new(pod),
        })
    }
}

impl Entry {
    pub(super) fn unseen() -> Box<Self> {
        Box::new(Self {
            pod: Pod::default(),
            deleted_at: None,
            address: None,
            demand: Demand::default(),
            tended: None,
            turn: Turn::Idle,
        })
    }

    /// Takes up the work on a pod that was left alone. Returns whether it did, and so needs a script.
    pub(super) fn resume(&mut self, now: Timestamp) -> bool {
        let Some(tended) = self.tended.as_mut().filter(|it| it.at_work.is_none()) else {
            return false;
        };
        tended.at_work = Some(Work::new(&self.pod, Runtime::new(&self.pod, now)));
        true
    }
}

/// A pod is in at most one line, and has at most one call under way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Idle,
    At(Timestamp),
    Queued,
    Writing,
}
