//! Which call one pod needs next: the difference between its runtime and the API server.

use jiff::Timestamp;
use kubegale_model::history::PodPhase;

use super::{
    events::{self, Notice},
    patch,
    runtime::{Runtime, Scene, Step},
    script::Script,
    spec::Pod,
    status::{Status, progress},
};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Write {
    /// A patch, in JSON.
    Status(String),
    /// The DELETE with no grace that removes the pod.
    Remove,
}

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    Write(Write),
    Wait(Option<Timestamp>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// With the pod's resource version after the write.
    Written(u64),
    /// The pod is gone, or another has its name.
    Gone,
    /// Someone else wrote first.
    Overtaken,
    Failed,
}

#[derive(Debug)]
enum Sent {
    Status { status: Box<Status>, version: u64 },
    Remove,
}

#[derive(Debug)]
pub(super) struct Lifecycle {
    runtime: Runtime,
    /// The latest status that the API server took from us, or had when we came.
    published: Status,
    /// The version that our latest write made. Only a later one can need repair.
    written: u64,
    /// A version that is known to be out of date. Nothing is written until a later one is seen.
    overtaken: u64,
    under_way: Option<Sent>,
    /// A write that got no answer may or may not have been made.
    is_in_doubt: bool,
    is_done: bool,
    has_announced_stop: bool,
}

impl Lifecycle {
    pub(super) fn new(pod: &Pod, runtime: Runtime) -> Self {
        Self {
            runtime,
            published: pod.status.our_part(),
            written: 0,
            overtaken: 0,
            under_way: None,
            is_in_doubt: false,
            is_done: false,
            has_announced_stop: false,
        }
    }

    pub(super) fn is_terminal(&self) -> bool {
        self.runtime.phase().is_terminal()
    }

    /// Whether one made anew from `pod` would do the same from here on.
    pub(super) fn is_told_by(&self, pod: &Pod) -> bool {
        let is_current =
            pod.metadata.version() >= self.written && pod.metadata.version() > self.overtaken;
        is_current
            && !self.is_in_doubt
            && !self.is_done
            && self.runtime.is_untroubled()
            && self.published == pod.status.our_part()
    }

    /// Follows a status that someone took further than we have: the garbage collector failing the
    /// pod, or the last write of a daemon before us.
    pub(super) fn see(&mut self, pod: &Pod, now: Timestamp) {
        let (theirs, ours) = (pod.status.phase, self.runtime.phase());
        let has_other_address =
            pod.status.pod_ip.is_some() && pod.status.pod_ip.as_ref() != self.runtime.pod_ip();
        if progress(theirs) > progress(ours)
            || (theirs.is_terminal() && theirs != ours && !self.published.phase.is_terminal())
            || (has_other_address && self.published.pod_ip.is_none())
        {
            (self.runtime, self.published) = (Runtime::new(pod, now), pod.status.our_part());
        }
    }

    /// Call [`finish`](Self::finish) after each write, before asking again.
    pub(super) fn next(&mut self, scene: Scene<'_>, notices: &mut Vec<Notice>) -> Next {
        if self.is_done || scene.pod.metadata.version() <= self.overtaken {
            return Next::Wait(None);
        }
        let Scene { pod, script, now, .. } = scene;
        let is_instant = script.is_instant();
        self.runtime.notice(scene);
        let wake = loop {
            if self.runtime.is_stopping()
                && !std::mem::replace(&mut self.has_announced_stop, true)
                && script.has_events()
            {
                notices.extend(events::stopping(&self.published));
            }
            if !is_instant && let Some(write) = self.status_write(pod, script, now) {
                return Next::Write(write);
            }
            if let Step::Wait(until) = self.runtime.step(scene) {
                break until;
            }
        };
        let must_remove =
            pod.metadata.is_deleting() && pod.metadata.deletion_grace_period_seconds != Some(0);
        // Nobody would see the status of a pod that is about to vanish.
        let is_worth_showing = match self.is_terminal() {
            true => !must_remove || !pod.metadata.finalizers.is_empty(),
            false => !self.runtime.is_stopping() && !self.runtime.is_starting(),
        };
        if is_instant
            && is_worth_showing
            && let Some(write) = self.status_write(pod, script, now)
        {
            return Next::Write(write);
        }
        if self.is_terminal() && must_remove {
            self.under_way = Some(Sent::Remove);
            return Next::Write(Write::Remove);
        }
        Next::Wait(wake)
    }

    fn status_write(&mut self, pod: &Pod, script: &Script, now: Timestamp) -> Option<Write> {
        let has_drifted = pod.metadata.version() > self.written
            && match self.published.phase.is_terminal() {
                true => !pod.status.phase.is_terminal(),
                false => !pod.status.shows(&self.published),
            };
        if has_drifted {
            self.runtime.overrule(&pod.status, now);
        }
        let (status, is_repair) = (self.runtime.status(), has_drifted || self.is_in_doubt);
        let is_settled = self.published.phase.is_terminal() || status == self.published;
        if is_settled && !is_repair {
            return None;
        }
        let blank = Status { phase: PodPhase::Unknown, ..Status::default() };
        let version = self.written.max(pod.metadata.version());
        let patch = patch::status(
            pod,
            version,
            &status,
            if is_repair { &blank } else { &self.published },
            script.is_dual_stack(),
        );
        self.under_way = Some(Sent::Status { status: Box::new(status), version });
        Some(Write::Status(patch))
    }

    /// Returns the Events that the write gave cause for.
    pub(super) fn finish(&mut self, outcome: Outcome, pod: &Pod, script: &Script) -> Vec<Notice> {
        match (self.under_way.take(), outcome) {
            (Some(Sent::Status { status, .. }), Outcome::Written(version)) => {
                (self.written, self.is_in_doubt) = (version, false);
                let earlier = std::mem::replace(&mut self.published, *status);
                return events::between(&earlier, &self.published, pod, script);
            }
            (Some(Sent::Status { version, .. }), Outcome::Overtaken) => self.overtaken = version,
            (Some(Sent::Status { .. }), Outcome::Failed) => self.is_in_doubt = true,
            (Some(Sent::Remove), Outcome::Written(_)) | (_, Outcome::Gone) => self.is_done = true,
            _ => {}
        }
        Vec::new()
    }
}
