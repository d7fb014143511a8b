//! The page of each measure over many runs.

use askama::Template;
use kubegale_model::report::trend::{Line, Trend};

use super::chart::Chart;
use crate::{formats::Rendered, output::shortened, words};

#[derive(Template)]
#[template(path = "trend.html")]
struct Page<'a> {
    trends: &'a [Trend],
}

pub(crate) fn of_trends(trends: &[Trend]) -> Rendered {
    Ok(Page { trends }.render()?.into())
}

impl Page<'_> {
    /// The chief measures and those that turned, or else the others.
    fn charts(trend: &Trend, are_shown: bool) -> Vec<Chart> {
        let is_shown = |it: &&Line| (it.is_chief || !it.turns.is_empty()) == are_shown;
        trend.measures.iter().filter(is_shown).map(|it| Chart::over_runs(it, &trend.runs)).collect()
    }
}
