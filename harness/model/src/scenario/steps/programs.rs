//! What a step does to a process, or to a component of the control plane.

use serde::{Deserialize, Serialize};

/// One of the six steps on a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is the step of that name")]
pub enum ProcessAction {
    Start,
    Stop,
    Restart,
    Kill,
    Pause,
    Resume,
}

impl ProcessAction {
    /// Whether the process that was running ends.
    pub fn ends_it(self) -> bool {
        matches!(self, Self::Stop | Self::Restart | Self::Kill)
    }

    /// Whether a new process starts.
    pub fn starts_it(self) -> bool {
        matches!(self, Self::Start | Self::Restart)
    }

    /// Whether the program runs after the step.
    pub fn leaves_it_running(self) -> bool {
        self.starts_it() || self == Self::Resume
    }
}

/// The program that a step names, and whether the step is only for its leader, as in `operator/leader`.
pub fn program_in(target: &str) -> (&str, bool) {
    target.strip_suffix("/leader").map_or((target, false), |name| (name, true))
}
