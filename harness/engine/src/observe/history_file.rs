//! Writes the lines of `history.jsonl`, each through the redactor.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
};

use kubegale_model::{
    base::Redactor,
    history::{Header, HistoryRedactor, Record},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::os::rescan::RescanSchedule;

pub(super) struct HistoryFile {
    path: PathBuf,
    file: BufWriter<File>,
    redactor: Redactor,
    history_redactor: HistoryRedactor,
    schedule: RescanSchedule,
}

impl HistoryFile {
    pub(super) fn create(path: &Path, mut header: Header, redactor: &Redactor) -> io::Result<Self> {
        let schedule = RescanSchedule::new(redactor);
        let history_redactor = HistoryRedactor::new(redactor.clone(), &header);
        history_redactor.redact_header(&mut header);
        let mut file = BufWriter::new(File::create_new(path)?);
        write_line(&mut file, &header)?;
        file.flush()?;
        Ok(Self {
            path: path.to_owned(),
            file,
            redactor: redactor.clone(),
            history_redactor,
            schedule,
        })
    }

    pub(super) fn append(&mut self, mut record: Record) -> io::Result<()> {
        self.history_redactor.redact_record(&mut record);
        write_line(&mut self.file, &record)
    }

    /// Also hides the secrets that were learned after a line was written: from time to time, and
    /// always if `is_final`.
    pub(super) fn flush(&mut self, is_final: bool) -> io::Result<()> {
        self.file.flush()?;
        self.schedule.run_if_due(is_final, || {
            let replacements =
                find_replacements(&self.path, &self.redactor, &mut self.history_redactor)?;
            if !replacements.is_empty() {
                self.file = replace_lines(&self.path, replacements)?;
            }
            Ok(())
        })
    }
}

fn read_lines(path: &Path) -> io::Result<impl Iterator<Item = (usize, io::Result<Vec<u8>>)>> {
    Ok(BufReader::new(File::open(path)?).split(b'\n').enumerate())
}

/// The lines that redaction changes, by index.
fn find_replacements(
    path: &Path,
    redactor: &Redactor,
    history_redactor: &mut HistoryRedactor,
) -> io::Result<BTreeMap<usize, Vec<u8>>> {
    let mut replacements = BTreeMap::new();
    for (index, line) in read_lines(path)? {
        let line = line?;
        let replacement = match index {
            _ if redactor.find_secrets(&line).is_empty() => None,
            0 => edit_line(&line, |header| history_redactor.redact_header(header))?,
            _ => edit_line(&line, |record| history_redactor.redact_record(record))?,
        };
        replacements.extend(replacement.map(|replacement| (index, replacement)));
    }
    Ok(replacements)
}

/// `None` if `edit` changes nothing.
fn edit_line<T: Serialize + DeserializeOwned>(
    line: &[u8],
    edit: impl FnOnce(&mut T),
) -> io::Result<Option<Vec<u8>>> {
    let mut value = serde_json::from_slice(line)?;
    let original = serde_json::to_vec(&value)?;
    edit(&mut value);
    Ok(Some(serde_json::to_vec(&value)?).filter(|edited| *edited != original))
}

/// Replaces the file atomically, and returns the new one.
fn replace_lines(
    path: &Path,
    mut replacements: BTreeMap<usize, Vec<u8>>,
) -> io::Result<BufWriter<File>> {
    let new_path = path.with_extension("new");
    let mut file = BufWriter::new(File::create(&new_path)?);
    for (index, line) in read_lines(path)? {
        file.write_all(&replacements.remove(&index).map_or(line, Ok)?)?;
        file.write_all(b"\n")?;
    }
    file.flush()?;
    std::fs::rename(&new_path, path)?;
    Ok(file)
}

fn write_line(file: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *file, value)?;
    file.write_all(b"\n")
}

#[cfg(test)]
mod tests {
    use kubegale_model::{
        history::{Event, History, Moment},
        scenario::Scenario,
    };

    use super::*;
    use crate::{observe::header, options::Options};

    #[test]
    fn a_secret_that_is_learned_late_leaves_the_earlier_lines() {
        let (directory, redactor) = (tempfile::tempdir().unwrap(), Redactor::default());
        let (path, mut scenario) = (directory.path().join("history.jsonl"), Scenario::new("late"));
        scenario.description = "uses \"hunter2\"".into();
        let mut file =
            HistoryFile::create(&path, header(&scenario, &Options::new(), 0), &redactor).unwrap();
        let create_record = |event| Record { at: Moment(0), event };
        file.append(create_record(Event::Skipped("first \"hunter2\"".into()))).unwrap();
        redactor.learn("\"hunter2\"");
        file.flush(true).unwrap();
        file.append(create_record(Event::RunEnded { records: 1, stopped_by: None })).unwrap();
        file.flush(true).unwrap();

        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.contains("uses [hidden]") && text.contains("first [hidden]"), "{text}");
        assert!(!text.contains("hunter2") && text.lines().count() == 3, "{text}");
        History::parse(text.as_bytes()).unwrap();
    }
}
