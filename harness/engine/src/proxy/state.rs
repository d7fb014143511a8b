//! The disturbances that a proxy has yet to make, and what it knows of its target.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use kubegale_model::{
    base::GroupResource,
    history::{Traffic, census::stable_name},
    scenario::{Mishap, Write},
};
use tokio::time::Instant;

use super::request::Collection;

/// A target that has changed nothing for this long, beyond any lag, is at rest.
const QUIET: Duration = Duration::from_secs(2);
const MOST_WRITES_KEPT: usize = 10_000;

/// Called when a disturbance first takes effect.
pub(crate) type OnHit = Box<dyn FnOnce() + Send>;

pub(super) struct Ambush {
    pub(super) mishap: Mishap,
    pub(super) write: Write,
    /// The writes that it lets pass first.
    pub(super) skips: u32,
    pub(super) on_hit: OnHit,
}

pub(super) struct Lag {
    pub(super) time: Duration,
    pub(super) on_hit: Option<OnHit>,
}

impl Lag {
    pub(super) fn hit(&mut self) -> Duration {
        self.on_hit.take().into_iter().for_each(|it| it());
        self.time
    }
}

/// The state of a resource before a write, which `restartOnOld` shows to the target.
pub(super) struct OldView {
    /// Selects the resource.
    pub(super) pattern: String,
    pub(super) revision: String,
    pub(super) lag: Lag,
    /// False until the target has been killed, since the view is for the restarted process.
    pub(super) is_active: bool,
}

/// What one life of the target has done.
#[derive(Default)]
pub(super) struct Life {
    pub(super) watches: BTreeSet<GroupResource>,
    pub(super) leads: bool,
    /// How many refused streamed lists of each collection have not yet been followed by a list.
    refused_streams: HashMap<Collection, usize>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) ambushes: Vec<Ambush>,
    /// These two are keyed by the pattern that selects a resource.
    pub(super) delays: HashMap<String, Lag>,
    pub(super) expiries: HashMap<String, Lag>,
    pub(super) old_views: Vec<OldView>,
    pub(super) next_watches: HashMap<Collection, NextWatch>,
    /// The writes that mark an old view, each with the revision before it once it has come.
    pub(super) marks: Vec<(Write, Option<String>)>,
    /// From a crash's write until the target is dead, it gets no answer.
    pub(super) is_frozen: bool,
    /// From the target's death until its replacement is ready.
    pub(super) is_restarting: bool,
    pub(super) life: Life,
    /// The life that a disturbance ended.
    pub(super) ended_life: Life,
    pub(super) longest_lag: Duration,
    pub(super) traffic: Option<Traffic>,
    pub(super) keeps_writes: bool,
    pub(super) has_streaming_disabled: bool,
    /// The version that the last write of each object gave, while that is needed.
    pub(super) versions: HashMap<Write, String>,
    busy_until: Option<Instant>,
    last_write: Option<Write>,
}

pub(super) enum NextWatch {
    Expired,
    /// It begins this long after the target is at work again.
    Late(Duration),
}

impl State {
    pub(super) fn traffic(&mut self) -> &mut Traffic {
        self.traffic.get_or_insert_default()
    }

    pub(super) fn count_listed(&mut self, resource: &GroupResource, bytes: usize) {
        *self.traffic().list_bytes.entry(resource.plural.clone()).or_default() += bytes as u64;
    }

    /// Only a refusal that kubegale's own flags caused is recorded.
    pub(super) fn record_refused_stream(&mut self, collection: Collection) {
        if self.has_streaming_disabled {
            *self.life.refused_streams.entry(collection).or_default() += 1;
        }
    }

    /// Whether a list of `collection` is the fallback from a refused streamed list. On this release
    /// with its default gates, the target would have received the current state.
    pub(super) fn take_refused_stream(&mut self, collection: &Collection) -> bool {
        let count = self.life.refused_streams.get_mut(collection).filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_some()
    }

    pub(super) fn take_old_view(&mut self, resource: &GroupResource) -> Option<OldView> {
        let is_due = |view: &mut OldView| view.is_active && resource.is_selected_by(&view.pattern);
        self.old_views.extract_if(.., is_due).next()
    }

    pub(super) fn stay_busy(&mut self, time: Duration) {
        self.busy_until = self.busy_until.max(Some(Instant::now() + time));
    }

    /// Takes out the ambush that `write` springs, of those before or after the API server.
    pub(super) fn spring(&mut self, write: &Write, is_made: bool) -> Option<Mishap> {
        let is_due = |it: &Ambush| {
            it.skips == 0 && (it.mishap != Mishap::Refusal) == is_made && it.write.matches(write)
        };
        let sprung = self.ambushes.iter().position(is_due).map(|it| self.ambushes.remove(it));
        if is_made {
            let passed = self.ambushes.iter_mut().filter(|it| it.write.matches(write));
            passed.for_each(|it| it.skips = it.skips.saturating_sub(1));
        }
        let Ambush { mishap, on_hit, .. } = sprung?;
        on_hit();
        self.stay_busy(Duration::ZERO);
        self.is_frozen |= mishap == Mishap::Crash;
        Some(mishap)
    }

    pub(super) fn note_change(&mut self, write: &Write) {
        self.stay_busy(Duration::ZERO);
        self.last_write = Some(write.clone());
        if self.keeps_writes && self.traffic().writes.len() < MOST_WRITES_KEPT {
            let (name, namespace) = (stable_name(&write.name), stable_name(&write.namespace));
            self.traffic().writes.push(Write { name, namespace, ..write.clone() });
        }
    }

    /// Whether it watches and leads again, if it did before a disturbance ended it.
    pub(super) fn is_back(&self) -> bool {
        let Self { life, ended_life, .. } = self;
        !self.is_frozen
            && (life.leads || !ended_life.leads)
            && (!life.watches.is_empty() || ended_life.watches.is_empty())
    }

    /// What it is doing, unless it has been quiet since `since` or longer.
    pub(super) fn unrest(&self, since: Instant) -> Option<String> {
        if self.is_restarting {
            return Some("it has not become ready since it was killed".to_owned());
        }
        if !self.is_back() {
            return Some(
                "it has not taken up its watches and its Lease since it was killed".to_owned(),
            );
        }
        let rests_at = self.busy_until.unwrap_or(since).max(since) + QUIET + self.longest_lag;
        (Instant::now() < rests_at).then(|| match &self.last_write {
            Some(write) => format!("it keeps changing objects, last by {write}"),
            None => "it is still starting".to_owned(),
        })
    }
}
