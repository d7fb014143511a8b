//! How a command ends.

use kubegale::{ErrorKind, report::Verdict};

use crate::output::{self, BAD, plain};

/// The exit statuses. They are part of the public surface.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Pass = 0,
    Fail = 1,
    BadInput = 2,
    Environment = 3,
    Inconclusive = 4,
    Interrupted = 130,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Inconclusive => Self::Inconclusive,
            Verdict::Fail => Self::Fail,
        }
    }
}

impl From<ErrorKind> for Status {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::BadInput => Self::BadInput,
            ErrorKind::Interrupted => Self::Interrupted,
            _ => Self::Environment,
        }
    }
}

/// An end without a verdict.
pub(crate) struct Failure {
    pub(crate) status: Status,
    /// Ready for the terminal.
    pub(crate) text: String,
}

impl Failure {
    fn new(status: Status, message: &str) -> Self {
        let lines: Vec<_> = message.lines().map(plain).collect();
        Self { status, text: format!("{BAD}error{BAD:#}: {}\n", lines.join("\n")) }
    }

    pub(crate) fn bad_input(message: impl AsRef<str>) -> Self {
        Self::new(Status::BadInput, message.as_ref())
    }

    pub(crate) fn environment(message: impl AsRef<str>) -> Self {
        Self::new(Status::Environment, message.as_ref())
    }

    pub(crate) fn interrupted() -> Self {
        Self { status: Status::Interrupted, text: "interrupted\n".to_owned() }
    }

    pub(crate) fn print(&self) {
        output::to_stderr(&self.text);
    }
}

impl From<kubegale::Error> for Failure {
    fn from(error: kubegale::Error) -> Self {
        match error.kind().into() {
            Status::Interrupted => Self::interrupted(),
            status => Self::new(status, &error.to_string()),
        }
    }
}
