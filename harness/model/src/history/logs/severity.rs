//! Reads the severity of a log entry from its format, never from its words.

use std::{borrow::Cow, fmt};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value};

/// The most fields that a logger puts before the level.
const LONGEST_HEADER: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    Debug,
    Info,
    Warning,
    /// Errors and above.
    Error,
}

/// `None` for a line in no known format. It must have no colour.
pub(super) fn of(line: &str) -> Option<Severity> {
    let readers = [klog, json, logfmt, logr, header, runtime_warning, maxprocs];
    readers.into_iter().find_map(|read| read(line))
}

/// Whether it has the form of an entry: a time at its start, JSON, or pairs of keys and values.
pub(super) fn is_entry(line: &str) -> bool {
    let mut words = line.trim_start_matches('[').split(' ');
    let first = words.next().unwrap_or_default();
    let has_time = (first.len() >= 5 && is_time(first) && first.contains([':', '/', '-']))
        || (is_calendar_word(first) && words.find(|it| !it.is_empty()).is_some_and(is_time));
    has_time || line.starts_with("{\"") || pairs(line).take(2).count() == 2
}

/// Whether it has a severity, and more of a header than a level alone.
pub(super) fn has_whole_header(line: &str) -> bool {
    klog(line).is_some() || (is_entry(line) && of(line).is_some())
}

/// Rich leaves a blank in place of a time that repeats.
pub(super) fn begins_with_error(line: &str) -> bool {
    ["ERROR ", "CRITICAL ", "FATAL "].iter().any(|it| line.trim_start().starts_with(it))
}

/// Such as `"level": "error",`.
pub(super) fn is_error_field(line: &str) -> bool {
    let is_around = |c| " \t\"',".contains(c);
    line.split_once(':').is_some_and(|(key, value)| {
        LEVEL_KEYS.contains(&key.trim_matches(is_around))
            && named(value.trim_matches(is_around)) == Some(Severity::Error)
    })
}

/// Some loggers colour their level even in a file.
pub fn without_colour(line: &str) -> Cow<'_, str> {
    let Some((head, rest)) = line.split_once("\x1b[") else { return line.into() };
    let pieces =
        rest.split("\x1b[").map(|piece| piece.split_once('m').map_or("", |(_, text)| text));
    String::from_iter([head].into_iter().chain(pieces)).into()
}

/// `E1225 09:00:00.000000 …`
fn klog(line: &str) -> Option<Severity> {
    let [letter, m1, m2, d1, d2, b' ', _, _, b':', ..] = line.as_bytes() else { return None };
    if ![m1, m2, d1, d2].into_iter().all(u8::is_ascii_digit) {
        return None;
    }
    match letter {
        b'I' => Some(Severity::Info),
        b'W' => Some(Severity::Warning),
        b'E' | b'F' => Some(Severity::Error),
        _ => None,
    }
}

const LEVEL_KEYS: [&str; 11] = [
    "level",
    "severity",
    "lvl",
    "log.level",
    "levelname",
    "@level",
    "L",
    "Level",
    "LogLevel",
    "log_level",
    "loglevel",
];

/// Reads an entry's fields, with its first level under `level`. A later one is the program's data.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Value, M::Error> {
        let mut fields = Map::new();
        while let Some((key, value)) = map.next_entry::<String, Value>()? {
            let key = if LEVEL_KEYS.contains(&key.as_str()) { "level".to_owned() } else { key };
            fields.entry(key).or_insert(value);
        }
        Ok(fields.into())
    }
}

fn json(line: &str) -> Option<Severity> {
    let mut reader = serde_json::Deserializer::from_str(line.starts_with('{').then_some(line)?);
    let entry = reader.deserialize_map(Fields).ok()?;
    reader.end().ok()?;
    let has = |key: &str| entry.get(key).is_some();
    match entry.get("level").or_else(|| entry.pointer("/record/level/name")) {
        Some(Value::String(level)) => named(level),
        // pino and bunyan count in tens. So does Python, but its 40 is their 50.
        Some(level) => match level.as_u64()? {
            0..10 if has("logger") => Some(Severity::Info),
            10..=30 => Some(Severity::Info),
            40 if has("pid") || has("hostname") || entry["time"].is_number() => {
                Some(Severity::Warning)
            }
            50.. => Some(Severity::Error),
            _ => None,
        },
        // klog gives each entry a verbosity, but for errors.
        None if entry["ts"].is_number() && entry["v"].is_u64() => Some(Severity::Info),
        None if entry["ts"].is_number() && has("msg") && (has("caller") || has("err")) => {
            Some(Severity::Error)
        }
        None => (has("logger") && has("msg") && has("error")).then_some(Severity::Error),
    }
}

