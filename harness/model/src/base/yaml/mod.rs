//! The one place that reads YAML.

mod origin;
mod size;
mod tree;
mod typed;

pub use origin::Origin;
use serde::{de, de::DeserializeOwned};
use serde_saphyr::{
    Error, Location, Spanned, UserMessageFormatter,
    budget::{BudgetBreach, EnforcingPolicy, check_yaml_budget},
};
pub use size::Size;
pub(crate) use tree::{Content, Entry, Node};

use super::decode;
use crate::base::{Position, Problem, unknown_name};

/// The largest scenario that is read, in bytes.
pub const LARGEST_FILE: usize = 4 << 20;
/// A bundle of CRDs can be several megabytes.
pub const LARGEST_MANIFEST: usize = 64 << 20;
/// In a manifest.
const MOST_DOCUMENTS: usize = 200_000;
const MOST_VALUES: usize = 10_000_000;

fn strict() -> serde_saphyr::Options {
    serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        // One anchor may be used any number of times. What aliases expand to has its own limit.
        budget: serde_saphyr::budget! { max_depth: 64, max_nodes: 250_000, max_aliases: 50_000, enforce_alias_anchor_ratio: false },
    }
}

/// Reads the one document of `text` that is not empty.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    let mut documents: Vec<T> = serde_saphyr::from_multiple_with_options(text, strict())
        .map_err(|error| explain(&error))?;
    match documents.len() {
        0 => Err(Problem::at(None, "the file is empty")),
        1 => Ok(documents.remove(0)),
        count => Err(Problem::at(
            None,
            format!("the file holds {count} YAML documents: give each its own file"),
        )),
    }
}

/// The rules of YAML 1.1.
fn as_kubectl() -> serde_saphyr::Options {
    serde_saphyr::options! {
        with_snippet: false,
        legacy_octal_numbers: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        budget: serde_saphyr::budget! { max_documents: MOST_DOCUMENTS, max_nodes: MOST_VALUES, max_events: 30_000_000, max_depth: 100, enforce_alias_anchor_ratio: false },
    }
}

/// Reads each document of a manifest as kubectl does.
pub fn manifest(bytes: &[u8]) -> Result<Vec<(Origin, serde_json::Value)>, Problem> {
    let text = decode(bytes, LARGEST_MANIFEST)?;
    let documents = match json_documents(&text)? {
        Some(documents) => documents,
        None => yaml_documents(&text)?,
    };
    let mut line_starts = text.match_indices('\n').map(|(index, _)| index + 1);
    // The documents are in order, so no table of all lines is needed.
    let mut current = (1, 0);
    let starts = documents.iter().map(|&(line, _)| {
        if line > current.0 {
            current = (line, line_starts.nth(line - current.0 - 1).unwrap_or(text.len()));
        }
        current.1
    });
    let bounds = Vec::from_iter(starts.chain([text.len()]));
    let placed = documents.into_iter().zip(bounds.windows(2)).map(|((line, value), bounds)| {
        (Origin::of_document(text.get(bounds[0]..bounds[1]).unwrap_or_default(), line), value)
    });
    Ok(placed.collect())
}

/// Each document, with its first line.
fn yaml_documents(text: &str) -> Result<Vec<(usize, serde_json::Value)>, Problem> {
    // A first pass keeps nothing, so that the limit holds before memory is taken. A short text
    // cannot reach it, and the second pass names the place of any other problem.
    let budget = as_kubectl().budget.filter(|_| text.len() > MOST_VALUES / 2);
    let skim = budget.and_then(|it| check_yaml_budget(text, it, EnforcingPolicy::AllContent).ok());
    if let Some(BudgetBreach::Nodes { .. }) = skim.and_then(|it| it.breached) {
        return Err(over_the_limit(MOST_VALUES, "values"));
    }
    let documents: Vec<Spanned<serde_json::Value>> =
        serde_saphyr::from_multiple_with_options(text, as_kubectl())
            .map_err(|error| unless_template(text, explain(&error)))?;
    Ok(documents.into_iter().map(|it| (it.referenced.line() as usize, it.value)).collect())
}

fn over_the_limit(most: usize, what: &str) -> Problem {
    Problem::at(None, format!("the file has more than the limit of {most} {what}"))
}

pub const TEMPLATE: &str = "this is a Go template: render it first, as `helm template` does";

const UNQUOTED: &str = "put the value in quotes: YAML misreads an expression inside `{}` or `[]`, or one that holds `: `";

