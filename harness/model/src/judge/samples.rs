//! Judges a statistic of timed samples.

use std::{cmp::Reverse, time::Duration};

use super::{Check, beside, seconds, uncertainty};
use crate::{
    base::Verdict,
    measure::{Sample, mean},
    scenario::{Aggregate, Expectation, Statistic},
};

/// `counted` says how many samples there are, and `describe` names one that missed the limit.
pub(super) fn judge<T>(
    expectation: &Expectation,
    mut samples: Vec<(Sample, T)>,
    (statistic, limit): (Statistic, Duration),
    counted: &str,
    describe: impl Fn(&(Sample, T)) -> String,
) -> Check {
    let (count, needed) = (samples.len() as u64, statistic.samples_needed());
    let check = if count < needed {
        let reason = format!("{counted}, but `{}` needs at least {needed}", expectation.that.name);
        Check::inconclusive(expectation, reason)
    } else {
        let pick = |case: fn(&Sample) -> Duration| {
            let mut times: Vec<Duration> = samples.iter().map(|(sample, _)| case(sample)).collect();
            match expectation.that.aggregate {
                Aggregate::Mean => mean(&times),
                _ => *times.select_nth_unstable(statistic.rank(count) as usize - 1).1,
            }
        };
        let value =
            Sample { best: pick(|s| s.best), seen: pick(|s| s.seen), worst: pick(|s| s.worst) };
        let comparison = expectation.that.comparison;
        let verdict = comparison.judge(value.best, value.worst, limit);
        let message = format!(
            "{}, limit {}, {counted}",
            beside(value.seen, limit),
            expectation.that.limit_text()
        );
        samples.retain(|(sample, _)| !comparison.holds(sample.seen, limit));
        samples.sort_by_key(|(sample, _)| Reverse(sample.seen.abs_diff(limit)));
        Check { value: seconds(value.seen), ..Check::new(expectation, verdict, message) }
            .doubted((verdict == Verdict::Inconclusive).then(|| uncertainty(value)).as_deref())
            .quoting(samples.iter().map(describe))
    };
    Check { limit: seconds(limit), samples: Some(count), ..check }
}
