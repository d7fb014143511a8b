//! Why an error line does not count against a run.

use std::collections::{HashMap, HashSet};

use crate::{
    base::names::FAKE_NODE,
    history::{
        Event, LogLine, LogReading, Period, Verb,
        logs::{Race, is_crash, subject},
    },
    measure::{Measurements, Outage},
    scenario::Owner,
};

/// A controller that backs off from 5 ms has tried this often after about three minutes.
const MOST_REPEATS: u64 = 15;

/// With the step that explains its errors, if one does.
pub(super) type Reading<'m> = (&'m LogReading, Option<Excuse>);

pub(super) fn readings<'m>(measured: &'m Measurements<'_>) -> impl Iterator<Item = Reading<'m>> {
    let hits = measured.hits();
    measured.history.records.iter().filter_map(move |record| {
        let Event::LogRead(reading) = &record.event else { return None };
        // Clients back off, and so go on complaining for a while: hence the rest of the phase.
        let explains = |outage: &&Outage| {
            (outage.stops_the_api() || outage.component == reading.component)
                && outage.time.start < record.at
                && outage.last.is_none_or(|last| reading.period <= last)
        };
        let is_disturbed =
            hits.iter().any(|(target, at)| *target == reading.component && *at < record.at);
        let outage =
            measured.outages.iter().find(explains).map(|it| Excuse::OutageOf(it.component));
        Some((&**reading, outage.or(is_disturbed.then_some(Excuse::Disturbed))))
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Excuse {
    /// The index of the first rule that allows it.
    Rule(usize),
    OutageOf(&'static str),
    Disturbed,
    /// With the words that show it.
    Race(Race, &'static str),
}

pub(super) struct Excuses<'m, 'h> {
    measured: &'m Measurements<'h>,
    /// The races that keep coming for one object, by component and subject.
    persistent: HashSet<(&'m str, String)>,
    /// The names of the namespaces and the other objects that were deleted.
    deleted_namespaces: HashSet<&'h str>,
    deleted: HashSet<&'h str>,
}

impl<'m, 'h> Excuses<'m, 'h> {
    pub(super) fn of(measured: &'m Measurements<'h>) -> Self {
        let (mut deleted_namespaces, mut deleted) = (HashSet::new(), HashSet::new());
        for event in measured.events() {
            match event {
                Event::NamespaceSeen { name, is_terminating: true } => {
                    deleted_namespaces.insert(name.as_str())
                }
                Event::ObjectRequested { object, verb: Some(Verb::Delete), .. } => {
                    deleted.insert(Owner::of(object).name)
                }
                Event::SpecSeen { workload, spec: Some(spec), .. } if spec.is_deleted => {
                    deleted.insert(Owner::of(workload).name)
                }
                _ => continue,
            };
        }
        Self { measured, persistent: persistent(measured), deleted_namespaces, deleted }
    }

    pub(super) fn of_error(&self, (reading, step): Reading<'_>, line: &LogLine) -> Option<Excuse> {
        if reading.component == FAKE_NODE || is_crash(&line.text) {
            return None;
        }
        self.rule(reading, line).or(step).or_else(|| self.race(reading, line))
    }

    pub(super) fn rule(&self, reading: &LogReading, line: &LogLine) -> Option<Excuse> {
        let mut rules = self.measured.allowed_logs.iter();
        rules.position(|it| it.covers(&reading.component, &line.text)).map(Excuse::Rule)
    }

    fn race(&self, reading: &LogReading, line: &LogLine) -> Option<Excuse> {
        let (race, cause) = Race::of(&reading.component, &line.text)?;
        let is_routine = self.measured.scenario.allow_routine_races
            && !self.keeps_coming(reading, line)
            && (race != Race::Missing || self.was_deleted(&line.text));
        is_routine.then_some(Excuse::Race(race, cause))
    }

    pub(super) fn keeps_coming(&self, reading: &LogReading, line: &LogLine) -> bool {
        !self.persistent.is_empty()
            && self.persistent.contains(&(reading.component.as_str(), subject(&line.text)))
    }

    fn was_deleted(&self, line: &str) -> bool {
        let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '-');
        Race::missing_name(line).is_some_and(|name| self.deleted.contains(name.as_str()))
            || words.any(|word| self.deleted_namespaces.contains(word))
    }

    pub(super) fn reason(&self, excuse: Excuse) -> String {
        match excuse {
            Excuse::Rule(index) => self.measured.allowed_logs[index].reason.clone(),
            Excuse::OutageOf(component) => format!("A step had taken {component} away."),
            Excuse::Disturbed => "A step had disturbed its calls.".to_owned(),
            Excuse::Race(race, _) => race.reason().to_owned(),
        }
    }
}

/// Each lost race takes a change to lose it to, so a busy object may lose many. One that comes
/// more often than the cluster changes is no race.
fn persistent<'m>(measured: &'m Measurements<'_>) -> HashSet<(&'m str, String)> {
    let mut counts: HashMap<(&str, String), HashMap<Period, u64>> = HashMap::new();
    for (reading, _) in
        readings(measured).filter(|it| it.1.is_none() && it.0.period != Period::Boot)
    {
        for line in reading.errors.iter().filter(|line| !line.is_mixed) {
            // Which client hung up is not in the line.
            if Race::of(&reading.component, &line.text).is_some_and(|it| it.0 != Race::HungUp) {
                let periods = counts.entry((&reading.component, subject(&line.text))).or_default();
                *periods.entry(reading.period).or_default() += line.count();
            }
        }
    }
    counts.retain(|_, periods| periods.values().sum::<u64>() > MOST_REPEATS);
    if counts.is_empty() {
        return HashSet::new();
    }
    let changes = changes(measured);
    let unexplained = |(period, count): (&Period, &u64)| {
        count.saturating_sub(changes.get(period).copied().unwrap_or(0))
    };
    counts.retain(|_, periods| periods.iter().map(unexplained).sum::<u64>() > MOST_REPEATS);
    counts.into_keys().collect()
}

/// How many pods came or went in each period, and how many writes its steps made.
fn changes(measured: &Measurements<'_>) -> HashMap<Period, u64> {
    let period_at = |time| {
        let begun = measured.phases.partition_point(|phase| phase.start <= time);
        begun.checked_sub(1).map_or(Period::Setup, Period::Phase)
    };
    let pods =
        measured.journeys.iter().filter_map(|it| it.marks[it.route.total().to].or(it.marks[1]));
    let writes = measured.history.records.iter().filter(|record| {
        matches!(record.event, Event::ObjectRequested { .. } | Event::ScaleRequested { .. })
    });
    let mut changes = HashMap::new();
    for time in pods.chain(writes.map(|record| record.at)) {
        *changes.entry(period_at(time)).or_default() += 1;
    }
    changes
}
