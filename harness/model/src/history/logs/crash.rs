//! What runtimes write when a program panics, dies of an exception, or has a data race.

pub(super) const TRACEBACK: &str = "Traceback (most recent call last):";
/// controller-runtime has long logged this at the level of information.
pub(super) const IN_RECONCILER: &str = "Observed a panic in reconciler";

const OPENINGS: [&str; 16] = [
    // Go
    "panic: ",
    "fatal error: ",
    "SIGSEGV: ",
    "SIGABRT: ",
    "WARNING: DATA RACE",
    // Python and Java
    TRACEBACK,
    "Exception in thread ",
    "Exception ignored in",
    "Fatal Python error: ",
    "# A fatal error has been detected by the Java Runtime",
    // Node, which ends the report of an uncaught exception with its version
    "Uncaught ",
    "FATAL ERROR: ",
    // Others
    "Unhandled exception.",
    "terminate called ",
    "WARNING: ThreadSanitizer: ",
    "fatal runtime error: ",
];

/// What a library logs of a panic or an exception that it has contained.
const PHRASES: [&str; 6] = [
    "Observed a panic",
    "http: panic serving ",
    "Task exception was never retrieved",
    "UnhandledPromiseRejection",
    "ERROR: AddressSanitizer: ",
    "Segmentation fault",
];

/// The API server panics on purpose to cut off a request that has run out of time.
const DELIBERATE: [&str; 2] = ["abort Handler", "because serving request timed out"];

/// Whether `line` reports a crash. Ask it only of a line that is no routine entry, since the
/// message of one may quote anything.
pub fn is_crash(line: &str) -> bool {
    let is_rust = line.starts_with("thread '")
        && (line.contains(" panicked at ") || line.ends_with("overflowed its stack"));
    let is_node = line.strip_prefix("Node.js v").is_some_and(|version| !version.contains(' '));
    let is_contained = PHRASES.iter().any(|it| line.contains(it))
        && !DELIBERATE.iter().any(|it| line.contains(it));
    is_rust || is_node || is_contained || is_opening(line)
}

/// All that [`is_crash`] searches for.
pub(super) fn list_phrases() -> impl Iterator<Item = &'static str> {
    let rust = ["thread '", " panicked at ", "overflowed its stack"];
    OPENINGS.into_iter().chain(PHRASES).chain(rust)
}

pub(super) fn is_opening(line: &str) -> bool {
    OPENINGS.iter().any(|it| line.starts_with(it))
}
