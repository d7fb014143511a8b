//! Tells a log's entries from its banners and stack traces, by what stands before each line.

use super::{
    crash::{self, TRACEBACK, is_crash},
    severity::{self, Severity},
};

/// More lines of plain text than this before the first entry are a log with no levels.
const LONGEST_BANNER: u32 = 12;
/// These words never make a line an error. They only keep it from passing for a banner.
const ALARMING: [&str; 12] = [
    "error",
    "fail",
    "fatal",
    "panic",
    "exception",
    "cannot",
    "can't",
    "could not",
    "unable",
    "refused",
    "denied",
    "timed out",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line {
    /// An entry below the level of errors.
    Routine,
    /// An entry at that level or above, or a crash.
    Error,
    /// An entry whose severity cannot be read.
    Unread,
    /// A banner, a stack trace, or the rest of an entry.
    NoEntry,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    /// Before the first entry, after so many lines of text.
    Banner(u32),
    /// Just after an entry, to which a stack trace can belong.
    Entry(Severity),
    /// In an error or a crash, whose further lines can be anything.
    Failure,
    /// In a Python traceback that a routine entry printed. Its last line is not indented.
    Traceback,
    /// In an object that is printed over several lines.
    Object,
    /// Just after a rule or a box, as banners have.
    Frame,
    Elsewhere,
}

#[derive(Debug, Clone, Copy)]
pub struct Scanner {
    place: Place,
    /// Whether the line before announced a traceback.
    expects_traceback: bool,
    /// In the control plane's logs, each entry has a header.
    has_plain_entries: bool,
}

impl Scanner {
    /// For the first line that a program writes. Only a user's program can log plain text.
    pub fn new(is_users: bool) -> Self {
        Self { place: Place::Banner(0), expects_traceback: false, has_plain_entries: is_users }
    }

    /// `line` must have no colour.
    pub fn read(&mut self, line: &str) -> Line {
        if line.trim().is_empty() {
            return Line::NoEntry;
        }
        let line = self.without_margin(line);
        let is_announced = std::mem::take(&mut self.expects_traceback);
        if line == TRACEBACK && is_announced {
            if self.place != Place::Entry(Severity::Error) && self.place != Place::Failure {
                self.place = Place::Traceback;
            }
            return Line::NoEntry;
        }
        let severity = severity::of(line).filter(|_| !crash::is_opening(line));
        if let Some(severity) = severity {
            self.place = Place::Entry(severity);
            // Python's logger prints a handled exception below its entry, unless that is JSON.
            self.expects_traceback = severity != Severity::Info && !line.starts_with('{');
            let is_error = severity == Severity::Error || line.contains(crash::IN_RECONCILER);
            return if is_error { Line::Error } else { Line::Routine };
        }
        if is_crash(line) {
            (self.place, self.expects_traceback) = (Place::Failure, line != TRACEBACK);
            return Line::Error;
        }
        // client-go prints the steps of a slow call below its entry.
        if is_java_preamble(line) || line.starts_with("Trace[") {
            return Line::NoEntry;
        }
        if severity::is_entry(line) {
            self.place = Place::Elsewhere;
            return Line::Unread;
        }
        self.expects_traceback = ["During handling of the above", "The above exception was"]
            .iter()
            .any(|it| line.starts_with(it));
        match !self.has_plain_entries || self.expects_traceback || self.belongs(line) {
            true => Line::NoEntry,
            false => Line::Unread,
        }
    }

    /// Some loggers indent whole entries, and Python indents the traceback of an exception group.
    fn without_margin<'l>(&self, line: &'l str) -> &'l str {
        match line.trim_start() {
            text if !self.has_plain_entries || text.len() == line.len() => line,
            "+ Exception Group Traceback (most recent call last):" => TRACEBACK,
            text if severity::has_whole_header(text) => text,
            _ => line,
        }
    }

    /// Whether plain text is part of a banner, or of the entry above it.
    fn belongs(&mut self, line: &str) -> bool {
        let lower = line.to_lowercase();
        let is_calm = !ALARMING.iter().any(|word| lower.contains(word));
        let is_indented = line.starts_with(char::is_whitespace);
        let is_drawn = !line.starts_with(|c: char| c.is_alphanumeric() || c == '[');
        let has_version = lower.contains("copyright")
            || lower.split(' ').any(|it| it.strip_prefix('v').is_some_and(is_version));
        let (belongs, next) = match self.place {
            Place::Failure | Place::Entry(Severity::Error) => (true, Place::Failure),
            Place::Traceback if is_indented => (true, Place::Traceback),
            Place::Traceback => (true, Place::Elsewhere),
            _ if line == "{" => (true, Place::Object),
            Place::Banner(_) if is_indented || is_drawn => (is_calm, self.place),
            Place::Banner(lines) => (is_calm && lines < LONGEST_BANNER, Place::Banner(lines + 1)),
            Place::Entry(Severity::Warning | Severity::Debug) if is_exception(line) => {
                (true, Place::Elsewhere)
            }
            // A program that prints an exception past its logger gives it no severity.
            _ if is_exception(line) => (false, Place::Elsewhere),
            Place::Object if is_indented => (!severity::is_error_field(line), Place::Object),
            _ if is_indented => (!severity::begins_with_error(line), Place::Elsewhere),
            _ if is_stack_frame(line) => (true, Place::Elsewhere),
            _ if is_drawn => (is_calm, Place::Frame),
            Place::Frame => (is_calm, Place::Elsewhere),
            _ => (is_calm && has_version, Place::Elsewhere),
        };
        self.place = next;
        belongs
    }
}

fn is_version(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && text.contains('.')
}

