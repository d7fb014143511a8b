//! What a program logged as it died.

use std::{
    fs::File,
    io,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use kubegale_model::history::logs::{Line, Scanner, is_crash, without_colour};

const LINES: usize = 15;
const MAX_LINE_LENGTH: usize = 2000;
/// Room for a dump of every goroutine.
const LOOK_BACK: u64 = 1 << 20;

/// The last lines of a log, or those where a crash began if a stack trace has buried them.
pub(crate) fn log_tail(log: &Path) -> io::Result<Vec<String>> {
    tail(log, 0).map(|text| excerpt(&text))
}

/// The last lines that a command printed. A command sums up at its end, as `go test` and helm do.
pub(crate) fn last_output(log: &Path) -> io::Result<Vec<String>> {
    let text = tail(log, 0)?;
    let lines = Vec::from_iter(text.lines());
    let last = &lines[lines.len().saturating_sub(LINES)..];
    Ok(last.iter().map(|line| truncate_line(&without_colour(line))).collect())
}

/// Whether the log reports a crash, or holds a traceback, past `offset`.
pub(crate) fn tells_of_crash(log: &Path, offset: u64) -> bool {
    let (text, mut scanner) = (tail(log, offset).unwrap_or_default(), Scanner::new(true));
    text.lines()
        .map(without_colour)
        .any(|line| scanner.read(&line) != Line::Routine && is_crash(&line))
}

fn tail(log: &Path, offset: u64) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOOK_BACK).max(offset)))?;
    file.take(LOOK_BACK).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Cuts between words where there are any, since the redactor would not recognise a secret that is cut in two.
fn truncate_line(line: &str) -> String {
    let Some((limit, _)) = line.char_indices().nth(MAX_LINE_LENGTH) else { return line.to_owned() };
    line[..line[..limit].rfind([' ', '"', ',']).unwrap_or(limit)].to_owned()
}

fn excerpt(text: &str) -> Vec<String> {
    let (lines, mut scanner) =
        (Vec::from_iter(text.lines().map(without_colour)), Scanner::new(true));
    let kinds = Vec::from_iter(lines.iter().map(|line| scanner.read(line)));
    let is = |index: &usize, wanted| kinds[*index] == wanted;
    let last_routine = (0..lines.len()).rfind(|index| is(index, Line::Routine));
    let mut since = last_routine.unwrap_or(0)..lines.len();
    let cause = since.clone().find(|&index| is_crash(&lines[index]));
    let cause = cause.or_else(|| since.clone().rfind(|index| is(index, Line::Error)));
    // A Go program follows its complaint about a flag with its whole usage.
    let precedes_usage =
        |index: &usize| lines.get(index + 1).is_some_and(|it| it.starts_with("Usage"));
    let cause =
        cause.or_else(|| since.find(|index| precedes_usage(index) && !is(index, Line::Routine)));
    // With RUST_BACKTRACE, the error that ends a Rust program is followed by its frames.
    let frames =
        (last_routine.unwrap_or(0)..lines.len()).find(|&it| lines[it] == "Stack backtrace:");
    let start =
        frames.unwrap_or(lines.len()).saturating_sub(LINES).min(cause.unwrap_or(usize::MAX));
    lines[start..].iter().take(LINES).map(|line| truncate_line(line)).collect()
}

/// The same, as a paragraph for an error message.
pub(crate) fn last_lines(log: &Path) -> String {
    match log_tail(log) {
        Ok(lines) if lines.is_empty() => format!("{} is empty.", log.display()),
        Ok(lines) => format!("The last lines of {}:\n  | {}", log.display(), lines.join("\n  | ")),
        Err(error) => format!("{} cannot be read: {error}", log.display()),
    }
}

#[cfg(test)]
mod tests {
    use super::excerpt;

    #[test]
    fn a_stack_trace_does_not_bury_the_cause() {
        let (routine, trace) = ("I1225 09:00:00.0 fine\n".repeat(40), "  at frame\n".repeat(90));
        let panic = |place| format!("thread 'main' panicked at {place}:\nit broke\n{trace}");
        let rust = format!("{routine}{}{}", panic("a.rs"), panic("b.rs"));
        assert_eq!(excerpt(&rust)[..2], ["thread 'main' panicked at a.rs:", "it broke"]);
        let klog = format!("E1225 09:00:00.0 old\nF1225 09:00:00.0 fatal\n{trace}");
        assert!(excerpt(&klog)[0].ends_with("fatal"));
        let anyhow = format!("{routine}Error: no file\n\nStack backtrace:\n{trace}");
        assert!(excerpt(&anyhow).contains(&"Error: no file".to_owned()));
        let survived = format!("{}{routine}goodbye", panic("a.rs"));
        assert_eq!(excerpt(&survived).last().unwrap(), "goodbye");
    }
}
