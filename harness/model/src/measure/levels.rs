//! How many pods, nodes and other objects there were over time.

use std::collections::{HashMap, HashSet};

use super::{Course, Measurements};
use crate::{
    history::{ClusterState, Event, Record, Subject},
    scenario::{Expectation, Filter, Level, Owner},
};

const NOTHING_MATCHES: &str = "nothing ever matched its `selector` or `namespace`";

pub(crate) fn pods(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    filter: &Filter,
    of: Level,
) -> Course {
    let (mut state, mut course) = (ClusterState::new(measured.scenario), Course::default());
    for Record { at, event } in &measured.history.records {
        match event {
            Event::PodSeen(pod) if !filter.takes(pod.namespace(), &pod.labels) => {
                state.apply(*at, &Event::PodGone { uid: pod.uid.clone() })
            }
            Event::SpecSeen { workload, .. } if !measured.takes_workload(filter, workload) => {
                continue;
            }
            Event::PodSeen(_)
            | Event::PodGone { .. }
            | Event::SpecSeen { .. }
            | Event::NodeSeen(_)
            | Event::NodeGone { .. }
            | Event::OpStarted(_)
            | Event::OpEnded { .. } => state.apply(*at, event),
            _ => continue,
        };
        let chosen = state
            .workloads()
            .filter(|(name, _)| expectation.workload.as_ref().is_none_or(|only| only == *name));
        let counts =
            chosen.filter_map(
                |(_, counts)| if of == Level::Ready { Some(counts.ready) } else { counts.wanted },
            );
        course.set(*at, counts.reduce(|a, b| a + b).map(f64::from));
    }
    course
}

pub(crate) fn nodes(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    filter: &Filter,
) -> Result<Course, String> {
    let since = measured.watched_since(Subject::Nodes).ok_or("nodes were not watched")?;
    let (mut names, mut course, mut has_matched) =
        (HashSet::new(), Course::default(), filter.takes_all());
    for Record { at, event } in &measured.history.records {
        match event {
            Event::NodeSeen(node)
                if filter.takes("", &node.labels)
                    && expectation.group.as_ref().is_none_or(|it| *it == node.group) =>
            {
                has_matched |= names.insert(&node.name);
            }
            Event::NodeSeen(node) => _ = names.remove(&node.name),
            Event::NodeGone { name } => _ = names.remove(name),
            _ => {}
        }
        course.set(*at, (*at >= since).then_some(names.len() as f64));
    }
    if has_matched { Ok(course) } else { Err(NOTHING_MATCHES.to_owned()) }
}

/// The number of the objects of one of the scenario's own measures, or the sum of their field.
pub(crate) fn objects(
    measured: &Measurements<'_>,
    name: &str,
    filter: &Filter,
) -> Result<Course, String> {
    // In billionths, so that what is taken away again leaves nothing behind.
    const ONE: f64 = 1e9;
    if let Some(doubt) = measured.doubt_about(name) {
        return Err(doubt.to_owned());
    }
    let (mut amounts, mut total, mut course) =
        (HashMap::new(), 0_i128, Course::peaking_in_set_up());
    let (mut has_matched, mut is_watched) = (false, false);
    for Record { at, event } in &measured.history.records {
        match event {
            Event::ObjectMeasured(object) if let Some(state) = object.states.get(name) => {
                let is_taken = filter.takes(Owner::of(&object.object).namespace, &object.labels);
                let amount = if is_taken && state.is_in {
                    (state.amount.unwrap_or(1.0) * ONE).round() as i128
                } else {
                    0
                };
                total = total
                    .saturating_add(amount)
                    .saturating_sub(amounts.insert(&object.uid, amount).unwrap_or(0));
                has_matched |= is_taken;
            }
            Event::MeasuredObjectGone { uid } => {
                total = total.saturating_sub(amounts.remove(uid).unwrap_or(0))
            }
            Event::Measuring { measure, not_before } if measure == name => {
                is_watched = true;
                // There was none before its kind was served.
                if not_before.is_some() {
                    course.set(crate::history::Moment(0), Some(0.0));
                }
            }
            _ => continue,
        }
        course.set(*at, is_watched.then_some(total as f64 / ONE));
    }
    let own = &measured.scenario.measures[name];
    match (has_matched, filter.takes_all()) {
        (false, false) => Err(NOTHING_MATCHES.to_owned()),
        (false, true) if own.state.is_some() || own.sum.is_some() => {
            Err("there never was an object of its kind".to_owned())
        }
        _ => Ok(course),
    }
}