/// The `key=value` pairs that a line begins with. A value in quotes may hold anything.
fn pairs(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"._-@".contains(c))?;
        let (key, value) = (&rest[..length], rest[length..].strip_prefix('=')?);
        let (mut is_quoted, mut is_escaped) = (false, false);
        let end = value.find(|c| {
            is_quoted ^= c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            c == ' ' && !is_quoted
        });
        let (value, after) = value.split_at(end.unwrap_or(value.len()));
        rest = after.trim_start();
        (!key.is_empty()).then_some((key, value.trim_matches(['"', '\''])))
    })
}

/// logrus, slog and go-kit write `time=… level=error msg=…`.
fn logfmt(line: &str) -> Option<Severity> {
    named(pairs(line).find(|(key, _)| LEVEL_KEYS.contains(key))?.1)
}

/// logr's own sinks write `"level"=0 "msg"="…"`, and an error as `"msg"="…" "error"=…`.
fn logr(line: &str) -> Option<Severity> {
    let (before, after) = line.split_once("\"msg\"=")?;
    match before.contains("\"level\"=") {
        true => Some(Severity::Info),
        false => after.contains(" \"error\"=").then_some(Severity::Error),
    }
}

/// Python and Node write their own warnings past the logger.
fn runtime_warning(line: &str) -> Option<Severity> {
    let (place, _) = line.split_once("Warning: ")?;
    (place.starts_with("(node:") || place.contains(".py:")).then_some(Severity::Warning)
}

/// Many Go controllers start with a line from automaxprocs, which has no level.
fn maxprocs(line: &str) -> Option<Severity> {
    let message = line.splitn(3, ' ').nth(2)?.strip_prefix("maxprocs: ")?;
    message.contains(" GOMAXPROCS=").then_some(Severity::Info)
}

/// A date, a time of day, a zone or a process id.
fn is_time(word: &str) -> bool {
    let digits = word.trim_end_matches([']', ',', 'A', 'P', 'M']);
    digits.trim_start_matches(['+', '-']).starts_with(|c: char| c.is_ascii_digit())
        && digits.chars().all(|c| c.is_ascii_digit() || "+-/:.,TZes".contains(c))
}

fn is_calendar_word(word: &str) -> bool {
    const WORDS: &str =
        "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun AM PM UTC GMT";
    WORDS.split(' ').any(|it| it == word.trim_end_matches([']', ',']))
}

