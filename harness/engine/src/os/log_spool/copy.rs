//! Appends the new text of each raw log to its redacted copy.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
    time::SystemTime,
};

use kubegale_model::base::{
    Redactor,
    redactor::{PLACEHOLDER, replace_ranges},
};

use super::limit::OutputLimit;

pub(super) const CHUNK_BYTES: usize = 1 << 20;
/// A line that is longer than a chunk is split this far before the chunk's end, so that a secret
/// which begins before the split is seen whole.
const LOOKAHEAD_BYTES: usize = 64 << 10;

pub(super) struct RedactedCopies {
    raw_directory: PathBuf,
    output_directory: PathBuf,
    redactor: Redactor,
    limit: OutputLimit,
    /// By file name.
    positions: BTreeMap<OsString, Position>,
}

#[derive(Default)]
struct Position {
    /// A boot that is repeated replaces its logs.
    creation_time: Option<SystemTime>,
    copied_bytes: u64,
    /// The length of the raw log at the previous call.
    seen_bytes: u64,
}

impl RedactedCopies {
    pub(super) fn new(
        raw_directory: &Path,
        output_directory: &Path,
        redactor: Redactor,
        limit: OutputLimit,
    ) -> Self {
        let (raw_directory, output_directory) =
            (raw_directory.to_owned(), output_directory.to_owned());
        Self { raw_directory, output_directory, redactor, limit, positions: BTreeMap::new() }
    }

    /// Copies the complete lines that the previous call saw, or with `is_final`, everything.
    pub(super) fn append_new_text(&mut self, is_final: bool) -> io::Result<()> {
        self.limit.enforce()?;
        for entry in fs::read_dir(&self.raw_directory)? {
            let entry = entry?;
            let Ok(metadata) = entry.metadata() else { continue };
            let output_path = self.output_directory.join(entry.file_name());
            let position = self.positions.entry(entry.file_name()).or_default();
            let creation_time = Some(metadata.created().unwrap_or(SystemTime::UNIX_EPOCH));
            if position.creation_time != creation_time {
                File::create(&output_path)?;
                *position = Position { creation_time, ..Position::default() };
            }
            let end =
                if is_final { metadata.len() } else { position.seen_bytes.min(metadata.len()) };
            position.seen_bytes = metadata.len();
            if position.copied_bytes < end {
                let mut output = File::options().append(true).open(&output_path)?;
                let range = position.copied_bytes..end;
                position.copied_bytes = search_chunks(
                    &entry.path(),
                    range,
                    is_final,
                    &self.redactor,
                    |text, secrets| {
                        output.write_all(&replace_ranges(
                            text,
                            &split_into_lines(text, secrets),
                            PLACEHOLDER,
                        ))?;
                        self.limit.enforce()
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Empties each copy that holds a secret, so that it is made again.
    pub(super) fn reset_leaking_copies(&mut self) -> io::Result<()> {
        for (name, position) in &mut self.positions {
            let (output_path, mut has_secret) = (self.output_directory.join(name), false);
            search_chunks(&output_path, 0..u64::MAX, true, &self.redactor, |_, secrets| {
                has_secret |= !secrets.is_empty();
                self.limit.enforce()
            })?;
            if has_secret {
                File::create(&output_path)?;
                position.copied_bytes = 0;
            }
        }
        Ok(())
    }
}

/// Leaves the line breaks out of `ranges`, since reports cite the line numbers of the raw log.
fn split_into_lines(text: &[u8], ranges: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    for range in ranges {
        let mut start = range.start;
        for line in text[range.clone()].split(|byte| *byte == b'\n') {
            lines.push(start..start + line.len());
            start += line.len() + 1;
        }
    }
    lines
}

/// Gives `visit` the bytes of `range` in chunks, each with its secrets, and returns the offset after
/// the last. Unless `is_final`, an incomplete last line is left for a later call.
fn search_chunks(
    path: &Path,
    range: Range<u64>,
    is_final: bool,
    redactor: &Redactor,
    mut visit: impl FnMut(&[u8], &[Range<usize>]) -> io::Result<()>,
) -> io::Result<u64> {
    let (mut file, mut offset, mut chunk) = (File::open(path)?, range.start, Vec::new());
    loop {
        chunk.clear();
        file.seek(SeekFrom::Start(offset))?;
        (&file).take((range.end - offset).min(CHUNK_BYTES as u64)).read_to_end(&mut chunk)?;
        let is_last = chunk.len() < CHUNK_BYTES;
        let mut length = match memchr::memrchr(b'\n', &chunk) {
            _ if is_last && is_final => chunk.len(),
            Some(line_end) => line_end + 1,
            None if is_last => return Ok(offset),
            None => CHUNK_BYTES - LOOKAHEAD_BYTES,
        };
        let mut secrets = redactor.find_secrets(&chunk);
        secrets.retain(|secret| secret.start < length);
        length = secrets.last().map_or(length, |secret| length.max(secret.end));
        visit(&chunk[..length], &secrets)?;
        offset += length as u64;
        if is_last {
            return Ok(offset);
        }
    }
}
