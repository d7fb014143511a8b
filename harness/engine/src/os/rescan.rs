//! Decides when to search a written file again, because secrets were learned after it was written.

use std::{io, time::Instant};

use kubegale_model::base::Redactor;

/// The pause after a scan, as a multiple of its duration. Scans thus use at most 2% of a core.
const PAUSE_FACTOR: u32 = 50;

pub(crate) struct RescanSchedule {
    redactor: Redactor,
    scanned_secret_count: usize,
    next_scan_time: Instant,
}

impl RescanSchedule {
    pub(crate) fn new(redactor: &Redactor) -> Self {
        Self {
            redactor: redactor.clone(),
            scanned_secret_count: redactor.secret_count(),
            next_scan_time: Instant::now(),
        }
    }

    /// Calls `scan` if there is a new secret, and either the pause is over or `is_final`.
    pub(crate) fn run_if_due(
        &mut self,
        is_final: bool,
        scan: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let (secret_count, start) = (self.redactor.secret_count(), Instant::now());
        if secret_count > self.scanned_secret_count && (is_final || start >= self.next_scan_time) {
            scan()?;
            self.scanned_secret_count = secret_count;
            self.next_scan_time = Instant::now() + start.elapsed() * PAUSE_FACTOR;
        }
        Ok(())
    }
}
