//! The files that are made from a judged run.

mod csv;
pub(crate) mod html;
mod junit;
pub(crate) mod markdown;
mod perfdash;
pub(crate) mod step_summary;

use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use kubegale::report::{Report, SearchReport};
use kubegale_model::report::detail::Detail;

use crate::{github, outcome::Failure};

pub(crate) const PAGE: &str = "report.html";

type Rendered = Result<Vec<u8>, Box<dyn std::error::Error>>;

/// One run of several, for their index.
pub(crate) struct Entry {
    pub(crate) scenario: String,
    pub(crate) release: String,
    /// Relative to the index, with the run's report. `None` if it did not get so far.
    pub(crate) run: Option<(PathBuf, Report)>,
}

pub(crate) fn json(report: &Report) -> Result<String, Failure> {
    serde_json::to_string_pretty(report)
        .map(|it| it + "\n")
        .map_err(|error| Failure::environment(error.to_string()))
}

/// Tells GitHub Actions of a run, if this is one of its steps.
pub(crate) fn announce(report: &Report) {
    github::annotate_run(report);
    github::add_to_summary(&markdown::of_run(report));
}

pub(crate) fn write_run(dir: &Path, report: &Report, detail: &Detail) -> Result<(), Failure> {
    write(&dir.join("report.json"), Ok(json(report)?.into()))?;
    write(&dir.join(PAGE), html::of_run(report, detail))?;
    write(&dir.join("junit.xml"), junit::of(report, detail))?;
    write(&dir.join("summary.md"), Ok(markdown::of_run(report).into()))?;
    write(&dir.join("pods.csv"), csv::of(report, detail))?;
    let mut files = perfdash::of(report, detail).into_iter();
    files.try_for_each(|(name, contents)| {
        write(&dir.join("perfdash").join(name), Ok(format!("{contents:#}\n").into()))
    })
}

pub(crate) fn write_search(dir: &Path, report: &SearchReport) -> Result<(), Failure> {
    write(&dir.join(PAGE), html::of_search(report))?;
    write(&dir.join("junit.xml"), junit::of_search(report))?;
    write(&dir.join("summary.md"), Ok(markdown::of_search(report).into()))
}

pub(crate) fn write_index(dir: &Path, entries: &[Entry]) -> Result<PathBuf, Failure> {
    let path = free_page(dir, "index.html");
    write(&path, html::index(entries)).map(|()| path)
}

/// The folder is the user's choice, and may have a page of theirs with that name.
pub(crate) fn free_page(dir: &Path, name: &str) -> PathBuf {
    let is_theirs = fs::read_to_string(dir.join(name)).is_ok_and(|page| !page.contains(html::MARK));
    dir.join(if is_theirs { format!("kubegale-{name}") } else { name.to_owned() })
}

/// By a rename, so that a full disk leaves the old file, and a link in a downloaded run leads nowhere.
pub(crate) fn write(path: &Path, contents: Rendered) -> Result<(), Failure> {
    let write = || -> Result<(), Box<dyn std::error::Error>> {
        let folder =
            path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(folder)?;
        file.write_all(&contents?)?;
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(|error| {
        Failure::environment(format!("could not write {}: {error}", path.display()))
    })
}