/// `java.util.logging` writes the time and the method on a line before the level.
fn is_java_preamble(line: &str) -> bool {
    matches!(Vec::from_iter(line.splitn(8, ' '))[..], [_, day, _, _, "AM" | "PM", _, _] if day.ends_with(','))
}

/// Such as `TypeError: x is not a function`.
fn is_exception(line: &str) -> bool {
    let name = line.split(": ").next().unwrap_or_default();
    !name.contains(' ') && (name.ends_with("Error") || name.ends_with("Exception"))
}

/// The lines of stack traces that Go, Java and Rust do not indent.
fn is_stack_frame(line: &str) -> bool {
    let name = line.split([':', '(']).next().unwrap_or_default();
    let is_qualified = name.contains('.') && !name.contains(' ') && !name.ends_with('.');
    let is_function = line.len() == name.len() || line[name.len()..].starts_with('(');
    let openings =
        ["goroutine ", "created by ", "Caused by:", "stack backtrace:", "Stack backtrace:"];
    (is_qualified && is_function) || openings.iter().any(|it| line.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    const INFO: &str = r#"{"level":"info","msg":"started"}"#;

    /// How many errors and unread entries a user's program has in `log`.
    fn counts(log: &str) -> (usize, usize) {
        let mut scanner = Scanner::new(true);
        let lines = Vec::from_iter(log.lines().map(|line| scanner.read(line)));
        let count = |wanted| lines.iter().filter(|&&it| it == wanted).count();
        (count(Line::Error), count(Line::Unread))
    }

    #[test]
    fn banners_and_the_stack_traces_of_warnings_are_no_entries() {
        for log in [
            " _  __\n| |/ /\nShop Operator\nBuilt on Monday\nINFO:root:started",
            "INFO:root:started\n==========\nShop Operator\n==========\nShop v1.2.3",
            "WARNING:root:retrying\nTraceback (most recent call last):\n  File \"a.py\"\nKeyError: 'a'\n\n\
             During handling of the above exception, another exception occurred:\n\n\
             Traceback (most recent call last):\n  File \"a.py\"\nTimeout",
            "[main] WARN App - retrying\njava.io.IOException: failed\n\tat App.main(App.java:1)\n\
             Caused by: java.net.ConnectException: refused\n\t... 3 more",
            "2026-01-01T00:00:00Z\tWARN\tretrying\nmain.(*Shop).handleError\n\t/src/main.go:1\nruntime.goexit",
            "warn: retrying\nError: refused\n    at main (a.js:1:1)",
            "Jan 01, 2026 12:00:00 AM com.example.App main\nINFO: started",
            "INFO:root:a peer said: Observed a panic\n/a.py:1: DeprecationWarning: old\n  old()",
        ] {
            assert_eq!(counts(log), (0, 0), "{log}");
        }
    }

    #[test]
    fn each_crash_is_one_error() {
        for crash in [
            "panic: nil map\n\ngoroutine 1 [running]:\nmain.main()\n\t/a.go:1\nexit status 2",
            "==================\nWARNING: DATA RACE\nWrite at 0x00c000012345 by goroutine 7:",
            "2026/01/01 00:00:00 http: panic serving 127.0.0.1:1: nil map",
            "thread 'main' (12) panicked at src/main.rs:1:1:\ncalled `unwrap()` on `None`",
            "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'a'",
            "Exception in thread Thread-1:\nTraceback (most recent call last):\nKeyError: 'a'",
            "Exception in thread \"pool-1\" java.lang.NullPointerException\n\tat App.run(App.java:1)",
            "Node.js v20.20.2",
        ] {
            assert_eq!(counts(&format!("{INFO}\n{crash}")), (1, 0), "{crash}");
        }
    }

    #[test]
    fn an_error_in_an_odd_shape_does_not_pass_for_the_rest_of_the_entry_above() {
        for (log, expected) in [
            ("  2026-01-01T00:00:00.000000Z ERROR shop: refused\n    at src/main.rs:4", (1, 0)),
            ("  E0101 00:00:01.000000       1 main.go:9] refused", (1, 0)),
            (r#" {"level":"error","msg":"refused"}"#, (1, 0)),
            (r#"{"level":"ERROR","msg":"could not set it","level":"debug"}"#, (1, 0)),
            (r#"{"severity":"ERROR","message":"refused","level":"info"}"#, (1, 0)),
            (r#"{"level":"info","msg":"Observed a panic in reconciler: nil map"}"#, (1, 0)),
            ("  + Exception Group Traceback (most recent call last):\n  | KeyError: 'a'", (1, 0)),
            ("           ERROR    refused   a.py:2", (0, 1)),
            ("{\n  level: 'error',\n  msg: 'refused'\n}", (0, 1)),
            ("java.lang.IllegalStateException: refused\n\tat App.run(App.java:3)", (0, 1)),
            (r#"{"level":"info","msg":"an alert came","severity":"critical"}"#, (0, 0)),
            ("Trace[1]: ---\"Objects listed\" error:<nil> 600ms", (0, 0)),
            ("2026/01/01 00:00:00 maxprocs: Leaving GOMAXPROCS=2: CPU quota undefined", (0, 0)),
        ] {
            assert_eq!(counts(&format!("{INFO}\n{log}")), expected, "{log}");
        }
    }

    #[test]
    fn one_readable_line_does_not_vouch_for_the_others() {
        for line in ["2026/01/01 00:00:00 it broke", r#"{"msg":"it broke"}"#, "could not sync"] {
            assert_eq!(counts(&format!("{INFO}\n{line}")), (0, 1), "{line}");
            assert_eq!(counts(&format!("{line}\n{INFO}")), (0, 1), "{line}");
        }
        assert_eq!(counts(&format!("{INFO}\nit broke")), (0, 1));
        assert_eq!(counts(&format!("{}{INFO}", "it broke\n".repeat(20))), (0, 8));
    }
}
