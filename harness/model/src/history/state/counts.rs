use std::time::Duration;

use crate::history::Moment;

/// The second read proves that the HPA finished a whole sync and changed nothing.
const READS_AT_REST: u32 = 2;

/// One workload as the API server shows it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// `spec.replicas`, once it has been seen. Jobs and the like have none.
    pub wanted: Option<u32>,
    pub replicas: u32,
    /// This and the next two leave out pods on failed nodes, whatever their status says.
    pub ready: u32,
    /// Not Ready, but as far as the scenario declares that they get.
    pub never_ready: u32,
    pub terminating: u32,
    /// When any of the above last changed, or a `settle` step began.
    pub since: Moment,
    /// In how many syncs the HPA has read samples that were taken since then.
    pub hpa_reads: u32,
    pub(super) last_hpa_read: Moment,
}

impl Counts {
    pub(super) fn numbers(&self) -> (Option<u32>, [u32; 4]) {
        (self.wanted, [self.replicas, self.ready, self.never_ready, self.terminating])
    }

    /// Whether it wants `replicas` pods, has them all as far as they get, and has no others.
    pub fn is_at(&self, replicas: u32) -> bool {
        (self.wanted, self.replicas, self.ready + self.never_ready, self.terminating)
            == (Some(replicas), replicas, replicas, 0)
    }

    /// Whether no pod is on its way in or out.
    pub fn is_whole(&self) -> bool {
        self.or_wanting(self.replicas).is_at(self.wanted.unwrap_or(self.replicas))
    }

    pub(super) fn or_wanting(self, replicas: u32) -> Self {
        Self { wanted: self.wanted.or(Some(replicas)), ..self }
    }

    /// Whether a working HPA has left it alone for `hold`.
    pub fn has_rested(&self, hold: Duration, now: Moment) -> bool {
        now.since(self.since) >= hold && self.hpa_reads >= READS_AT_REST
    }
}
