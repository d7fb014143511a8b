//! The stretches in which the harness's own timestamps cannot be trusted.

use std::{ops::Range, time::Duration};

use super::{Outage, Sample};
use crate::history::{Event, GapCause, Moment, Record};

/// Events that queued up during a gap are read late too. We allow them as long again as the gap
/// lasted, up to this.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(5);

/// A stall this long makes calls to the fakes time out, and Leases come late.
const FREEZE: Duration = Duration::from_secs(3);

pub(crate) struct Gaps {
    /// Sorted and apart.
    blind: Vec<Range<Moment>>,
    /// Sorted by start.
    losses: Vec<Loss>,
    freezes: Vec<Range<Moment>>,
}

/// A stretch from which events are missing.
pub(super) struct Loss {
    pub(super) time: Range<Moment>,
    pub(super) is_in_outage: bool,
}

fn overlap(a: &Range<Moment>, b: &Range<Moment>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Gaps {
    pub(super) fn of(records: &[Record], outages: &[Outage]) -> Self {
        let mut this = Self { blind: Vec::new(), losses: Vec::new(), freezes: Vec::new() };
        let mut gaps = Vec::new();
        for &Record { at, ref event } in records {
            let Event::Gap { from, cause } = *event else { continue };
            let time = from..at.plus(at.since(from).min(LONGEST_CATCH_UP));
            // The outage says when the watch broke, and ends only once it has caught up.
            let explains = |it: &&Outage| it.stops_the_api() && it.time.contains(&at);
            let outage = outages.iter().find(explains).filter(|_| cause != GapCause::Stall);
            let time = outage
                .map_or(time.clone(), |it| from.max(it.time.start)..time.end.min(it.time.end));
            match cause {
                GapCause::WatchLost => {
                    this.losses.push(Loss { time: time.clone(), is_in_outage: outage.is_some() })
                }
                GapCause::Stall if at.since(from) >= FREEZE => this.freezes.push(from..at),
                _ => {}
            }
            gaps.push(time);
        }
        this.losses.sort_by_key(|loss| loss.time.start);
        gaps.sort_by_key(|time| time.start);
        for time in gaps {
            match this.blind.last_mut() {
                Some(last) if time.start <= last.end => last.end = last.end.max(time.end),
                _ => this.blind.push(time),
            }
        }
        this
    }

    pub(crate) fn blind(&self) -> impl Iterator<Item = Range<Moment>> {
        self.blind.iter().cloned()
    }

    pub(crate) fn total(&self) -> Duration {
        self.blind.iter().map(|gap| gap.end.since(gap.start)).sum()
    }

    pub(super) fn losses_in(&self, time: &Range<Moment>) -> impl Iterator<Item = &Loss> {
        self.losses.iter().filter(|loss| overlap(&loss.time, time))
    }

    /// The longest that the harness was frozen in `time`, if it was.
    pub(crate) fn freeze_in(&self, time: &Range<Moment>) -> Option<Duration> {
        self.freezes.iter().filter(|it| overlap(it, time)).map(|it| it.end.since(it.start)).max()
    }

    /// The earliest that what was seen at `seen` can have happened.
    pub(crate) fn earliest(&self, seen: Moment) -> Moment {
        self.around(seen).map_or(seen, |gap| gap.start)
    }

    /// The latest that what happened at `time` can have been seen.
    pub(crate) fn latest(&self, time: Moment) -> Moment {
        self.around(time).map_or(time, |gap| gap.end)
    }

    fn around(&self, time: Moment) -> Option<&Range<Moment>> {
        self.blind
            .get(self.blind.partition_point(|gap| gap.end < time))
            .filter(|gap| gap.start <= time)
    }

    /// At best, all the time in gaps was the harness's. At worst, a start that was seen in a gap
    /// really happened when the gap began.
    pub(crate) fn time(&self, from: Moment, to: Moment, from_is_exact: bool) -> Sample {
        let later = &self.blind[self.blind.partition_point(|gap| gap.end < from)..];
        let touched = later.iter().take_while(|gap| gap.start < to);
        let blind: Duration = touched.map(|gap| gap.end.min(to).since(gap.start.max(from))).sum();
        let earliest = match later.first() {
            Some(gap) if !from_is_exact => gap.start.min(from),
            _ => from,
        };
        let seen = to.since(from);
        Sample { best: seen.saturating_sub(blind), seen, worst: to.since(earliest) }
    }
}
