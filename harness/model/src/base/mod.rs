//! What every other module builds on: units, text, versions and names.

mod digest;
mod fault;
mod figure;
mod group_resource;
pub mod names;
mod problem;
pub mod redactor;
#[allow(missing_docs, reason = "only kubegale's own crates use it")]
mod selector;
pub(crate) mod settings;
mod suggest;
mod text;
pub mod units;
mod verdict;
mod version;
pub(crate) mod wildcard;
#[allow(missing_docs, reason = "only kubegale's own crates use it")]
pub mod yaml;

pub use digest::digest;
pub use fault::Fault;
pub use group_resource::GroupResource;
pub use problem::{Invalid, Position, Problem};
pub use redactor::Redactor;
pub use selector::{Labels, Selector};
pub use settings::{Backend, Profile};
pub(crate) use suggest::near_name;
pub use suggest::{nearest_names, unknown_name};
pub(crate) use text::{decode, plural};
pub use verdict::{Unit, Verdict};
pub use version::Version;

/// Text that does not spell the value it should. The message says what would.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(pub(crate) String);
