//! Evaluates the `${{ … }}` in parsed values. No result is ever parsed again, so a parameter can
//! inject neither YAML nor another expression.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use minijinja::ErrorKind;
use serde_json::Value;

use super::{
    budget::{Budget, Resource},
    evaluator::{Expression, MAX_FUEL, is_global},
};
use crate::base::{
    Problem, digest, unknown_name,
    yaml::{Content, Node, Size},
};

const OPEN: &str = "${{";
const CLOSE: &str = "}}";
pub(super) const COPY: &str = "copy";
pub(super) const ROUND: &str = "round";
pub(super) const RANDOM: &str = "random";
const LONGEST_EXPRESSION: usize = 4096;
/// As large as the API server lets an object be.
const LARGEST_RESULT: usize = 3 << 20;

/// The names that expressions see, and the seed of their `random`.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    names: Arc<BTreeMap<String, minijinja::Value>>,
    seed: u64,
    keeps_foreign_text: bool,
    /// Shared by its clones, and charged with each expression's result and fuel.
    budget: Arc<Budget>,
}

enum Piece<'t> {
    Text(&'t str),
    Expression(&'t str, Expression<'t>),
}

fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once(OPEN) {
        // A string or a mapping in the expression can hold the closing braces too.
        let ends = (0..rest.len().min(LONGEST_EXPRESSION))
            .filter(|&at| rest.as_bytes()[at..].starts_with(CLOSE.as_bytes()));
        let mut tries = ends.take(8).map(|end| (end, Expression::compile(&rest[..end])));
        let first = tries.next().ok_or_else(|| {
            format!("`{OPEN}` has no `{CLOSE}` within {LONGEST_EXPRESSION} bytes")
        })?;
        let (end, compiled) =
            if first.1.is_ok() { first } else { tries.find(|it| it.1.is_ok()).unwrap_or(first) };
        let source = rest[..end].trim();
        pieces.extend([
            Piece::Text(before),
            Piece::Expression(source, compiled.map_err(|it| explain(source, &it))?),
        ]);
        text = &rest[end + CLOSE.len()..];
    }
    pieces.push(Piece::Text(text));
    pieces.retain(|it| !matches!(it, Piece::Text("")));
    Ok(pieces)
}

fn explain(source: &str, error: &minijinja::Error) -> String {
    let cause = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    format!("in `{}`: {cause}", source.escape_debug())
}

/// Whether a string or a key anywhere in `value` opens an expression.
pub fn has_expressions(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(OPEN),
        Value::Array(items) => items.iter().any(has_expressions),
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| key.contains(OPEN) || has_expressions(field))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The names that the expressions of `text` use.
pub(super) fn names_in(text: &str) -> impl Iterator<Item = String> {
    pieces(text).unwrap_or_default().into_iter().flat_map(|piece| match piece {
        Piece::Text(_) => Vec::new(),
        Piece::Expression(_, expression) => {
            expression.names.into_iter().map(str::to_owned).collect()
        }
    })
}

/// The names that the expressions anywhere in `value` use.
pub(super) fn names_below(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => names_in(text).collect(),
        Value::Array(items) => items.iter().flat_map(names_below).collect(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, it)| names_in(key).chain(names_below(it))).collect()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}

/// A whole number from `low` to `high`, or any number between them if one has a fraction.
fn random(seed: u64) -> minijinja::Value {
    let calls = Arc::new(AtomicU64::new(0));
    minijinja::Value::from_function(move |low: f64, high: f64| {
        let mut generator = fastrand::Rng::with_seed(digest(
            seed,
            &calls.fetch_add(1, Ordering::Relaxed).to_string(),
        ));
        if low.partial_cmp(&high).is_none_or(std::cmp::Ordering::is_gt) {
            let message = format!("`random` takes the lower bound first, not {low} and {high}");
            Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        } else if low.fract() == 0.0 && high.fract() == 0.0 {
            Ok(minijinja::Value::from(generator.i64(low as i64..=high as i64)))
        } else {
            Ok((low + (high - low) * generator.f64()).into())
        }
    })
}

fn as_text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("{:.100} cannot be a part of a text", value.to_string())),
    }
}

