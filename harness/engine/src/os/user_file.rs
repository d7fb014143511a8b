//! Reads a file that a scenario names, however large it is.

use std::{fmt::Display, fs::File, io::Read, path::Path};

use kubegale_model::base::Problem;

use crate::error::{Error, Result};

const MOST_LISTED: usize = 20;

/// `parse` gets up to one byte more than `largest`, so that it can refuse the file for its size.
pub(crate) fn read<T>(
    path: &Path,
    largest: usize,
    parse: impl FnOnce(&[u8]) -> Result<T, Vec<Problem>>,
) -> Result<T> {
    let placed = |why: &dyn Display| format!("{}: {why}", path.display());
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|it| it.take(largest as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| Error::bad_input(placed(&error)))?;
    parse(&bytes).map_err(|problems| refusal(&Vec::from_iter(problems.iter().map(|it| placed(it)))))
}

/// One error with a line for each of the first problems.
pub(crate) fn refusal(problems: &[impl Display]) -> Error {
    let mut lines = Vec::from_iter(problems.iter().take(MOST_LISTED).map(ToString::to_string));
    if problems.len() > MOST_LISTED {
        lines.push(format!("and {} more", problems.len() - MOST_LISTED));
    }
    Error::bad_input(lines.join("\n"))
}
