//! The start times of pods, in constant memory, for the progress line. No verdict rests on them.

use std::time::Duration;

use hdrhistogram::Histogram;

#[derive(Debug)]
pub(super) struct StartTimes(Histogram<u64>);

impl Default for StartTimes {
    fn default() -> Self {
        Self(
            Histogram::new_with_max(24 * 3_600_000, 2)
                .expect("a day in milliseconds, to two digits"),
        )
    }
}

impl StartTimes {
    pub(super) fn add(&mut self, time: Duration) {
        self.0.saturating_record(time.as_millis() as u64);
    }

    /// `None` while there are too few pods to tell it from the slowest.
    pub(super) fn p99(&self) -> Option<Duration> {
        (self.0.len() >= 100).then(|| Duration::from_millis(self.0.value_at_quantile(0.99)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_percentile_is_right_to_two_digits_once_there_are_enough_pods() {
        let mut times = StartTimes::default();
        (1..100).for_each(|it| times.add(Duration::from_millis(it)));
        assert_eq!(times.p99(), None);
        (100..=10_000).for_each(|it| times.add(Duration::from_millis(it)));
        assert!((9900..9999).contains(&times.p99().unwrap().as_millis()));
    }
}
