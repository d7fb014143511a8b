//! Turns a history into samples, without judging them.

mod api;
mod controllers;
mod course;
mod figure;
mod gaps;
pub(crate) mod hpa;
mod journeys;
pub(crate) mod levels;
mod metrics;
mod nodes;
mod ops;
mod outages;
pub(crate) mod placement;
mod proxied;
mod removals;
mod specs;
mod tracer;
mod trips;
mod usage;
mod waits;

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    time::Duration,
};

pub(crate) use api::{Clock, Histogram, api_calls};
pub(crate) use controllers::QueueLoad;
pub(crate) use course::Course;
pub(crate) use figure::Figure;
pub(crate) use gaps::Gaps;
use gaps::Loss;
pub(crate) use journeys::{Cause, Journey};
pub(crate) use metrics::Scraped;
pub(crate) use nodes::{Life, lives};
pub(crate) use ops::OpRun;
pub(crate) use outages::Outage;
pub(crate) use usage::usage_by_process;
pub use usage::{ClientCalls, ProcessUsage};
pub(crate) use waits::{Wait, Waits, mean};

use crate::{
    base::Labels,
    history::{ClusterFacts, ClusterState, Event, History, Moment, Period, Subject, Trip},
    plan::Effect,
    scenario::{
        AllowedLog, Filter, Owner, Scenario,
        legs::{Leg, Route},
    },
};

/// The time of what never happened: slower than any limit.
pub(crate) const NEVER: Duration = Duration::MAX;

/// A time as it was seen, and the least and the most that it can really have been.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Sample {
    pub(crate) best: Duration,
    pub(crate) seen: Duration,
    pub(crate) worst: Duration,
}

/// The part of a run that a check looks at.
#[derive(Debug, Clone)]
pub(crate) struct Window {
    pub(crate) time: Range<Moment>,
    /// The period that ends where the window begins.
    pub(crate) after: Period,
    pub(crate) last: Period,
}

impl Window {
    pub(crate) fn covers(&self, period: Period) -> bool {
        period > self.after && period <= self.last
    }
}

/// What became of a journey.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Finished,
    DeclaredNeverReady,
    /// It was called off by a change in the other direction, before any step gave up on it.
    Withdrawn,
    /// A controller began it after the last step, and the run did not wait for it.
    TooLate,
    Unfinished,
}

/// When a phase began, and when its steps were done.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PhaseRun {
    pub(crate) start: Moment,
    pub(crate) end: Option<Moment>,
}

/// Everything that the checkers read.
pub(crate) struct Measurements<'h> {
    pub(crate) history: &'h History,
    pub(crate) scenario: &'h Scenario,
    pub(crate) end: Moment,
    pub(crate) gaps: Gaps,
    pub(crate) outages: Vec<Outage>,
    pub(crate) journeys: Vec<Journey<'h>>,
    /// Whether more pods were owed than the journeys hold.
    is_overfull: bool,
    /// The indices of the journeys, in the order in which they were asked for.
    by_time: Vec<usize>,
    pub(crate) ops: Vec<OpRun<'h>>,
    /// How things stood at the end.
    pub(crate) state: ClusterState,
    pub(crate) phases: Vec<PhaseRun>,
    pub(crate) allowed_logs: Vec<&'h AllowedLog>,
    /// By measure, with what became of each.
    pub(crate) trips: BTreeMap<String, Vec<(Trip, Fate)>>,
    /// The labels of each workload's latest pod template.
    templates: HashMap<&'h str, &'h Labels>,
}