/// Most text formats put the level among other fields, before the message.
///
/// Go's plain logger has no level, and its message may begin with `Error`. So a level that is not
/// in capitals counts only where brackets, tabs or bars set it apart.
fn header(line: &str) -> Option<Severity> {
    // A line that is indented further belongs to the entry above it.
    let text = line.strip_prefix(' ').unwrap_or(line);
    if text.starts_with(char::is_whitespace) {
        return None;
    }
    // Python's default is `ERROR:root:…`, logrus's `ERRO[0000] …` and winston's `error: …`.
    let first = text.split([' ', '[', ':', '\t']).next()?;
    let is_winston = text[first.len()..].starts_with(": ") && !first.contains(char::is_uppercase);
    if first.len() < text.len()
        && (is_winston || !first.contains(char::is_lowercase))
        && let Some(level) = named(first)
    {
        return Some(level);
    }

    let is_go = matches!(text.as_bytes(), [_, _, _, _, b'/', ..]);
    let (mut words, mut has_time, mut has_name) = (text.split_ascii_whitespace(), false, false);
    for index in 0..LONGEST_HEADER {
        let word = words.next()?;
        let (bare, next) =
            (word.trim_matches(['[', ']', ':', '|', '<', '>']), words.clone().next());
        let is_apart = word.starts_with(['[', '|'])
            || matches!(next, Some("|" | "-"))
            || (has_time && (text.contains('\t') || (!is_go && word.ends_with(':'))));
        let level = match bare {
            // Parts of etcd 3.4 write `DATE TIME L | …`.
            "E" | "C" if next == Some("|") => Some(Severity::Error),
            "W" | "N" | "I" | "D" | "T" if next == Some("|") => Some(Severity::Info),
            _ if is_apart || !bare.contains(char::is_lowercase) => named(bare),
            _ => None,
        };
        if level.is_some() && (index > 0 || word.starts_with('[')) {
            return level;
        }
        if word.starts_with('[') && !word.contains(']') && !is_time(bare) {
            // The name of a thread may have spaces.
            words.find(|it| it.contains(']'))?;
        } else if is_time(bare)
            || is_calendar_word(bare)
            || bare.strip_prefix("raft").is_some_and(is_time)
        {
            has_time = true;
        } else if !word.starts_with('[') && word.contains(char::is_alphanumeric) {
            // One word may be the logger's name. More are the message.
            let is_source = word.ends_with(':') && word.contains(".go:");
            if !has_time || (!is_source && (is_go || std::mem::replace(&mut has_name, true))) {
                return None;
            }
        }
    }
    None
}

