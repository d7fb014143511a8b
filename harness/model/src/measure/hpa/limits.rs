//! How far one sync may move the count.

use std::{ops::RangeInclusive, time::Duration};

use super::Course;
use crate::history::{
    Moment,
    autoscaling::{PolicyType, Rules, Selection},
};

/// The counts that a sync at `at` may choose, if it starts from `current` and wants `wanted`.
/// There are several where an earlier change lies near the edge of a policy's period.
pub(super) fn limited(
    course: &Course<'_>,
    rules: &Rules,
    at: Moment,
    current: u32,
    wanted: u32,
) -> RangeInclusive<u32> {
    let wanted = wanted.max(rules.min).min(rules.max);
    let Some(behavior) = rules.behavior.as_ref().filter(|_| wanted != current) else {
        let count = wanted.min(current.saturating_mul(2).max(4));
        return count..=count;
    };
    let is_up = wanted > current;
    let scaling = if is_up { &behavior.scale_up } else { &behavior.scale_down };
    let (slack, unchanged_since) = (course.settings.slack(), course.unchanged_since(at));
    let moved = |since: Moment, upwards: bool| -> i64 {
        let rescales = course
            .rescales_in(since..at)
            .iter()
            .filter(|it| it.is_by_hpa && (it.to > it.from) == upwards);
        rescales.map(|it| i64::from(it.to.abs_diff(it.from))).sum()
    };
    // The room of each policy, at least and at most.
    let rooms = scaling.policies.iter().map(|policy| {
        let began = at.minus(Duration::from_secs(policy.period_seconds));
        let (earliest, latest) = (began.minus(slack), began.plus(slack).max(unchanged_since));
        // Old releases leave out the changes in the other direction.
        [moved(earliest, is_up), moved(latest, is_up) - moved(earliest, !is_up)].map(|used| {
            let start = i64::from(current) + if is_up { -used } else { used };
            let share = f64::from(policy.value) / 100.0;
            let step = match policy.r#type {
                PolicyType::Pods => policy.value.into(),
                PolicyType::Percent if is_up => {
                    (start as f64 * (1.0 + share)).ceil() as i64 - start
                }
                PolicyType::Percent => start - (start as f64 * (1.0 - share)) as i64,
            };
            (step - used).clamp(0, wanted.abs_diff(current).into()) as u32
        })
    });
    let [least, most] = [0, 1].map(|end| {
        let rooms = rooms.clone().map(|room| room[end]);
        match scaling.select_policy {
            Selection::Max => rooms.max().unwrap_or(0),
            Selection::Min => rooms.min().unwrap_or(0),
            Selection::Disabled => 0,
        }
    });
    if is_up { current + least..=current + most } else { current - most..=current - least }
}
