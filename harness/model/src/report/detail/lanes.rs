//! The operations of each branch, for a row of the timeline.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use super::{Measurements, clock};
use crate::plan::Place;

const MOST_LANES: usize = 40;
/// Operations that would be narrower than this part of the run are drawn as one.
const SLICES: f64 = 400.0;

#[derive(Debug, Clone)]
pub struct Lane {
    /// Such as `storm: branch 2`.
    pub name: String,
    /// Each operation's label and time.
    pub ops: Vec<(String, Range<f64>)>,
}

pub(super) fn of(measured: &Measurements<'_>) -> Vec<Lane> {
    let branched = BTreeSet::from_iter(
        measured.ops.iter().filter(|it| !it.op.place.lane.is_empty()).map(|it| it.op.place.phase),
    );
    let (mut lanes, slice) = (BTreeMap::new(), clock(measured.end) / SLICES);
    for run in measured.ops.iter().filter(|run| branched.contains(&run.op.place.phase)) {
        let Place { phase, lane, .. } = &run.op.place;
        let time = clock(run.start)..clock(run.end.unwrap_or(measured.end));
        // Two background branches have one name, so each takes the first row that is free.
        let rows: &mut Vec<Vec<(String, Range<f64>)>> = lanes.entry((*phase, lane)).or_default();
        let free =
            rows.iter().position(|row| row.last().is_none_or(|last| last.1.end <= time.start));
        let row = match free {
            Some(index) => &mut rows[index],
            None if rows.len() < MOST_LANES => rows.push_mut(Vec::new()),
            None => continue,
        };
        match row.last_mut() {
            Some((label, last)) if time.end - last.start < slice => {
                (*label, last.end) = ("several steps".to_owned(), time.end)
            }
            _ => row.push((run.op.label.clone(), time)),
        }
    }
    let named = lanes.into_iter().flat_map(|((phase, lane), rows)| {
        let phase = measured.scenario.phases.get(phase).map_or("", |it| &it.name);
        let name = if lane.is_empty() {
            phase.to_owned()
        } else {
            format!("{phase}: {}", lane.join(", "))
        };
        rows.into_iter().map(move |ops| Lane { name: name.clone(), ops })
    });
    named.take(MOST_LANES).collect()
}
