//! Reads a component's log, a period at a time.

use std::{
    collections::VecDeque,
    fs::File,
    io,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::Instant,
};

use kubegale_model::{
    base::Redactor,
    history::{
        LogReading, Period,
        logs::{Digest, Line, Scanner, without_colour},
    },
    scenario::{AllowedLog, Scenario},
};

use crate::os::log_spool::compute_max_log_bytes;

/// Only so much of a line is read. The severity stands at its start.
const LONGEST_LINE: u64 = 1 << 20;
/// Converts the limit of a log from bytes to lines, since the time to read it depends on those.
const BYTES_PER_LINE: u64 = 100;

/// What the file holds now past `offset`, and nothing that is written later.
pub(super) fn added_since(offset: u64, path: &Path) -> io::Result<impl BufRead + use<>> {
    let mut file = File::open(path)?;
    let unread = file.metadata()?.len().checked_sub(offset);
    let unread = unread.ok_or_else(|| io::Error::other("it was cut short"))?;
    file.seek(SeekFrom::Start(offset))?;
    Ok(BufReader::new(file.take(unread)))
}

pub(crate) struct LogCursor {
    component: String,
    path: PathBuf,
    offset: u64,
    line: u64,
    /// Whether the line at `offset` has been counted, though it had no end yet.
    is_counted: bool,
    is_users: bool,
    scanner: Scanner,
    /// The offsets at which its program was started again, and may print its banner again.
    starts: VecDeque<u64>,
    rules: Vec<AllowedLog>,
    redactor: Redactor,
    creation_time: Instant,
}

impl LogCursor {
    pub(crate) fn new(
        component: &str,
        path: PathBuf,
        scenario: &Scenario,
        redactor: &Redactor,
    ) -> Self {
        let is_users = scenario.processes.contains_key(component);
        Self {
            component: component.to_owned(),
            path,
            offset: 0,
            line: 0,
            is_counted: false,
            is_users,
            scanner: Scanner::new(is_users),
            starts: VecDeque::new(),
            rules: scenario.allow_logs.clone(),
            redactor: redactor.clone(),
            creation_time: Instant::now(),
        }
    }

    pub(crate) fn component(&self) -> &str {
        &self.component
    }

    /// Call it just before the program starts.
    pub(crate) fn note_start(&mut self) {
        self.starts.extend(self.path.metadata().map(|it| it.len()));
    }

    /// The lines that have been added since the last call. One with no end yet counts only if it
    /// is an error already.
    pub(crate) fn read(&mut self, period: Period) -> LogReading {
        let (component, rules, redactor) =
            (self.component.clone(), self.rules.clone(), self.redactor.clone());
        let mut reading = LogReading::empty(&component, period);
        let [mut errors, mut unread] = [(); 2].map(|()| Digest::new(&component, &rules, &redactor));
        if let Err(error) = self.read_into(&mut reading, &mut errors, &mut unread) {
            reading.problem = Some(error.to_string());
        }
        LogReading { errors: errors.into_lines(), unread: unread.into_lines(), ..reading }
    }

    fn read_into(
        &mut self,
        reading: &mut LogReading,
        errors: &mut Digest<'_>,
        unread: &mut Digest<'_>,
    ) -> io::Result<()> {
        let mut file = added_since(self.offset, &self.path)?;
        let mut bytes = Vec::new();
        let max_line_count = compute_max_log_bytes(self.creation_time.elapsed()) / BYTES_PER_LINE;
        loop {
            if self.is_users && self.line >= max_line_count {
                return Err(io::Error::other(format!(
                    "it exceeds the limit of {max_line_count} lines"
                )));
            }
            bytes.clear();
            let mut length = file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)?;
            let is_open = !bytes.ends_with(b"\n") && (length as u64) < LONGEST_LINE;
            let is_cut = !bytes.ends_with(b"\n") && !is_open;
            if is_cut {
                length += file.skip_until(b'\n')?;
            }
            while self.starts.pop_front_if(|start| *start <= self.offset).is_some() {
                self.scanner = Scanner::new(self.is_users);
            }
            let text = String::from_utf8_lossy(&bytes);
            let (text, mut scanner) = (without_colour(text.trim_end()), self.scanner);
            let kind = scanner.read(&text);
            if is_open && (self.is_counted || kind != Line::Error) {
                return Ok(());
            }
            if !is_open {
                (self.offset, self.scanner) = (self.offset + length as u64, scanner);
            }
            if std::mem::replace(&mut self.is_counted, is_open) {
                continue;
            }
            self.line += 1;
            reading.lines += 1;
            reading.understood += u64::from(matches!(kind, Line::Routine | Line::Error));
            match kind {
                Line::Error => errors.add(self.line, &text),
                Line::Unread => unread.add(self.line, &text),
                Line::Routine | Line::NoEntry => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    fn cursor_on(file: &tempfile::NamedTempFile) -> LogCursor {
        LogCursor::new("etcd", file.path().to_owned(), &Scenario::new("logs"), &Redactor::default())
    }

    #[test]
    fn each_line_is_read_once_and_keeps_its_number() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut cursor = cursor_on(&file);
        let long = "x".repeat(3 << 20);
        write!(file, "I0101 00:00:00.0 {long}\n\tmore\nE01").unwrap();
        let first = cursor.read(Period::Boot);
        assert_eq!((first.lines, first.understood, first.errors.len()), (2, 1, 0));

        let mut errors = |text: &str| {
            write!(file, "{text}").unwrap();
            Vec::from_iter(
                cursor.read(Period::Setup).errors.into_iter().map(|it| (it.line, it.text)),
            )
        };
        assert_eq!(errors("01 00:00:00.0 no end"), [(3, "E0101 00:00:00.0 no end".into())]);
        assert_eq!(errors(" yet"), []);
        assert_eq!(errors("\nE0101 00:00:00.0 next\n"), [(4, "E0101 00:00:00.0 next".into())]);

        file.as_file().set_len(0).unwrap();
        assert!(cursor.read(Period::Phase(0)).problem.is_some());
    }

    #[test]
    fn a_huge_error_is_quoted_in_part_and_huge_json_is_not_passed_over() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let long = "x".repeat(3 << 20);
        writeln!(file, "{{\"msg\":\"{long}\",\"level\":\"error\"}}\nE0101 00:00:00.0 {long}")
            .unwrap();
        let reading = cursor_on(&file).read(Period::Boot);
        assert_eq!(Vec::from_iter(reading.unread.iter().map(|it| it.line)), [1]);
        assert_eq!(
            Vec::from_iter(reading.errors.iter().map(|it| (it.line, it.text.chars().count()))),
            [(2, 2000)]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn however_the_writes_are_cut_each_error_is_found_once(cuts in prop::collection::vec(1..30_usize, 120)) {
            const LOG: &str = "I0101 00:00:00.0 é\nE0101 00:00:00.0 é\r\n\n{\"level\":\"error\"}\n{\"ts\":1,\"v\":0}\npanic: é\n";
            let mut file = tempfile::NamedTempFile::new().unwrap();
            let mut cursor = cursor_on(&file);
            let (mut rest, mut lines, mut errors) = (LOG.as_bytes(), 0, Vec::new());
            for cut in cuts {
                file.write_all(rest.split_off(..cut.min(rest.len())).unwrap()).unwrap();
                let reading = cursor.read(Period::Boot);
                lines += reading.lines;
                errors.extend(reading.errors.iter().map(|it| it.line));
            }
            prop_assert_eq!((lines, errors), (6, vec![2, 4, 6]));
        }
    }
}