impl Scope {
    pub(super) fn new(params: &BTreeMap<String, Value>, seed: u64) -> Self {
        params
            .iter()
            .fold(Self { seed, ..Self::default() }, |scope, (name, it)| scope.with(name, it))
    }

    pub(super) fn with(mut self, name: &str, value: &Value) -> Self {
        Arc::make_mut(&mut self.names)
            .insert(name.to_owned(), minijinja::value::Serde(value).into());
        self
    }

    pub(super) fn with_budget(self, budget: Arc<Budget>) -> Self {
        Self { budget, ..self }
    }

    /// Whether its expressions have exceeded a limit on their total size or work.
    pub fn is_exhausted(&self) -> bool {
        self.budget.is_exhausted()
    }

    /// The same names, with random draws of its own.
    pub fn below(&self, key: &str) -> Self {
        Self { seed: digest(self.seed, key), ..self.clone() }
    }

    /// Leaves a text alone if it uses names that are not ours, as a GitHub workflow in a ConfigMap does.
    pub(super) fn keeping_foreign_text(self, keeps_foreign_text: bool) -> Self {
        Self { keeps_foreign_text, ..self }
    }

    fn unknown_in(&self, expression: &Expression<'_>) -> Option<String> {
        let is_known =
            |name: &str| name == RANDOM || self.names.contains_key(name) || is_global(name);
        let name = *expression.names.iter().find(|name| !is_known(name))?;
        Some(match name {
            COPY => "`copy` is known only in the `values` and the objects of a step".to_owned(),
            ROUND => "`round` is known only inside a `repeat`".to_owned(),
            _ => unknown_name("parameter", name, self.names.keys().map(String::as_str)),
        })
    }

    fn evaluate(
        &self,
        source: &str,
        expression: &Expression<'_>,
        seed: u64,
    ) -> Result<Value, String> {
        let names = expression.names.iter().filter_map(|&name| {
            let value = if name == RANDOM { random(seed) } else { self.names.get(name)?.clone() };
            Some((name, value))
        });
        let refusal = |what: &str| format!("`{}` gives {what}", source.escape_debug());
        let (value, fuel) = expression
            .evaluate(minijinja::Value::from_pairs(names), convert_result)
            .map_err(|error| explain(source, &error))
            .and_then(|(value, fuel)| Ok((value.map_err(|cause| refusal(&cause))?, fuel)))
            // The cost of a failed evaluation is unknown, and its own error is the one to report.
            .inspect_err(|_| _ = self.budget.charge(Resource::Fuel, MAX_FUEL))?;
        self.budget.charge(Resource::Fuel, fuel)?;
        // It replaces a string, which was counted as a value already.
        let size = Size::from_value(&value);
        self.budget.charge_size(Size { value_count: size.value_count - 1, ..size })?;
        match value {
            // A missing key, a division by zero and `none` all end up here.
            Value::Null => Err(refusal("no value")),
            // `10 / 2` is 5.0.
            Value::Number(it)
                if let Some(whole) =
                    it.as_f64().filter(|n| it.is_f64() && n.fract() == 0.0 && n.abs() < 1e15) =>
            {
                Ok((whole as i64).into())
            }
            value => Ok(value),
        }
    }

