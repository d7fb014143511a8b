//! What the proxies saw and did, and the census at the end.

use super::Measurements;
use crate::{
    history::{Event, Moment, Period, Traffic, census::Census},
    plan::Effect,
};

impl<'h> Measurements<'h> {
    /// A period in which a target made no call has none.
    pub(crate) fn traffic(&self) -> impl Iterator<Item = (&'h str, Period, &'h Traffic)> + use<'h> {
        self.events().filter_map(|event| match event {
            Event::Proxied { target, period, traffic } => {
                Some((target.as_str(), *period, &**traffic))
            }
            _ => None,
        })
    }

    pub(crate) fn census(&self) -> Census {
        let all = self.events().filter_map(|event| match event {
            Event::ObjectCounted { object, facts } => Some((object.clone(), facts.clone())),
            _ => None,
        });
        all.collect()
    }

    /// The target of each disturbance that took effect, and when it did.
    pub(crate) fn hits(&self) -> Vec<(&str, Moment)> {
        let hits = self.history.records.iter().filter_map(|record| {
            let Event::Disturbed { op } = record.event else { return None };
            let Effect::Disturbed { target } =
                self.ops.iter().find(|it| it.op.op == op)?.effect()?
            else {
                return None;
            };
            Some((target.as_str(), record.at))
        });
        hits.collect()
    }
}
