//! Reads logs: which lines are entries, how severe each is, and which errors are routine.

mod crash;
mod digest;
mod races;
mod reading;
mod redact;
mod scanner;
mod severity;

pub use crash::is_crash;
pub use digest::Digest;
pub(crate) use digest::shape;
pub(crate) use races::{Race, subject};
pub use reading::{LogLine, LogReading};
pub use redact::UNKNOWN_KIND_ERROR;
pub(crate) use redact::redact_line;
pub use scanner::{Line, Scanner};
pub use severity::without_colour;
