//! What became of each object on its way between two states.

use std::{collections::BTreeMap, time::Duration};

use super::{Fate, Measurements, OpRun, Sample, removals::Removals};
use crate::{
    history::{ENDPOINTS, History, Trip, Trips},
    scenario::{Evidence, Form},
};

/// With no limit to go by, an object that is deleted after a longer wait was not about to arrive.
const LONG_WAIT: Duration = Duration::from_secs(5);

pub(super) fn of(history: &History, ops: &[OpRun<'_>]) -> BTreeMap<String, Vec<(Trip, Fate)>> {
    let scenario = &history.header.scenario;
    let has_endpoints = scenario.expectations().any(|it| it.evidence() == Evidence::Endpoints);
    if !has_endpoints && scenario.measures.values().all(|it| it.form() != Form::Latency) {
        return BTreeMap::new();
    }
    let mut trips = Trips::new(scenario, true);
    history.records.iter().for_each(|record| trips.apply(record.at, &record.event));
    let (mut trips, removals) = (trips.finish(), Removals::of(history, ops));
    trips.retain(|measure, _| has_endpoints || measure != ENDPOINTS);
    let judged = trips.into_iter().map(|(measure, trips)| {
        let slowest = trips
            .iter()
            .filter_map(|it| Some(it.arrived?.since(it.from)))
            .max()
            .unwrap_or_default();
        let patience = scenario.loosest_limit(&measure).unwrap_or(LONG_WAIT).max(slowest);

        let may_stay = scenario.measures.get(&measure).is_some_and(|it| it.may_never_arrive);
        let fate = |trip: &Trip| match trip.left {
            _ if trip.arrived.is_some() => Fate::Finished,
            _ if may_stay => Fate::DeclaredNeverReady,
            _ if trip.is_too_late => Fate::TooLate,
            Some(left)
                if left.since(trip.from) <= patience
                    && (measure == ENDPOINTS || removals.explain(trip, left)) =>
            {
                Fate::Withdrawn
            }
            _ => Fate::Unfinished,
        };
        let fates = Vec::from_iter(trips.iter().map(fate));
        (measure, trips.into_iter().zip(fates).collect())
    });
    judged.collect()
}

impl Measurements<'_> {
    pub(crate) fn sample_of_trip(&self, trip: &Trip, fate: Fate) -> Sample {
        match (trip.arrived, fate) {
            (Some(to), _) => {
                let sample = self.gaps.time(trip.from, to, false);
                Sample { worst: sample.worst.max(to.since(trip.earliest.unwrap_or(to))), ..sample }
            }
            (None, Fate::Withdrawn | Fate::TooLate) => {
                self.unfinished(trip.from, trip.left.or(Some(self.end)))
            }
            (None, _) => self.unfinished(trip.from, None),
        }
    }
}
