//! The steps on a workload's replicas.

use std::time::Duration;

/// A paced scale asks for more pods at most this often, so that its own writes stay few.
const PACING_TICK: Duration = Duration::from_millis(100);

super::settings::writing_step! {
    /// Sets a workload's replicas, and ends when that many pods are Ready and the rest are gone.
    Scale {
        /// The workload's name.
        pub workload: String,
        /// The replicas to end with.
        pub to: u32,
    }
}

impl Scale {
    /// Scales `workload` to `to` replicas at once.
    pub fn new(workload: impl Into<String>, to: u32) -> Self {
        Self { workload: workload.into(), to, ..Self::default() }
    }

    /// Each replica count to ask for on the way from `from`, with the time after the step's
    /// start at which it is due.
    #[doc(hidden)]
    pub fn schedule(&self, from: u32, seed: u64) -> Vec<(Duration, u32)> {
        if self.rate.is_none() || from == self.to {
            return vec![(Duration::ZERO, self.to)];
        }
        let mut schedule: Vec<(Duration, u32)> = Vec::new();
        for (done, due) in (1..=from.abs_diff(self.to)).zip(self.pace().times(seed)) {
            let replicas = if self.to > from { from + done } else { from - done };
            match schedule.last_mut() {
                Some((tick, batch)) if due - *tick < PACING_TICK => *batch = replicas,
                _ => schedule.push((due, replicas)),
            }
        }
        schedule
    }
}

super::settings::calling_step! {
    /// Replaces each pod of a Deployment, StatefulSet or DaemonSet by a rolling update.
    Rollout {
        /// The workload's name.
        pub workload: String,
    }
}

impl Rollout {
    /// Rolls `workload`.
    pub fn new(workload: impl Into<String>) -> Self {
        Self { workload: workload.into(), ..Self::default() }
    }
}
#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(from: u32, to: u32, rate: u32) -> Vec<(u128, u32)> {
        let schedule = Scale::new("web", to)
            .rate(crate::base::units::Rate::per_second(rate))
            .schedule(from, 0);
        schedule.into_iter().map(|(due, replicas)| (due.as_millis(), replicas)).collect()
    }

    #[test]
    fn a_fast_pace_is_asked_for_in_batches() {
        assert_eq!(schedule(0, 12, 50), [(0, 5), (100, 10), (200, 12)]);
    }

    #[test]
    fn a_slow_pace_is_asked_for_pod_by_pod() {
        assert_eq!(schedule(5, 2, 2), [(0, 4), (500, 3), (1000, 2)]);
    }

    #[test]
    fn no_change_is_still_asked_for() {
        assert_eq!(schedule(3, 3, 50), [(0, 3)]);
    }
}
