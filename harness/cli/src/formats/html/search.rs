//! The page of an exploration or a sweep.

use askama::Template;
use kubegale::report::SearchReport;

use super::chart::Chart;
use crate::{formats::Rendered, output::shortened, words};

#[derive(Template)]
#[template(path = "search.html")]
struct Page<'a> {
    report: &'a SearchReport,
}

pub(in crate::formats) fn of_search(report: &SearchReport) -> Rendered {
    Ok(Page { report }.render()?.into())
}

impl Page<'_> {
    fn charts(&self, are_chief: bool) -> Vec<Chart> {
        self.report
            .curves
            .iter()
            .filter(|it| it.is_chief == are_chief)
            .map(Chart::over_sizes)
            .collect()
    }
}