impl<'h> Measurements<'h> {
    pub(crate) fn of(history: &'h History) -> Self {
        let scenario = &history.header.scenario;
        let mut phases: Vec<PhaseRun> = Vec::new();
        let mut allowed_logs: Vec<&AllowedLog> = scenario.allow_logs.iter().collect();
        let mut templates = HashMap::new();
        for record in &history.records {
            match (&record.event, phases.last_mut()) {
                (Event::PhaseStarted { .. }, _) => {
                    phases.push(PhaseRun { start: record.at, end: None })
                }
                (Event::PhaseEnded { .. }, Some(phase)) => phase.end = Some(record.at),
                (Event::SpecSeen { workload, spec: Some(spec), .. }, _) => {
                    _ = templates.insert(workload.as_str(), &spec.labels)
                }
                (Event::LogAllowed(allowed), _) => allowed_logs.push(allowed),
                (Event::ClusterStarted(facts), _) => allowed_logs.extend(&facts.allowed_logs),
                _ => {}
            }
        }
        let (ops, state) = ops::replay(scenario, &history.records);
        let (journeys, is_overfull) = tracer::trace(scenario, &history.records);
        let outages = outages::of(&ops);
        let mut by_time = Vec::from_iter(0..journeys.len());
        by_time.sort_by_key(|&index| journeys[index].asked());
        Self {
            trips: trips::of(history, &ops),
            templates,
            history,
            scenario,
            end: history.records.last().map(|record| record.at).unwrap_or_default(),
            gaps: Gaps::of(&history.records, &outages),
            outages,
            journeys,
            is_overfull,
            by_time,
            ops,
            state,
            phases,
            allowed_logs,
        }
    }

    pub(crate) fn events(&self) -> impl Iterator<Item = &'h Event> + use<'h> {
        self.history.records.iter().map(|record| &record.event)
    }

    /// One phase, up to the start of the next; or the whole scenario, set-up included.
    pub(crate) fn window(&self, during: Option<&str>) -> Window {
        let phases = &self.scenario.phases;
        let start = |index: usize| self.phases.get(index).map_or(Moment(u64::MAX), |run| run.start);
        let period_before =
            |index: usize| index.checked_sub(1).map_or(Period::Setup, Period::Phase);
        match phases.iter().position(|phase| Some(phase.name.as_str()) == during) {
            Some(index) => Window {
                time: start(index)..start(index + 1),
                after: period_before(index),
                last: Period::Phase(index),
            },
            None => Window {
                time: Moment(0)..Moment(u64::MAX),
                after: Period::Boot,
                last: period_before(phases.len()),
            },
        }
    }

    /// The set-up, and then each phase that began, by name.
    pub(crate) fn stretches(&self) -> impl Iterator<Item = (Option<&'h str>, Window)> {
        let first = self.phases.first().map_or(Moment(u64::MAX), |phase| phase.start);
        let set_up = Window { time: Moment(0)..first, after: Period::Boot, last: Period::Setup };
        let names =
            self.scenario.phases.iter().take(self.phases.len()).map(|it| Some(it.name.as_str()));
        [(None, set_up)].into_iter().chain(names.map(|name| (name, self.window(name))))
    }

    /// The window from its first phase on: before that, workloads are still being made.
    pub(crate) fn in_phases(&self, window: &Window) -> Range<Moment> {
        self.phases.first().map_or(self.end, |phase| phase.start).max(window.time.start)
            ..window.time.end
    }

    /// Since when `subject` was watched.
    pub(crate) fn watched_since(&self, subject: Subject) -> Option<Moment> {
        let is_it = |event: &Event| matches!(event, Event::Watching(it) if *it == subject);
        self.history.records.iter().find(|record| is_it(&record.event)).map(|record| record.at)
    }

    /// Whether the run ended before `time` was over.
    pub(crate) fn is_cut_short(&self, time: &Range<Moment>) -> bool {
        self.history.cut_short.is_some() && time.end > self.end
    }