    fn known_pieces<'t>(&self, text: &'t str) -> Result<Vec<Piece<'t>>, String> {
        let pieces = pieces(text)?;
        let unknown = pieces.iter().find_map(|piece| match piece {
            Piece::Text(_) => None,
            Piece::Expression(_, expression) => self.unknown_in(expression),
        });
        unknown.map_or(Ok(pieces), Err)
    }

    /// `None` if `text` has no expression. A text that is one expression takes that one's type.
    fn expand_text(&self, text: &str, seed: u64) -> Result<Option<Value>, String> {
        if !text.contains(OPEN) {
            return Ok(None);
        }
        let pieces = match self.known_pieces(text) {
            Err(_) if self.keeps_foreign_text => return Ok(None),
            pieces => pieces?,
        };
        if let [Piece::Expression(source, expression)] = &pieces[..] {
            return self.evaluate(source, expression, seed).map(Some);
        }
        let mut whole = String::new();
        for (index, piece) in (0..).zip(&pieces) {
            match piece {
                Piece::Text(text) => whole += text,
                Piece::Expression(source, it) => {
                    whole += &as_text(&self.evaluate(source, it, seed.wrapping_add(index))?)?
                }
            }
            if whole.len() > LARGEST_RESULT {
                return Err(format!("this expands to {}", too_large()));
            }
        }
        Ok(Some(whole.into()))
    }

    fn expand_key(&self, key: &mut String, seed: u64) -> Result<(), String> {
        if let Some(value) = self.expand_text(key, seed)? {
            *key = as_text(&value)?;
        }
        Ok(())
    }

    /// Checks the syntax and the names of the expressions in `value`, and works none out.
    pub(super) fn check(&self, value: &Value) -> Result<(), String> {
        match value {
            Value::String(text) => self.known_pieces(text).map(drop),
            Value::Array(items) => items.iter().try_for_each(|it| self.check(it)),
            Value::Object(fields) => fields
                .iter()
                .try_for_each(|(key, it)| self.known_pieces(key).and_then(|_| self.check(it))),
            Value::Null | Value::Bool(_) | Value::Number(_) => Ok(()),
        }
    }

    /// Expands all of `value`. An error comes with the keys and indices that lead to it.
    pub fn expand(&self, value: &mut Value) -> Result<(), (Vec<String>, String)> {
        self.expand_value(value, self.seed)
    }

    fn expand_value(&self, value: &mut Value, seed: u64) -> Result<(), (Vec<String>, String)> {
        let child = |key: &str, value: &mut Value| {
            let expanded = self.expand_value(value, digest(seed, key));
            expanded.map_err(|(path, message)| ([vec![key.to_owned()], path].concat(), message))
        };
        match value {
            Value::String(text) => {
                if let Some(result) = self.expand_text(text, seed).map_err(|it| (Vec::new(), it))? {
                    *value = result;
                }
            }
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, it)| child(&index.to_string(), it))?,
            Value::Object(fields) => {
                for (mut key, mut field) in std::mem::take(fields) {
                    child(&key, &mut field)?;
                    self.expand_key(&mut key, seed).map_err(|it| (vec![key.clone()], it))?;
                    fields.insert(key, field);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
        Ok(())
    }

    /// Expands all of `node`, and adds each mistake to `problems`.
    pub(super) fn expand_node(&self, node: &mut Node, problems: &mut Vec<Problem>) {
        if self.budget.is_exhausted() || !node.has_text(&|text| text.contains(OPEN)) {
            return;
        }
        match &mut node.content {
            Content::Scalar { text, .. } => match self.expand_text(text, self.seed) {
                Ok(Some(value)) => {
                    let template = std::mem::take(text);
                    *node = Node::of(value, node.position);
                    node.template = Some(template);
                }
                Ok(None) => {}
                Err(message) => problems.push(Problem::at(node.position, message)),
            },
            Content::List(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.below(&index.to_string()).expand_node(item, problems);
                }
            }
            Content::Map(entries) => {
                for entry in entries {
                    self.below(&entry.key).expand_node(&mut entry.value, problems);
                    if !self.budget.is_exhausted()
                        && let Err(message) = self.expand_key(&mut entry.key, self.seed)
                    {
                        problems.push(Problem::at(entry.position, message));
                    }
                }
            }
        }
    }
}

fn convert_result(result: &minijinja::Value) -> Result<Value, String> {
    match result.as_str() {
        Some(text) if text.len() > LARGEST_RESULT => Err(too_large()),
        Some(text) => Ok(text.into()),
        None => {
            let mut json = Bounded(Vec::new());
            serde_json::to_writer(&mut json, result)
                .and_then(|()| serde_json::from_slice(&json.0))
                .map_err(|error| error.to_string())
        }
    }
}

fn too_large() -> String {
    format!("more than the limit of {} MiB", LARGEST_RESULT >> 20)
}

struct Bounded(Vec<u8>);

impl std::io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > LARGEST_RESULT {
            return Err(std::io::Error::other(too_large()));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
