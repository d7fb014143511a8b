//! A run's folder.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use kubegale_model::{
    history::History,
    report::{Report, detail::Detail, examine, judge},
};

use crate::error::{Context, Error, Result};

pub(super) const HISTORY: &str = "history.jsonl";

/// A new folder below `out`, named for the scenario and the time in UTC.
pub(crate) fn create(out: Option<&Path>, scenario: &str) -> Result<PathBuf> {
    let out = out.unwrap_or(Path::new("kubegale-runs"));
    let action = format!("create a folder in {}", out.display());
    fs::create_dir_all(out).could_not(&action)?;
    let name = format!("{scenario}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let mut dir = out.join(&name);
    for number in 2.. {
        match fs::create_dir(&dir) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                dir = out.join(format!("{name}-{number}"))
            }
            created => return created.map(|()| dir).could_not(action),
        }
    }
    Ok(dir)
}

/// Judges a saved run again, from its history alone. Nothing in `dir` is changed.
pub fn check(dir: impl AsRef<Path>) -> Result<Report> {
    Ok(judge(&read(dir.as_ref())?))
}

fn read(dir: &Path) -> Result<History> {
    let path = if dir.is_file() { dir.to_owned() } else { dir.join(HISTORY) };
    let refuse = |why: String| Error::bad_input(format!("{}: {why}", path.display()));
    let file = fs::File::open(&path)
        .map_err(|error| refuse(format!("{error}; name the folder of one run")))?;
    History::parse(io::BufReader::new(file)).map_err(|error| refuse(error.to_string()))
}

/// Judges from the file and not from memory, so that `check` is sure to agree.
pub(super) fn write_report(dir: &Path) -> Result<(Report, Detail)> {
    let (report, detail) =
        examine(&read(dir).map_err(|error| Error::environment(error.to_string()))?);
    let path = dir.join("report.json");
    let action = format!("write {}", path.display());
    fs::write(&path, serde_json::to_string_pretty(&report).could_not(&action)? + "\n")
        .could_not(&action)?;
    Ok((report, detail))
}
