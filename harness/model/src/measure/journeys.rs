//! One pod's start or deletion, from its cause to its end.

use std::time::Duration;

use crate::{
    history::{Moment, PodState},
    scenario::legs::{ASKED, Leg, Route},
};

/// How the start of a journey is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The runner asked for it, so its start is exact.
    Request,
    /// A watch showed what made it due.
    Watched,
    /// No controller owed it. It starts with the call that created or deleted the pod, and so has
    /// no first leg.
    Direct,
    /// An owner that is not watched made the pod. It was due between this moment, if there is one,
    /// and when the pod was first seen.
    Unknown(Option<Moment>),
}

/// One pod's start or deletion, from when it was due.
#[derive(Debug, Clone)]
pub(crate) struct Journey<'h> {
    pub(crate) route: Route,
    pub(crate) workload: &'h str,
    /// The pod as last seen on this journey; `None` while no pod has taken it up.
    pub(crate) pod: Option<&'h PodState>,
    pub(crate) marks: [Option<Moment>; 5],
    pub(crate) cause: Cause,
    /// When it was called off, by a change in the other direction or by the run's end.
    pub(crate) withdrawn: Option<Moment>,
    /// Whether it fell due after the last step, and the run ended before it did.
    pub(crate) is_too_late: bool,
    /// Whether it was still under way when the runner gave up on its workload.
    pub(crate) overdue: bool,
    /// Why the scheduler at some time found no node for it.
    pub(crate) had_no_node: Option<&'h str>,
    /// What a Warning Event says keeps it from finishing.
    pub(crate) obstacle: Option<&'h str>,
}

impl<'h> Journey<'h> {
    pub(super) fn new(route: Route, workload: &'h str, at: Moment, cause: Cause) -> Self {
        Self {
            route,
            workload,
            pod: None,
            marks: [Some(at), None, None, None, None],
            cause,
            withdrawn: None,
            is_too_late: false,
            overdue: false,
            had_no_node: None,
            obstacle: None,
        }
    }

    pub(crate) fn asked(&self) -> Moment {
        self.marks[ASKED].unwrap_or_default()
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.marks[self.route.total().to].is_some()
    }

    pub(crate) fn is_unbound(&self) -> bool {
        self.pod.is_none_or(|pod| pod.node.is_none())
    }

    /// The first part of its route that it has not finished.
    pub(crate) fn stopped_on(&self) -> Option<&'static Leg> {
        self.route.parts().find(|leg| self.marks[leg.to].is_none())
    }

    pub(super) fn is_under_way(&self) -> bool {
        !self.is_finished() && self.withdrawn.is_none()
    }

    /// A watch can skip states, so reaching a mark passes all before it.
    pub(super) fn reach(&mut self, mark: usize, at: Moment) {
        for mark in &mut self.marks[..=mark] {
            mark.get_or_insert(at);
        }
    }

    /// Whether it went through `leg` with no start to time it from.
    pub(crate) fn lacks_start(&self, leg: &Leg) -> bool {
        self.marks[leg.to].is_some()
            && match self.cause {
                Cause::Request | Cause::Watched => false,
                Cause::Direct => leg.is_first_part(),
                Cause::Unknown(_) => leg.from == ASKED,
            }
    }

    /// The time on `leg` as it was seen, if both of its ends are known.
    pub(crate) fn time_on(&self, leg: &Leg) -> Option<Duration> {
        let time = self.marks[leg.to]?.since(self.marks[leg.from]?);
        (!self.lacks_start(leg)).then_some(time)
    }
}
