use std::{fmt, path::PathBuf};

use kubegale_model::base::{Invalid, Redactor};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose problem an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The scenario or an option is wrong.
    BadInput,
    /// The cluster or the machine failed.
    Environment,
    /// The caller asked to stop.
    Interrupted,
}

/// Why there is no whole run to judge. A missed expectation is a verdict, not an error.
#[derive(thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
    /// The folder and the `Run` so far. The testbed gives the latter its type back.
    pub(crate) evidence: Option<(PathBuf, Box<dyn std::any::Any + Send + Sync>)>,
    /// The `Search` so far, if the error ended one.
    pub(crate) search: Option<Box<dyn std::any::Any + Send + Sync>>,
}

impl Error {
    pub(crate) fn bad_input(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::BadInput, ..Self::environment(message) }
    }

    pub(crate) fn environment(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Environment,
            message: message.into(),
            source: None,
            evidence: None,
            search: None,
        }
    }

    pub(crate) fn interrupted() -> Self {
        Self { kind: ErrorKind::Interrupted, ..Self::environment("interrupted") }
    }

    /// Drops the source if the message changes, since the source has the original text.
    pub(crate) fn map_message(self, map: impl FnOnce(&str) -> String) -> Self {
        let message = map(&self.message);
        let source = self.source.filter(|_| message == self.message);
        Self { message, source, ..self }
    }

    pub(crate) fn redact(self, redactor: &Redactor) -> Self {
        self.map_message(|message| redactor.redact(message).into_owned())
    }

    /// Whose problem it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

// Tests show errors through `unwrap` and `?`, where a quoted log is unreadable once escaped.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)?;
        self.evidence.iter().try_for_each(|(dir, _)| write!(f, "\nevidence: {}", dir.display()))
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::bad_input(invalid.to_string())
    }
}

pub(crate) trait Context<T> {
    /// Makes an environment error that reads "could not `action`: cause".
    fn could_not(self, action: impl fmt::Display) -> Result<T>;
}

impl<T, E: std::error::Error + Send + Sync + 'static> Context<T> for Result<T, E> {
    fn could_not(self, action: impl fmt::Display) -> Result<T> {
        self.map_err(|error| {
            let message = format!("could not {action}: {}", with_causes(&error));
            Error { source: Some(Box::new(error)), ..Error::environment(message) }
        })
    }
}

pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |cause| cause.source()).map(|c| c.to_string())
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
