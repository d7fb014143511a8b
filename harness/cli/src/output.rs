//! Writing to the terminal. Colour is dropped where there is none.

use std::io::Write;

use anstyle::{AnsiColor, Style};

use crate::github;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const UNSURE: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

// A closed pipe must not stop a teardown or change the exit status, so errors are dropped.
pub(crate) fn to_stdout(text: &str) {
    let _ = anstream::stdout().write_all(github::disarmed(text).as_bytes());
}

pub(crate) fn to_stderr(text: &str) {
    let _ = anstream::stderr().write_all(github::disarmed(text).as_bytes());
}

/// Text from a file, a log or a cluster, with what a terminal would obey spelt out, and what would
/// reorder a line or make XML invalid.
pub(crate) fn plain(text: impl ToString) -> String {
    let is_active = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut spelt = String::new();
    for c in text.to_string().chars() {
        if is_active(c) { spelt.extend(c.escape_default()) } else { spelt.push(c) }
    }
    spelt
}

/// Cuts a quote that would drown its page. `report.json` has it whole.
pub(crate) fn shortened(line: &str) -> String {
    const LONGEST: usize = 400;
    line.char_indices()
        .nth(LONGEST)
        .map_or(line.to_owned(), |(end, _)| format!("{}…", &line[..end]))
}