fn named(level: &str) -> Option<Severity> {
    // slog writes the levels between its own as `ERROR+2`, and zap those below as `Level(-2)`.
    Some(match level.split(['+', '-', '(']).next()?.to_ascii_lowercase().as_str() {
        "level" if level.contains("(-") => Severity::Debug,
        "trace" | "trac" | "trc" | "trce" | "debug" | "debu" | "dbg" | "dbug" | "debg" | "fine"
        | "finer" | "finest" | "verbose" | "silly" => Severity::Debug,
        "info" | "inf" | "information" | "notice" | "success" => Severity::Info,
        "config" | "log" if !level.contains(char::is_lowercase) => Severity::Info,
        "warn" | "warning" | "wrn" => Severity::Warning,
        "error" | "erro" | "err" | "eror" | "severe" | "dpanic" | "panic" | "pani" | "pnc"
        | "fatal" | "fata" | "ftl" | "critical" | "crit" | "alert" | "emerg" | "emergency" => {
            Severity::Error
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each logger's default format, with its names for a routine level and for an error.
    const FORMATS: [(&str, &str, &str); 40] = [
        (r#"@1225 09:00:00.000001      12 a.go:1] "Error syncing" err="ERROR""#, "I", "E"),
        (r#"{"level":"@","ts":"2026-01-01T00:00:00Z","error":"E1225 09:00:00"}"#, "warn", "fatal"),
        (r#"{"ts":1767225600000.1,"caller":"a.go:1","msg":"ERROR"@}"#, r#","v":0"#, ""),
        (r#"{"ts":1767225600.1,"severity":"@","msg":"error"}"#, "INFO", "CRITICAL"),
        (r#"{"level":"@","ts":1767225600.1,"msg":"error"}"#, "Level(-2)", "error"),
        (r#"{"@level":"@","@message":"x"}"#, "info", "error"),
        (r#"{"level":@,"time":1767225600000,"pid":1,"msg":"x"}"#, "40", "50"),
        (r#"time="2026-01-01T00:00:00Z" level=@ msg="a level=error b""#, "warning", "error"),
        (r#"msg="level=info \" level=info" level=@"#, "info", "error"),
        ("time=2026-01-01T00:00:00.000Z level=@ msg=refused", "INFO", "ERROR+2"),
        ("t=2026-01-01T00:00:00+0000 lvl=@ msg=refused", "dbug", "eror"),
        (r#"2026/01/01 00:00:00 @"msg"="x" "error"="y""#, r#""level"=0 "#, ""),
        ("2026/01/01 00:00:00 @ refused pod=a", "INFO", "ERROR"),
        ("2026/01/01 00:00:00 @: [core] the stream broke", "WARNING", "ERROR"),
        ("2026/01/01 00:00:00 main.go:7: [@] refused", "info", "error"),
        ("@: 2026/01/01 00:00:00 [transport] closed", "INFO", "ERROR"),
        ("2026-01-01T00:00:00Z\t@\tReconciler refused", "INFO", "ERROR"),
        ("1.7672256e+09\t@\tReconciler refused", "info", "error"),
        ("3:04PM @ reconcile failed", "INF", "ERR"),
        ("@[0000] refused", "WARN", "ERRO"),
        ("2026-01-01T00:00:00.000Z [@]  raft: refused", "INFO", "ERROR"),
        ("2026-01-01 00:00:00.000000 @ | etcdserver: error", "W", "C"),
        ("2026-01-01T00:00:00.000000Z  @ ERROR: retrying", "WARN", "ERROR"),
        (" @ operator: error budget is fine", "INFO", "ERROR"),
        ("[2026-01-01T00:00:00Z @ operator] refused", "DEBUG", "ERROR"),
        ("Jan 01 00:00:00.000 @ refused", "DEBG", "ERRO"),
        ("@:root:refused", "INFO", "CRITICAL"),
        ("2026-01-01 00:00:00,000 - operator - @ - refused", "INFO", "ERROR"),
        ("2026-01-01 00:00:00,000 operator @ refused", "INFO", "ERROR"),
        ("2026-01-01 00:00:00.000 | @    | __main__:f:1 - refused", "SUCCESS", "ERROR"),
        ("2026-01-01 00:00:00 [@    ] refused", "info", "error"),
        ("[2026-01-01 00:00:00,000] kopf.objects         [@   ] refused", "INFO", "ERROR"),
        ("[2026-01-01 00:00:00 +0000] [7] [@] refused", "INFO", "ERROR"),
        ("00:00:00.000 [OkHttp https://a/...] @ com.example.App -- refused", "WARN", "ERROR"),
        ("[main] @ com.example.App - refused", "INFO", "ERROR"),
        ("@: refused", "FINE", "SEVERE"),
        ("2026-01-01T00:00:00.000Z  @ 1 --- [main] c.e.App : refused", "INFO", "ERROR"),
        ("@: refused", "info", "error"),
        ("[12:00:00.000] @ (1): refused", "INFO", "FATAL"),
        ("[Nest] 1  - 01/01/2026, 12:00:00 AM   @ [App] refused", "LOG", "ERROR"),
    ];

    #[test]
    fn the_level_decides_and_the_words_do_not() {
        for (format, routine, error) in FORMATS {
            let line = |level| {
                format
                    .replace("\"@l", "\0l")
                    .replace("\"@m", "\0m")
                    .replace('@', level)
                    .replace('\0', "\"@")
            };
            assert!(of(&line(routine)).is_some_and(|it| it < Severity::Error), "{}", line(routine));
            assert_eq!(of(&line(error)), Some(Severity::Error), "{}", line(error));
        }
    }

    #[test]
    fn colour_is_taken_off() {
        assert_eq!(without_colour("\x1b[31mERRO\x1b[0m[0000] refused"), "ERRO[0000] refused");
    }

    #[test]
    fn an_entry_may_have_no_severity() {
        for line in [
            "2026/01/01 00:00:00 Error rate is 0",
            "2026/01/01 00:00:00 got INFO from a peer",
            r#"{"ts":1767225600.1,"event":"reconciled"}"#,
            r#"{"level":40,"msg":"Python's error, or pino's warning"}"#,
            r#"{"level":"grave"}"#,
            "ts=2026-01-01T00:00:00Z msg=refused",
            "Jan  1 00:00:00 host operator[1]: refused",
        ] {
            assert_eq!((of(line), is_entry(line)), (None, true), "{line}");
        }
    }

    #[test]
    fn other_lines_are_no_entries() {
        for line in ["", "\tERROR: continued", "Error", "{", "{}", "1.2.3", "É1225 09:00:00"] {
            assert_eq!((of(line), is_entry(line)), (None, false), "{line}");
        }
    }
}