    /// Why the pods of `time` may not all be in the history, if they may not.
    pub(crate) fn missing_pods(&self, time: &Range<Moment>) -> Option<&'static str> {
        if self.is_cut_short(time) {
            Some("the run ended early")
        } else if self.is_overfull {
            Some("more pods were asked for than kubegale can follow")
        } else {
            let why = |loss: &Loss| match loss.is_in_outage {
                true => "a watch lost events in an outage: check another phase with `during`",
                false => "a watch lost events",
            };
            self.gaps.losses_in(time).min_by_key(|loss| loss.is_in_outage).map(why)
        }
    }

    /// Why a pod may be stuck unseen. The list after a declared outage shows each one that is.
    pub(crate) fn unseen_stragglers(&self) -> Option<&'static str> {
        let all = self.window(None).time;
        let is_declared = self.gaps.losses_in(&all).all(|loss| loss.is_in_outage);
        self.missing_pods(&all)
            .filter(|_| !is_declared || self.is_cut_short(&all) || self.is_overfull)
    }

    /// Whether a process or a component was ended or paused, or had no pod, for the whole of `window`.
    pub(crate) fn was_away(&self, program: &str, window: &Window) -> bool {
        let mut is_away =
            self.scenario.processes.get(program).is_some_and(|it| it.replaces.is_none())
                && !self.scenario.early_processes().contains(program);
        for run in self.ops.iter().take_while(|run| run.start < window.time.end) {
            let Some((_, action)) =
                run.effect().and_then(Effect::on_program).filter(|it| it.0 == program)
            else {
                continue;
            };
            if run.start < window.time.start || action.leaves_it_running() {
                is_away = !action.leaves_it_running();
            }
        }
        let is_use = |it: &Event| matches!(it, Event::ProcessUsed { name, period, .. } if name == program && window.covers(*period));
        let needs_a_pod =
            self.scenario.processes.get(program).is_some_and(|it| it.replaces.is_some());
        is_away || (needs_a_pod && !self.events().any(is_use))
    }

    /// When the boot was over, and what had been booted.
    pub(crate) fn boot(&self) -> Option<(Moment, &'h ClusterFacts)> {
        self.history.records.iter().find_map(|record| match &record.event {
            Event::ClusterStarted(facts) => Some((record.at, &**facts)),
            _ => None,
        })
    }

    pub(crate) fn booted(&self) -> Option<Moment> {
        self.boot().map(|(at, _)| at)
    }

    /// The value of a component's flag, unless it was left at upstream's default.
    pub(crate) fn flag(&self, component: &str, name: &str) -> Option<&'h str> {
        let facts = self.boot()?.1.components.iter().find(|it| it.name == component)?;
        let prefix = format!("--{name}=");
        facts.flags.iter().find_map(|flag| flag.strip_prefix(&prefix))
    }

    /// Whether `filter` takes the pods that `workload` makes.
    pub(crate) fn takes_workload(&self, filter: &Filter, workload: &str) -> bool {
        filter.takes(
            Owner::of(workload).namespace,
            self.templates.get(workload).unwrap_or(&&Labels::new()),
        )
    }

    /// A pod that was owed and never made goes by its workload's template.
    pub(crate) fn takes_journey(&self, filter: &Filter, journey: &Journey<'_>) -> bool {
        match journey.pod {
            Some(pod) => filter.takes(pod.namespace(), &pod.labels),
            // A bare pod that was never seen has no template, and may be one of them.
            None if !self.templates.contains_key(journey.workload) => {
                filter.takes_namespace(Owner::of(journey.workload).namespace)
            }
            None => self.takes_workload(filter, journey.workload),
        }
    }

    /// Why the objects of one of the scenario's own measures say nothing, if they do not.
    pub(crate) fn doubt_about(&self, name: &str) -> Option<&'h str> {
        let is_watched = self
            .events()
            .any(|it| matches!(it, Event::Measuring { measure, .. } if measure == name));
        let reason = self.events().find_map(|it| match it {
            Event::MeasureDoubted { measure, reason } if measure == name => Some(reason.as_str()),
            _ => None,
        });
        reason.or((!is_watched).then_some("its objects were never watched"))
    }

    /// The part of `window` in which steps were taken.
    pub(crate) fn while_stepping(&self, window: &Window) -> Range<Moment> {
        let last = self.phases.iter().take_while(|it| it.start < window.time.end).last();
        let time = self.in_phases(window);
        time.start..last.and_then(|it| it.end).unwrap_or(self.end).max(time.start)
    }

    /// Whether a component was away at some time while `journey` was under way.
    pub(crate) fn is_in_outage(&self, journey: &Journey<'_>) -> bool {
        let end = journey.marks[journey.route.total().to].or(journey.withdrawn).unwrap_or(self.end);
        self.outages.iter().any(|outage| outage.touches(&(journey.asked()..end)))
    }

    /// The journeys along `route` that were asked for in `time`.
    pub(crate) fn journeys_in(
        &self,
        route: Route,
        time: &Range<Moment>,
    ) -> impl Iterator<Item = &Journey<'h>> {
        let first_at =
            |moment| self.by_time.partition_point(|&index| self.journeys[index].asked() < moment);
        let inside = self.by_time.get(first_at(time.start)..first_at(time.end)).unwrap_or_default();
        inside
            .iter()
            .map(|&index| &self.journeys[index])
            .filter(move |journey| journey.route == route)
    }

    /// The time that `journey` spent on `leg`, if it got as far as the leg's start.
    pub(crate) fn sample(&self, journey: &Journey<'_>, leg: &Leg) -> Option<Sample> {
        let from = journey.marks[leg.from]?;
        let from_is_exact = leg.from == 0 && journey.cause == Cause::Request;
        let Some(to) = journey.marks[leg.to] else {
            return Some(self.unfinished(from, journey.withdrawn));
        };
        let sample = self.gaps.time(from, to, from_is_exact);
        match journey.cause {
            _ if !journey.lacks_start(leg) => Some(sample),
            Cause::Unknown(earliest) => {
                let earliest = earliest.filter(|_| !leg.is_first_part());
                Some(Sample { worst: earliest.map_or(NEVER, |it| to.since(it)), ..sample })
            }
            _ => None,
        }
    }

    pub(crate) fn fate(&self, journey: &Journey<'_>, leg: &Leg) -> Fate {
        match journey.marks[leg.to] {
            Some(_) => Fate::Finished,
            None if self.stops_as_declared(journey, leg) => Fate::DeclaredNeverReady,
            None if journey.is_too_late => Fate::TooLate,
            None if journey.withdrawn.is_some() && !journey.overdue => Fate::Withdrawn,
            None => Fate::Unfinished,
        }
    }

    /// The sorted times on `leg` of the journeys asked for in `time`, unfinished ones included.
    pub(crate) fn times(&self, leg: &Leg, time: &Range<Moment>) -> Vec<Duration> {
        self.times_by(leg, time, |sample| sample.seen)
    }

    pub(crate) fn times_by(
        &self,
        leg: &Leg,
        time: &Range<Moment>,
        case: fn(Sample) -> Duration,
    ) -> Vec<Duration> {
        let counts = |it: &&Journey<'_>| {
            matches!(self.fate(it, leg), Fate::Finished | Fate::Unfinished) && !it.lacks_start(leg)
        };
        let journeys = self.journeys_in(leg.route(), time).filter(counts);
        let mut times = Vec::from_iter(journeys.filter_map(|it| self.sample(it, leg).map(case)));
        times.sort_unstable();
        times
    }

    /// Whether `journey` stopped short of the end of `leg` just where the scenario declares.
    pub(crate) fn stops_as_declared(&self, journey: &Journey<'_>, leg: &Leg) -> bool {
        if journey.pod.is_none() && journey.route == Route::Startup {
            return self.state.is_held_up_as_declared(journey.workload);
        }
        let furthest = journey.pod.and_then(|pod| self.scenario.furthest(pod));
        furthest.is_some_and(|furthest| {
            journey.route == Route::Startup
                && journey.marks[furthest.mark()].is_some()
                && journey.marks[leg.to].is_none()
        })
    }

    /// A wait from `from` that never ended, or that was called off at `withdrawn`.
    pub(crate) fn unfinished(&self, from: Moment, withdrawn: Option<Moment>) -> Sample {
        // It counts as never only if we kept looking, and can have missed nothing.
        let stopped_looking = self.history.cut_short.is_some().then_some(self.end);
        let loss = self.gaps.losses_in(&(from..Moment(u64::MAX))).next().map(|it| it.time.start);
        let known_until = [withdrawn, stopped_looking, loss].into_iter().flatten().min();
        let best = known_until.map_or(NEVER, |until| self.gaps.time(from, until, true).best);
        Sample { best, seen: NEVER, worst: NEVER }
    }
}
