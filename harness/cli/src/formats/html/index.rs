//! The page that leads to several runs.

use std::{os::unix::ffi::OsStrExt, path::Path};

use askama::Template;
use kubegale::{
    Profile,
    report::{Report, Verdict},
};

use crate::{
    formats::{Entry, PAGE, Rendered},
    words,
};

#[derive(Template)]
#[template(path = "index.html")]
struct Page<'a> {
    entries: &'a [Entry],
}

pub(crate) fn index(entries: &[Entry]) -> Rendered {
    Ok(Page { entries }.render()?.into())
}

impl Page<'_> {
    /// A run that did not get as far as a report shows nothing either way.
    fn verdict(&self) -> Verdict {
        let verdicts = self
            .entries
            .iter()
            .map(|it| it.run.as_ref().map_or(Verdict::Inconclusive, |run| run.1.verdict));
        verdicts.max().unwrap_or(Verdict::Inconclusive)
    }

    fn distinct(&self, key: fn(&Entry) -> &str) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        self.entries.iter().map(key).filter(|it| seen.insert(*it)).collect()
    }

    fn scenarios(&self) -> Vec<&str> {
        self.distinct(|it| &it.scenario)
    }

    fn releases(&self) -> Vec<&str> {
        self.distinct(|it| &it.release)
    }

    fn cell(&self, scenario: &str, release: &str) -> Vec<&Entry> {
        self.entries.iter().filter(|it| it.scenario == scenario && it.release == release).collect()
    }

    /// What could make two runs in one cell differ.
    fn peculiarities(report: &Report) -> String {
        let profile = (report.setup.profile != Profile::default())
            .then(|| format!(", {}", report.setup.profile));
        profile
            .into_iter()
            .chain(report.setup.faults.iter().map(|fault| format!(", {fault}")))
            .collect()
    }

    fn link(dir: &Path) -> String {
        let spell = |&byte: &u8| {
            if byte.is_ascii_alphanumeric() || b"-_./".contains(&byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        };
        format!("./{}/{PAGE}", String::from_iter(dir.as_os_str().as_bytes().iter().map(spell)))
    }
}
