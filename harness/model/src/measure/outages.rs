//! The times for which steps took a component of the control plane away.

use std::{collections::BTreeMap, ops::Range};

use super::OpRun;
use crate::{
    base::names::SERVING_THE_API,
    history::{Moment, Period},
    plan::Effect,
};

const STILL_AWAY: Moment = Moment(u64::MAX);

#[derive(Debug)]
pub(crate) struct Outage {
    pub(crate) component: &'static str,
    /// From the start of the step that took it away, to the end of the one that brought it back.
    pub(crate) time: Range<Moment>,
    /// The phases of those two steps.
    pub(crate) first: Period,
    pub(crate) last: Option<Period>,
    /// Whether it was more than a pause.
    pub(crate) is_new_process: bool,
}

impl Outage {
    pub(crate) fn stops_the_api(&self) -> bool {
        SERVING_THE_API.contains(&self.component)
    }

    pub(crate) fn touches(&self, time: &Range<Moment>) -> bool {
        self.time.start < time.end && time.start < self.time.end
    }
}

pub(super) fn of(ops: &[OpRun<'_>]) -> Vec<Outage> {
    let (mut outages, mut open) = (Vec::new(), BTreeMap::new());
    for run in ops {
        let Some((component, action)) = run.effect().and_then(Effect::on_component) else {
            continue;
        };
        let phase = Period::Phase(run.op.place.phase);
        let index = *open.entry(component).or_insert_with(|| {
            outages.push(Outage {
                component,
                time: run.start..STILL_AWAY,
                first: phase,
                last: None,
                is_new_process: false,
            });
            outages.len() - 1
        });
        outages[index].is_new_process |= action.ends_it();
        if let Some(end) = run.end
            && action.leaves_it_running()
        {
            (outages[index].time.end, outages[index].last) = (end, Some(phase));
            open.remove(component);
        }
    }
    outages
}
