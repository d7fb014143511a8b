//! Pages that need no script, no network and no other file.

mod chart;
mod index;
mod run;
mod search;
mod trend;

use std::fmt;

use askama::filters::{Escaper, Html};
pub(super) use index::index;
pub(super) use run::of_run;
pub(super) use search::of_search;
pub(crate) use trend::of_trends;

use crate::output::plain;

/// In the head of each page that we write.
pub(super) const MARK: &str = r#"<meta name="generator" content="kubegale">"#;

/// What the templates do to every value.
#[derive(Debug, Clone, Copy)]
pub(crate) struct AsText;

impl Escaper for AsText {
    fn write_escaped_str<W: fmt::Write>(&self, to: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(to, &plain(text))
    }
}
