//! Follows the objects of one operation, from their requests to their states.

use std::collections::{BTreeMap, HashMap};

use super::{Event, Moment};
use crate::history::Sighting;

/// One write, and the wait for its effect.
#[derive(Debug, Clone)]
pub(crate) struct PendingWrite {
    pub(crate) due: Moment,
    pub(crate) is_awaited: bool,
    pub(crate) done: Option<Moment>,
    /// The version that the write made.
    written: Option<u64>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct PendingWrites {
    pub(crate) by_object: BTreeMap<String, PendingWrite>,
    /// The finished writes to objects that were then written again, as in a churn.
    pub(crate) earlier: Vec<(String, PendingWrite)>,
    pub(crate) latest: BTreeMap<String, Sighting>,
    /// Each refusal, with whether it was the expected one.
    pub(crate) refusals: HashMap<String, (String, bool)>,
    /// The versions that were in their state, with when each was seen. A watch often shows one
    /// before its write is answered.
    met: HashMap<String, Vec<(u64, Moment)>>,
    pub(crate) is_under_way: bool,
    pub(super) open: usize,
    present: usize,
    present_and_met: usize,
}

impl PendingWrites {
    pub(super) fn are_done(&self) -> bool {
        self.is_under_way && self.open == 0 && !self.by_object.is_empty()
    }

    /// Whether `object` is in its state only by a status from before it was written.
    pub(crate) fn is_stale(&self, object: &str) -> bool {
        self.latest.get(object).is_some_and(|it| it.is_met && it.is_stale)
    }

    /// Whether old statuses are all that the step still waits on.
    pub(crate) fn are_only_stale(&self) -> bool {
        let open = self.by_object.iter().filter(|(_, it)| it.done.is_none()).map(|it| it.0);
        let unmet = self.latest.values().filter(|it| !it.is_gone && (!it.is_met || it.is_stale));
        let awaited = match self.by_object.is_empty() {
            true => Vec::from_iter(unmet.map(|it| &it.object)),
            false => Vec::from_iter(open),
        };
        !awaited.is_empty() && awaited.into_iter().all(|it| self.is_stale(it))
    }

    pub(super) fn all_met(&self, fewest: u32) -> bool {
        self.is_under_way && self.present >= fewest as usize && self.present_and_met == self.present
    }

    pub(super) fn apply(&mut self, at: Moment, event: &Event) {
        match event {
            Event::ObjectRefused { object, message, is_expected, .. } => {
                self.refusals.insert(object.clone(), (message.clone(), *is_expected));
                self.finish(object, Some(at));
            }
            Event::OpUnderWay { .. } => self.is_under_way = true,
            Event::ObjectRequested { object, due, is_awaited, .. } => {
                let write =
                    PendingWrite { due: *due, is_awaited: *is_awaited, done: None, written: None };
                let earlier = self.by_object.insert(object.clone(), write);
                self.open +=
                    usize::from(earlier.as_ref().is_none_or(|earlier| earlier.done.is_some()));
                if let Some(earlier) = earlier {
                    self.earlier.push((object.clone(), earlier));
                }
            }
            Event::ObjectWritten { object, version, .. } => {
                let Some(write) = self.by_object.get_mut(object) else { return };
                write.written = Some(*version);
                let mut met = self.met.remove(object).into_iter().flatten();
                // A write that changed nothing finds the state there already.
                let seen = met
                    .find(|(seen, _)| seen >= version)
                    .map(|(_, seen)| if seen < write.due { at } else { seen });
                let done = if write.is_awaited { seen } else { Some(at) };
                self.finish(object, done);
            }
            Event::ObjectSeen(sighting) => self.see(at, sighting),
            _ => {}
        }
    }

    fn see(&mut self, at: Moment, sighting: &Sighting) {
        let Sighting { object, version, is_met, .. } = sighting;
        let weights = |it: &Sighting| {
            (usize::from(!it.is_gone), usize::from(!it.is_gone && it.is_met && !it.is_stale))
        };
        let before =
            self.latest.insert(object.clone(), sighting.clone()).as_ref().map_or((0, 0), weights);
        self.present = self.present + weights(sighting).0 - before.0;
        self.present_and_met = self.present_and_met + weights(sighting).1 - before.1;
        match self.by_object.get(object).and_then(|write| write.written) {
            Some(written) => self.finish(object, (*is_met && *version >= written).then_some(at)),
            None if *is_met => self.met.entry(object.clone()).or_default().push((*version, at)),
            None => {}
        }
    }

    fn finish(&mut self, object: &str, done: Option<Moment>) {
        if let Some(write) =
            self.by_object.get_mut(object).filter(|write| write.done.is_none() && done.is_some())
        {
            write.done = done;
            self.open -= 1;
        }
    }
}
