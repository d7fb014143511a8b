//! The stretches that are marked on a timeline.

use std::ops::Range;

use super::{SET_UP, clock};
use crate::{
    history::Moment,
    measure::{Measurements, OpRun},
    plan::{Disruption, Effect},
    scenario::ProcessAction,
};

/// No more would fit on a page.
const MOST_FAULTS: usize = 20;

#[derive(Debug, Clone)]
pub struct Band {
    pub kind: BandKind,
    pub name: String,
    pub time: Range<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BandKind {
    /// The boot, the set-up or a phase.
    Phase,
    /// A fault, or what a step broke until another mended it.
    Fault,
    /// The harness could not vouch for its timestamps.
    Gap,
}

pub(super) fn of(measured: &Measurements<'_>) -> Vec<Band> {
    let end = measured.end;
    let band = |kind, name: &str, time: Range<Moment>| Band {
        kind,
        name: name.to_owned(),
        time: clock(time.start)..clock(time.end.min(end)),
    };
    let booted = measured.booted().unwrap_or(end);
    let mut bands = vec![band(BandKind::Phase, "boot", Moment(0)..booted)];
    for (name, window) in measured.stretches() {
        bands.push(band(
            BandKind::Phase,
            name.unwrap_or(SET_UP),
            window.time.start.max(booted)..window.time.end,
        ));
    }
    let faults = measured.history.header.faults.iter();
    bands.extend(faults.map(|fault| band(BandKind::Fault, &format!("fault {fault}"), booted..end)));
    let is_shown = |run: &&OpRun<'_>| {
        run.effect().is_some_and(|it| {
            it.is_fault()
                && !matches!(it, Effect::Disrupted { disruption: Disruption::Cordoned, .. })
        })
    };
    for run in measured.ops.iter().filter(is_shown).take(MOST_FAULTS) {
        let Some(effect) = run.effect() else { continue };
        let is_passing = matches!(
            effect,
            Effect::Disrupted { disruption: Disruption::Drained, .. }
                | Effect::Signalled { action: ProcessAction::Restart, .. }
        );
        let mut later = measured.ops.iter().filter(|it| it.start > run.start);
        let last = if is_passing {
            Some(run)
        } else {
            later.find(|it| it.effect().is_some_and(|it| it.mends(effect)))
        };
        bands.push(band(
            BandKind::Fault,
            &run.op.label,
            run.start..last.and_then(|it| it.end).unwrap_or(end),
        ));
    }
    // The many short ones of a busy machine would not show.
    let gaps =
        measured.gaps.blind().filter(|gap| gap.end.since(gap.start) * 500 > end.since(Moment(0)));
    bands.extend(gaps.map(|gap| band(BandKind::Gap, "kubegale could not keep time", gap)));
    bands
}
