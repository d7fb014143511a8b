//! Checks that another replica takes over from a leader, and times that.

use super::Check;
use crate::{
    base::{Verdict, units::duration::rounded},
    history::{Event, Failover, Moment},
    measure::{Measurements, Wait, Waits},
    scenario::Expectation,
};

fn all<'h>(measured: &Measurements<'h>) -> impl Iterator<Item = (Moment, &'h Failover)> {
    measured.history.records.iter().filter_map(|record| match &record.event {
        Event::FailedOver(it) => Some((record.at, &**it)),
        _ => None,
    })
}

/// One check for each leader that a step took away. They are always on.
pub(super) fn taken_over(measured: &Measurements<'_>) -> Vec<Check> {
    let checks = all(measured).map(|(at, Failover { process, lease, since, from, to })| {
        let (title, time) = (format!("{process} fails over"), rounded(at.since(*since)));
        match to {
            Some(to) => Check::new(
                title,
                Verdict::Pass,
                format!("{to} took the Lease {lease} from {from} after {time}"),
            ),
            None => Check::new(
                title,
                Verdict::Fail,
                format!("no replica took the Lease {lease} from {from} in {time}"),
            ),
        }
    });
    checks.collect()
}

pub(super) fn waits(measured: &Measurements<'_>, expectation: &Expectation) -> Waits {
    let chosen = all(measured)
        .filter(|it| expectation.component.as_ref().is_none_or(|only| *only == it.1.process));
    let waits = chosen.map(|(at, it)| {
        let sample = match it.to {
            Some(_) => measured.gaps.time(it.since, at, false),
            None => measured.unfinished(it.since, None),
        };
        Wait { asked: it.since, from: it.since, sample }
    });
    Waits::new("failover", waits)
}