/// YAML takes `{{` for a mapping in a mapping, and would complain of that.
pub(crate) fn unless_template(text: &str, problem: Problem) -> Problem {
    let near = problem.position.map_or(0, |it| it.line);
    let is_action = |&(line, text): &(usize, &str)| {
        let Some((before, action)) = text.split_once("{{") else { return false };
        let is_unquoted =
            before.trim().is_empty() || before.ends_with(": ") || before.ends_with("- ");
        action.contains("}}")
            && (line == near || (is_unquoted && (near == 0 || line.abs_diff(near) < 3)))
    };
    let Some((line, text)) = (1..).zip(text.lines()).find(is_action) else { return problem };
    let column = text.split("{{").next().unwrap_or_default().chars().count() + 1;
    let message = if text.contains("${{") { UNQUOTED } else { TEMPLATE };
    Problem::at(Some(Position { line, column }), message)
}

/// jq and kubectl write JSON objects one after the other, which is not YAML. `None` if it is no JSON.
fn json_documents(text: &str) -> Result<Option<Vec<(usize, serde_json::Value)>>, Problem> {
    // A first pass keeps nothing, so that the limits hold before memory is taken.
    let skim = serde_json::Deserializer::from_str(text).into_iter::<de::IgnoredAny>();
    let Ok(documents) = skim.map(|it| it.map(|_| 1)).sum::<Result<usize, _>>() else {
        return Ok(None);
    };
    let (mut is_text, mut is_escaped) = (false, false);
    let begins_a_value = |&byte: &u8| {
        is_text ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        !is_text && matches!(byte, b',' | b':' | b'[' | b'{')
    };
    let values = text.bytes().filter(begins_a_value).count();
    for (count, most, what) in
        [(documents, MOST_DOCUMENTS, "documents"), (values, MOST_VALUES, "values")]
    {
        if count > most {
            return Err(over_the_limit(most, what));
        }
    }
    let mut objects = serde_json::Deserializer::from_str(text).into_iter::<serde_json::Value>();
    let (mut line, mut read) = (1, 0);
    let placed = std::iter::from_fn(|| {
        let start = text.len() - text[objects.byte_offset()..].trim_start().len();
        line += text[std::mem::replace(&mut read, start)..start].matches('\n').count();
        objects.next().map(|object| object.ok().map(|object| (line, object)))
    });
    Ok(placed.collect())
}

/// For the parser's messages that mean little to someone who does not know its terms.
const PLAIN_WORDS: [(&str, &str); 5] = [
    ("recursion limit exceeded", "this nests deeper than the limit"),
    ("expected mapping start", "expected keys with values: are they indented far enough?"),
    ("expected sequence start", "expected a list, such as `[a, b]`"),
    ("expected string scalar", "expected a single value here, or just before"),
    (
        "mapping values are not allowed in this context",
        "a key cannot stand here: check the indentation, and that a plain space follows each colon",
    ),
];

fn explain(error: &Error) -> Problem {
    const TOO_MANY_ALIASES: &str =
        "the anchors and aliases, or what they expand to, are past the limit";
    let message = match error.without_snippet() {
        Error::AliasError { error, .. } => return explain(error),
        Error::SerdeUnknownField { field, expected, .. } => {
            unknown_name("key", field, expected.iter().copied())
        }
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            // The kind of a step is written as its key.
            let what = if expected.contains(&"sleep") { "key" } else { "value" };
            unknown_name(what, variant, expected.iter().copied())
        }
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        Error::InvalidScalar { ty: "u32", .. } => {
            "expected a whole number from 0 to 4 billion, with no leading zero".to_owned()
        }
        Error::InvalidScalar { ty: "i32", .. } => "expected a whole number".to_owned(),
        Error::NullIntoString { .. } => "the value is missing".to_owned(),
        Error::ExpectedMappingEndAfterEnumVariantValue { .. } => {
            "a step has one key: indent its settings further, or begin a new step with `-`"
                .to_owned()
        }
        Error::Budget { breach, .. } => match breach {
            BudgetBreach::Depth { depth } => {
                format!("this nests deeper than the limit of {}", depth - 1)
            }
            BudgetBreach::Nodes { nodes } => {
                format!(
                    "the file has more than the limit of {} values, with its aliases expanded",
                    nodes - 1
                )
            }
            BudgetBreach::Documents { documents } => {
                format!("the file has more than the limit of {} documents", documents - 1)
            }
            _ => TOO_MANY_ALIASES.to_owned(),
        },
        Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => TOO_MANY_ALIASES.to_owned(),
        other => {
            let said = serde_saphyr::MessageFormatter::format_message(&UserMessageFormatter, other);
            let plain = PLAIN_WORDS.iter().find(|(jargon, _)| said == *jargon);
            plain.map_or(&*said, |(_, plain)| plain).to_owned()
        }
    };
    Problem::at(error.location().and_then(position), message)
}

fn position(location: Location) -> Option<Position> {
    let (line, column) = (location.line() as usize, location.column() as usize);
    (line > 0).then_some(Position { line, column })
}
