//! Turns users' files into text, and counts into words.

use encoding_rs::UTF_8;

use super::{Position, Problem};

/// Returns a file's text with `\n` line ends. It is UTF-8, unless a byte order mark says UTF-16.
pub(crate) fn decode(bytes: &[u8], largest: usize) -> Result<String, Problem> {
    if bytes.len() > largest {
        let message = format!("the file is larger than the limit of {} MiB", largest >> 20);
        return Err(Problem::at(None, message));
    }
    let (text, _, is_damaged) = UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // UTF-16 with no byte order mark reads as UTF-8 that is full of zeros.
    let is_wrong = |c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER);
    let Some(before) = text.find(is_wrong).map(|at| &text[..at]) else { return Ok(text) };
    let line = before.split('\n').count();
    let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
    Err(Problem::at(
        Some(Position { line, column }),
        "this is not UTF-8, nor UTF-16 with a byte order mark: save the file as UTF-8",
    ))
}

pub(crate) fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}
