//! The milestones of a pod's start and of its deletion, and the legs between them.

use std::time::Duration;

use crate::{
    base::names::{CONTROLLER_MANAGER, SCHEDULER},
    scenario::Delays,
};

// Indices into a journey's marks.
pub(crate) const ASKED: usize = 0;
pub(crate) const CREATED: usize = 1;
pub(crate) const BOUND: usize = 2;
pub(crate) const RUNNING: usize = 3;
pub(crate) const READY: usize = 4;
pub(crate) const MARKED: usize = 1;
pub(crate) const GONE: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Startup,
    Deletion,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Leg {
    pub(crate) name: &'static str,
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// Who acts during it. Legs that span others have no one owner.
    pub(crate) owner: Option<&'static str>,
    /// Completes "the time passed …".
    pub(crate) when: &'static str,
}

const fn leg(
    name: &'static str,
    from: usize,
    to: usize,
    owner: Option<&'static str>,
    when: &'static str,
) -> Leg {
    Leg { name, from, to, owner, when }
}

pub(crate) const NODE: Option<&str> = Some("node");

static STARTUP: [Leg; 6] = [
    leg("total", ASKED, READY, None, "from the request to Ready"),
    leg("create", ASKED, CREATED, Some(CONTROLLER_MANAGER), "before the pod was created"),
    leg("schedule", CREATED, BOUND, Some(SCHEDULER), "before the pod was bound"),
    leg("run", BOUND, RUNNING, NODE, "between binding and Running"),
    leg("ready", RUNNING, READY, NODE, "between Running and Ready"),
    leg("upstream", CREATED, RUNNING, None, "from first sight to Running"),
];

static DELETION: [Leg; 3] = [
    leg("total", ASKED, GONE, None, "from the request to removal"),
    leg("mark", ASKED, MARKED, Some(CONTROLLER_MANAGER), "before the pod's delete request"),
    leg("remove", MARKED, GONE, NODE, "between the delete request and removal"),
];

impl Route {
    pub(crate) const ALL: [Self; 2] = [Self::Startup, Self::Deletion];

    /// Its name in expectations.
    pub(crate) fn measure(self) -> &'static str {
        if self == Self::Startup { "podStartup" } else { "podDeletion" }
    }

    pub(crate) fn legs(self) -> std::slice::Iter<'static, Leg> {
        match self {
            Self::Startup => STARTUP.iter(),
            Self::Deletion => DELETION.iter(),
        }
    }

    pub(crate) fn part_of(self, delays: Delays) -> Duration {
        if self == Self::Startup { delays.start } else { delays.stop }
    }

    /// The legs that add up to the total.
    pub(crate) fn parts(self) -> impl Iterator<Item = &'static Leg> {
        self.legs().filter(|leg| leg.owner.is_some())
    }

    /// The leg with this name, or else the total.
    pub(crate) fn leg(self, name: &str) -> &'static Leg {
        self.legs().find(|it| it.name == name).unwrap_or(self.total())
    }

    pub(crate) fn total(self) -> &'static Leg {
        &self.legs().as_slice()[0]
    }
}

impl Leg {
    /// Whether it is the controller's part, from the cause to its call.
    pub(crate) fn is_first_part(&self) -> bool {
        self.from == ASKED && self.owner.is_some()
    }

    pub(crate) fn route(&self) -> Route {
        if STARTUP.contains(self) { Route::Startup } else { Route::Deletion }
    }
}

impl Furthest {
    pub(crate) fn mark(self) -> usize {
        match self {
            Self::Unschedulable => CREATED,
            Self::Bound => BOUND,
            Self::Running => RUNNING,
        }
    }
}

/// How far a pod gets that its scenario declares never ready.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Furthest {
    Unschedulable,
    Bound,
    Running,
}
