//! What one operation works with: its clock, its pace and its watches.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use kubegale_model::{
    history::{ClusterState, Event, Moment, OpStart, Verb},
    plan::{Op, OpId, Target},
    scenario::{Owner, Pace, Until, is_secret},
};
use tokio::time::sleep_until;

use super::{Runner, interpreter::Stop};
use crate::{
    client::{ApiError, Connection, Kind},
    error::{Context, Result},
    observe::{ObjectWatch, Scope},
    os::worker::Worker,
};

/// The most calls that an operation has under way.
const AT_ONCE: usize = 32;

pub(super) struct OpContext<'a> {
    pub(super) runner: &'a Runner<'a>,
    pub(super) connection: &'a Connection,
    pub(super) op: &'a Op,
    pub(super) id: OpId,
    pub(super) start: Moment,
    pub(super) stop: Stop,
    /// When the last request is due, as far as that is known yet.
    last_due: Mutex<Moment>,
    /// They stay open until the operation ends.
    watches: Mutex<Vec<Worker>>,
}

impl<'a> OpContext<'a> {
    /// Starts the operation's clock.
    pub(super) fn begin(
        runner: &'a Runner<'a>,
        connection: &'a Connection,
        op: &'a Op,
        id: OpId,
        stop: Stop,
    ) -> Self {
        let start = runner.recorder.record(Event::OpStarted(OpStart::of(id, op).into()));
        Self {
            runner,
            connection,
            op,
            id,
            start,
            stop,
            last_due: Mutex::new(start),
            watches: Mutex::default(),
        }
    }

    pub(super) fn record(&self, event: Event) {
        self.runner.recorder.record(event);
    }

    pub(super) fn now(&self) -> Moment {
        self.runner.recorder.now()
    }

    pub(super) fn seed(&self) -> u64 {
        self.op.place.seed(self.runner.seed)
    }

    pub(super) fn read_state<T>(&self, read: impl FnOnce(&ClusterState) -> T) -> T {
        read(&self.runner.recorder.state().borrow())
    }

    /// Says that all its requests have been made.
    pub(super) fn set_under_way(&self) {
        self.record(Event::OpUnderWay { op: self.id });
    }

    pub(super) fn cut_short(&self, replicas: Option<u32>) {
        self.record(Event::OpCutShort { op: self.id, replicas });
    }

    /// Records that `object` is about to be written. A write that is to be refused causes nothing.
    pub(super) fn request(&self, object: &str, verb: Option<Verb>, due: Moment, is_awaited: bool) {
        let takes_effect = self.op.expected_refusal.is_none();
        let (verb, is_awaited) = (verb.filter(|_| takes_effect), is_awaited && takes_effect);
        self.record(Event::ObjectRequested {
            op: self.id,
            object: object.to_owned(),
            due,
            is_awaited,
            verb,
        });
    }

    pub(super) fn written(&self, object: &str, version: u64) {
        self.record(Event::ObjectWritten { op: self.id, object: object.to_owned(), version });
    }

    /// Records the answer to a write that is meant to be refused.
    pub(super) fn answered(&self, object: &str, answer: Result<u64, ApiError>) -> Result<()> {
        match answer {
            Ok(version) => self.written(object, version),
            Err(ApiError::Refused { code, message }) => {
                let is_expected = self.op.expects(&message);
                // A refusal can quote the data.
                let message = if is_secret(Owner::of(object).kind) {
                    format!("the API server answered {code}")
                } else {
                    message
                };
                self.record(Event::ObjectRefused {
                    op: self.id,
                    object: object.to_owned(),
                    message,
                    is_expected,
                });
            }
            Err(error) => return Err(error).could_not(format!("write {object}")),
        }
        Ok(())
    }

    /// Records the objects at `path` until the operation ends.
    pub(super) async fn watch(
        &self,
        kind: &Kind,
        path: String,
        scope: Scope,
        until: Until,
    ) -> Result<()> {
        self.keep([self.open_watch(kind, path, scope, until).await?]);
        Ok(())
    }

    pub(super) fn keep(&self, watches: impl IntoIterator<Item = Worker>) {
        self.watches.lock().unwrap_or_else(PoisonError::into_inner).extend(watches);
    }

    /// Records them until the worker is dropped.
    pub(super) async fn open_watch(
        &self,
        kind: &Kind,
        path: String,
        scope: Scope,
        until: Until,
    ) -> Result<Worker> {
        let watch = ObjectWatch { kind: kind.clone(), path, op: self.id, scope, until };
        watch.open(&self.runner.environment.control_plane, self.runner.recorder).await
    }

    /// How long its requests span.
    pub(super) fn pacing(&self) -> Duration {
        self.last_due.lock().unwrap_or_else(PoisonError::into_inner).since(self.start)
    }

    pub(super) fn must_finish(&self) -> bool {
        self.op.target.as_ref().is_some_and(Target::outlives_its_phase)
    }

    /// Returns false if the phase's end comes first.
    pub(super) async fn wait_until(&self, due: Moment) -> bool {
        let stop = if self.must_finish() { &Stop::default() } else { &self.stop };
        if self.now() >= due {
            return !stop.is_set();
        }
        let extend = |last: &mut Moment| *last = due.max(*last);
        extend(&mut self.last_due.lock().unwrap_or_else(PoisonError::into_inner));
        stop.allows(sleep_until(self.runner.recorder.instant(due).into())).await
    }

    /// Makes `count` requests at the operation's pace, and returns how many it made before the
    /// phase's end. Each gets its index and when it was due, since a late one is timed from then.
    pub(super) async fn paced<F: Future<Output = Result<()>>>(
        &self,
        count: usize,
        request: impl Fn(usize, Moment) -> F,
    ) -> Result<usize> {
        let made = self.at_pace(self.op.pace, count, true, request).await?;
        if made < count {
            self.cut_short(None);
        }
        Ok(made)
    }

    /// Like [`paced`](Self::paced), but the phase's end makes the rest due at once.
    pub(super) async fn paced_to_the_end<F: Future<Output = Result<()>>>(
        &self,
        count: usize,
        request: impl Fn(usize, Moment) -> F,
    ) -> Result<()> {
        self.at_pace(self.op.pace, count, false, request).await.map(drop)
    }

    pub(super) async fn all_at_once<F: Future<Output = Result<()>>>(
        &self,
        count: usize,
        request: impl Fn(usize, Moment) -> F,
    ) -> Result<()> {
        self.at_pace(Pace::default(), count, false, request).await.map(drop)
    }

    async fn at_pace<F: Future<Output = Result<()>>>(
        &self,
        pace: Pace,
        count: usize,
        may_stop: bool,
        request: impl Fn(usize, Moment) -> F,
    ) -> Result<usize> {
        let (first, mut under_way, mut made) = (self.now(), FuturesUnordered::new(), 0);
        for offset in pace.times(self.seed()).take(count) {
            let due = first.plus(offset);
            let is_due = loop {
                tokio::select! { biased;
                    Some(result) = under_way.next() => result?,
                    is_due = self.wait_until(due), if under_way.len() < AT_ONCE => break is_due,
                }
            };
            if !is_due && may_stop && !offset.is_zero() {
                break;
            }
            under_way.push(request(made, due.min(self.now())));
            made += 1;
        }
        while let Some(result) = under_way.next().await {
            result?;
        }
        Ok(made)
    }
}
