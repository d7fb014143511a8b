//! Finds saved runs.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use kubegale::report::Report;
use kubegale_model::{
    history::History,
    report::{detail::Detail, examine},
};

use crate::outcome::Failure;

/// Downloaded artifacts add a level or two.
const DEEPEST: usize = 4;

pub(crate) fn is_run(path: &Path) -> bool {
    path.is_file() || path.join("history.jsonl").exists()
}

/// The run at `path`, or else those below it, by name.
pub(crate) fn runs(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    let mut found = Vec::new();
    search(path, DEEPEST, &mut found)?;
    if found.is_empty() {
        return Err(Failure::bad_input(format!(
            "{}: there is no history.jsonl in it or below it; name the folder of one run, or one that holds runs",
            path.display()
        )));
    }
    found.sort();
    Ok(found)
}

/// A damaged run is named on standard error, so that the others can still be judged.
pub(crate) fn examine_or_complain(run: &Path) -> Option<(Report, Detail)> {
    let path = if run.is_file() { run.to_owned() } else { run.join("history.jsonl") };
    let file = fs::File::open(&path).map_err(|error| error.to_string());
    let history = file
        .and_then(|it| History::parse(io::BufReader::new(it)).map_err(|error| error.to_string()));
    history
        .map(|it| examine(&it))
        .map_err(|why| Failure::bad_input(format!("{}: {why}", path.display())).print())
        .ok()
}

fn search(path: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<(), Failure> {
    let refuse = |error| Failure::bad_input(format!("{}: {error}", path.display()));
    if is_run(path) {
        found.push(path.to_owned());
    } else if depth > 0 {
        for entry in fs::read_dir(path).map_err(refuse)? {
            let below = entry.map_err(refuse)?.path();
            if below.is_dir() {
                search(&below, depth - 1, found)?;
            }
        }
    }
    Ok(())
}
