//! The size of a parsed value, which is what the limits on expansion count.

use std::{iter::Sum, ops::Add};

use serde_json::Value;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Size {
    /// Scalars, lists and mappings.
    pub value_count: usize,
    /// The length of all strings and keys.
    pub text_bytes: usize,
}

impl Size {
    pub fn from_value(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::from_scalar(text),
            Value::Array(items) => Self::from_items(items.iter().map(Self::from_value)),
            Value::Object(fields) => Self::from_items(
                fields.iter().map(|(key, value)| Self::from_value(value).with_key(key)),
            ),
            Value::Null | Value::Bool(_) | Value::Number(_) => Self::from_scalar(""),
        }
    }

    pub(super) fn from_scalar(text: &str) -> Self {
        Self { value_count: 1, text_bytes: text.len() }
    }

    pub(super) fn from_items(items: impl Iterator<Item = Self>) -> Self {
        Self::from_scalar("") + items.sum()
    }

    pub(super) fn with_key(self, key: &str) -> Self {
        Self { text_bytes: self.text_bytes + key.len(), ..self }
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            value_count: self.value_count + other.value_count,
            text_bytes: self.text_bytes + other.text_bytes,
        }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Self::add)
    }
}
