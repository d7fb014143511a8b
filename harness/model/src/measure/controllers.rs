//! What controllers' work queues and the API server's webhooks did in a window.

use std::{collections::BTreeMap, time::Duration};

use super::{Measurements, Window, usage::rises};
use crate::history::{Event, WorkQueue};

#[derive(Debug, Clone)]
pub(crate) struct QueueLoad<'h> {
    pub(crate) component: &'h str,
    pub(crate) name: &'h str,
    /// What it added in the window, with its greatest depth and its longest item there.
    pub(crate) totals: WorkQueue,
}

impl QueueLoad<'_> {
    pub(crate) fn mean_wait(&self) -> Duration {
        Duration::from_micros(self.totals.waited_micros / self.totals.taken.max(1))
    }

    pub(crate) fn mean_work(&self) -> Duration {
        Duration::from_micros(self.totals.worked_micros / self.totals.done.max(1))
    }
}

impl<'h> Measurements<'h> {
    pub(crate) fn queues(&self, window: &Window) -> Vec<QueueLoad<'h>> {
        let (mut latest, mut loads) = (BTreeMap::new(), BTreeMap::<_, WorkQueue>::new());
        for event in self.events() {
            let Event::QueuesScraped { component, period, queues } = event else { continue };
            for (name, now) in queues {
                let key = (component.as_str(), name.as_str());
                // One that has taken fewer items has been started again.
                let before =
                    latest.insert(key, *now).filter(|it| it.taken <= now.taken).unwrap_or_default();
                if window.covers(*period) {
                    let load = loads.entry(key).or_default();
                    let add = |total: u64, of: fn(&WorkQueue) -> u64| {
                        total.saturating_add(of(now).saturating_sub(of(&before)))
                    };
                    *load = WorkQueue {
                        depth: load.depth.max(now.depth),
                        taken: add(load.taken, |it| it.taken),
                        waited_micros: add(load.waited_micros, |it| it.waited_micros),
                        done: add(load.done, |it| it.done),
                        worked_micros: add(load.worked_micros, |it| it.worked_micros),
                        longest_micros: load.longest_micros.max(now.longest_micros),
                    };
                }
            }
        }
        loads
            .into_iter()
            .map(|((component, name), totals)| QueueLoad { component, name, totals })
            .collect()
    }

    /// How often each webhook was passed over, because it gave no answer.
    pub(crate) fn failed_open(&self, window: &Window) -> BTreeMap<&'h str, u64> {
        let all = self.events().filter_map(|event| match event {
            Event::WebhooksTimed { period, failed_open, .. } => {
                Some(failed_open.iter().map(|(name, calls)| (*period, name.as_str(), *calls)))
            }
            _ => None,
        });
        rises(all.flatten(), window)
    }

    /// Each webhook's calls, and how long they took together.
    pub(crate) fn webhooks(&self, window: &Window) -> Vec<(&'h str, u64, Duration)> {
        let readings = |part: fn(&(u64, u64)) -> u64| {
            let all = self.events().filter_map(move |event| match event {
                Event::WebhooksTimed { period, webhooks, .. } => {
                    Some(webhooks.iter().map(move |(name, it)| (*period, name.as_str(), part(it))))
                }
                _ => None,
            });
            rises(all.flatten(), window)
        };
        let micros = readings(|it| it.1);
        let timed = readings(|it| it.0).into_iter().map(|(name, calls)| {
            (name, calls, Duration::from_micros(micros.get(name).copied().unwrap_or(0)))
        });
        timed.collect()
    }
}
