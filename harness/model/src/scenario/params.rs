//! A scenario's parameters: their defaults, and the values that a caller sets.

use std::{collections::BTreeMap, sync::Arc};

use serde::de;
use serde_json::Value;

use super::{
    Scope,
    budget::Budget,
    expression::{COPY, RANDOM, ROUND},
};
use crate::base::{
    Problem, unknown_name,
    yaml::{Node, Size},
};

/// The words of the expression language, and the names that kubegale gives values itself.
const TAKEN: [&str; 15] = [
    COPY, ROUND, RANDOM, "and", "or", "not", "in", "is", "if", "else", "true", "false", "none",
    "range", "dict",
];

/// Why `name` cannot be that of a parameter or a value, if it cannot.
pub(super) fn mistake_in_name(name: &str) -> Option<String> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word {
        Some(format!(
            "an expression cannot name `{}`: use letters, digits and `_`",
            name.escape_debug()
        ))
    } else if TAKEN.contains(&name) {
        Some(format!("`{name}` has a meaning of its own in expressions: choose another name"))
    } else {
        None
    }
}

/// Each default may use the parameters above it.
pub(super) fn resolve(
    declared: &Node,
    settings: &[(String, String)],
    seed: u64,
    budget: &Arc<Budget>,
) -> Result<BTreeMap<String, Value>, Vec<Problem>> {
    declared.read::<BTreeMap<String, de::IgnoredAny>>().map_err(|it| vec![it])?;
    let (mut params, mut problems, mut scope) = (
        BTreeMap::new(),
        Vec::new(),
        Scope::new(&BTreeMap::new(), seed).with_budget(Arc::clone(budget)),
    );
    let names = || declared.entries().iter().map(|it| it.key.as_str());
    for (name, _) in settings.iter().filter(|(name, _)| names().all(|it| it != name)) {
        problems.push(Problem::at(
            None,
            format!("--set: {}", unknown_name("parameter", name, names())),
        ));
    }
    for entry in declared.entries() {
        if !problems.is_empty() {
            break;
        }
        let (name, mut default) = (&entry.key, entry.value.clone());
        scope.below(name).expand_node(&mut default, &mut problems);
        let value = match (
            default.read().map_err(|it| vec![it])?,
            settings.iter().rfind(|it| it.0 == *name),
        ) {
            _ if let Some(mistake) = mistake_in_name(name) => Err(mistake),
            (Value::Null, None) => {
                Err(format!("`{name}` has no default: give it with `--set {name}=VALUE`"))
            }
            (default, None) => Ok(default),
            (default, Some((_, text))) => {
                // YAML aliases can make the value far larger than `text`.
                set(&default, text)
                    .and_then(|value| budget.charge_size(Size::from_value(&value)).map(|()| value))
                    .map_err(|why| format!("--set {name}: {why}"))
            }
        };
        match value {
            Ok(value) => {
                scope = scope.with(name, &value);
                params.insert(name.clone(), value);
            }
            Err(message) => problems.push(Problem::at(entry.position, message)),
        }
    }
    if problems.is_empty() { Ok(params) } else { Err(problems) }
}

/// Reads `text` as a value of the default's type.
fn set(default: &Value, text: &str) -> Result<Value, String> {
    let parsed = Node::parse(text).and_then(|it| it.read()).unwrap_or(Value::Null);
    let (is_right, wanted) = match default {
        Value::String(_) => return Ok(text.into()),
        // With no default to go by, only a plain number or flag is taken for more than text.
        Value::Null
            if (parsed.is_number() || parsed.is_boolean()) && format!("{parsed}") == text =>
        {
            return Ok(parsed);
        }
        Value::Null => return Ok(text.into()),
        Value::Number(_) if is_padded(text) => return Err("a number cannot begin with 0".into()),
        Value::Number(_) => (parsed.is_number(), "a number"),
        Value::Bool(_) => (parsed.is_boolean(), "`true` or `false`"),
        Value::Array(_) => (parsed.is_array(), "a list"),
        Value::Object(_) => (parsed.is_object(), "a mapping"),
    };
    // The value is not quoted, since it can be a secret.
    if is_right { Ok(parsed) } else { Err(format!("the default is {wanted}, and this is not")) }
}

/// `010` would be read as an octal 8.
fn is_padded(text: &str) -> bool {
    matches!(text.trim().as_bytes(), [b'0', b'0'..=b'9', ..])
}
