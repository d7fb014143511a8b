//! Checks on the time that objects took from one state to another.

use std::time::Duration;

use super::{Check, samples};
use crate::{
    base::{Verdict, plural, units::duration::rounded},
    history::{ENDPOINTS, Trip},
    measure::{Fate, Measurements, NEVER, Wait, Waits, Window},
    scenario::{Expectation, Filter, Statistic},
};

fn chosen<'m>(
    measured: &'m Measurements<'_>,
    expectation: &'m Expectation,
    filter: &'m Filter,
) -> impl Iterator<Item = &'m (Trip, Fate)> {
    let all = measured.trips.get(expectation.that.measure_name()).into_iter().flatten();
    all.filter(|(trip, _)| {
        trip.is_taken_by(filter)
            && expectation.workload.as_ref().is_none_or(|it| *it == trip.workload)
    })
}

fn noun(measure: &str) -> &'static str {
    if measure == ENDPOINTS { "endpoint" } else { "object" }
}

fn doubt<'h>(measured: &Measurements<'h>, measure: &str) -> Option<&'h str> {
    if measure == ENDPOINTS { None } else { measured.doubt_about(measure) }
}

pub(super) fn waits(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    filter: &Filter,
) -> Result<Waits, String> {
    let measure = expectation.that.measure_name();
    if let Some(doubt) = doubt(measured, measure) {
        return Err(doubt.to_owned());
    }
    let counted = chosen(measured, expectation, filter)
        .filter(|it| matches!(it.1, Fate::Finished | Fate::Unfinished));
    let waits = counted.map(|(trip, fate)| Wait {
        asked: trip.from,
        from: trip.from,
        sample: measured.sample_of_trip(trip, *fate),
    });
    Ok(Waits::new(noun(measure), waits))
}

/// The words for those that are counted apart from the figures.
fn apart(fates: impl Iterator<Item = Fate> + Clone) -> String {
    let kinds = [
        (Fate::Withdrawn, "taken away first"),
        (Fate::TooLate, "begun too late to judge"),
        (Fate::DeclaredNeverReady, "that may never arrive"),
    ];
    let counts = kinds
        .into_iter()
        .map(|(fate, what)| (fates.clone().filter(|it| *it == fate).count(), what));
    counts.filter(|it| it.0 > 0).map(|(count, what)| format!(", and {count} {what}")).collect()
}

pub(super) fn latency(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    bar: (Statistic, Duration),
) -> Check {
    let (measure, filter) =
        (expectation.that.measure_name(), Filter::of(expectation, measured.scenario));
    if let Some(doubt) = doubt(measured, measure) {
        return Check::inconclusive(expectation, doubt);
    }
    let inside =
        chosen(measured, expectation, &filter).filter(|it| window.time.contains(&it.0.from));
    let (counted, others): (Vec<_>, Vec<_>) = inside.partition(|(trip, fate)| match fate {
        Fate::Finished | Fate::Unfinished => true,
        Fate::DeclaredNeverReady => false,
        Fate::Withdrawn | Fate::TooLate => {
            trip.left.unwrap_or(measured.end).since(trip.from) >= bar.1
        }
    });
    let words = plural(counted.len(), noun(measure)) + &apart(others.iter().map(|it| it.1));
    let samples = counted
        .into_iter()
        .map(|(trip, fate)| (measured.sample_of_trip(trip, *fate), trip))
        .collect();
    samples::judge(expectation, samples, bar, &words, |(_, trip)| describe(trip))
        .doubted(measured.missing_pods(&window.time))
}

pub(crate) fn describe(trip: &Trip) -> String {
    let Trip { object, from, shown, .. } = trip;
    match (trip.arrived, trip.left) {
        (Some(arrived), _) => format!("{object}: {}", rounded(arrived.since(*from))),
        (None, Some(left)) => {
            format!("{object}: never; it went away after {}; {shown}", rounded(left.since(*from)))
        }
        (None, None) => format!("{object}: never; {shown}"),
    }
}

/// One in a hundred that never arrives passes a p99, so each measure has a check of its own for them.
pub(super) fn arrivals(measured: &Measurements<'_>) -> Vec<Check> {
    let checks = measured.trips.iter().filter_map(|(measure, trips)| {
        let name = format!("{measure}: every {} arrives", noun(measure));
        if let Some(doubt) = doubt(measured, measure) {
            return Some(Check::inconclusive(name, doubt));
        }
        let filter =
            measured.scenario.measures.get(measure).map(Filter::of_measure).unwrap_or_default();
        let trips = Vec::from_iter(trips.iter().filter(|(trip, _)| trip.is_taken_by(&filter)));
        let stuck =
            Vec::from_iter(trips.iter().filter(|it| it.1 == Fate::Unfinished).map(|it| &it.0));
        let is_certain =
            |trip: &&Trip| measured.sample_of_trip(trip, Fate::Unfinished).best == NEVER;
        let arrived = trips.iter().filter(|it| it.1 == Fate::Finished).count();
        let others = apart(trips.iter().map(|it| it.1));
        let check = match stuck.len() {
            _ if trips.is_empty() => return None,
            0 => Check::new(name, Verdict::Pass, format!("{arrived} arrived{others}")),
            count => {
                let verdict = if stuck.iter().any(is_certain) {
                    Verdict::Fail
                } else {
                    Verdict::Inconclusive
                };
                Check::new(name, verdict, format!("{count} never did; {arrived} arrived{others}"))
            }
        };
        let check = Check { samples: Some(trips.len() as u64), ..check };
        Some(check.doubted(measured.unseen_stragglers()).quoting(stuck.into_iter().map(describe)))
    });
    checks.collect()
}
