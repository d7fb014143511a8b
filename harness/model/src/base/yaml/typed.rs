//! Reads typed values from a tree, so that a mistake keeps its line after expressions are expanded.

use std::fmt;

use serde::{
    Deserialize, de,
    de::{DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor},
};
use serde_json::Value;

use super::{Content, Entry, Node};
use crate::base::{Problem, unknown_name};

type Result<T> = std::result::Result<T, Problem>;

impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::at(None, message.to_string())
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(unknown_name("key", field, expected.iter().copied()))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        // The kind of a step is written as its key.
        let what = if expected.contains(&"sleep") { "key" } else { "value" };
        Self::custom(unknown_name(what, variant, expected.iter().copied()))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format!("the key `{field}` is missing"))
    }
}

impl Node {
    /// A problem has the position of its value, and the path that leads there.
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self).map_err(|problem| self.claim(problem))
    }

    /// Places a problem here, unless it has a place further down.
    pub(crate) fn claim(&self, mut problem: Problem) -> Problem {
        if problem.position.is_none() {
            problem.position = self.position;
            if let Some(template) = &self.template {
                let value = Value::deserialize(self).unwrap_or_default().to_string();
                problem.message += &format!(": `{}` gives {value:.100}", template.escape_debug());
            }
        }
        problem
    }

    fn read_child<'de, S: DeserializeSeed<'de>>(
        &'de self,
        key: &dyn fmt::Display,
        seed: S,
    ) -> Result<S::Value> {
        seed.deserialize(self).map_err(|problem| below(key, self.claim(problem)))
    }

    fn text(&self) -> Result<&str> {
        match &self.content {
            Content::Scalar { value: Value::Null, .. } => refuse("the value is missing"),
            Content::Scalar { text, .. } => Ok(text),
            _ => refuse("expected a single value here, or just before"),
        }
    }

    /// A number may be in quotes.
    fn whole_number<T: TryFrom<i128>>(&self) -> Option<T> {
        let Content::Scalar { value, text } = &self.content else { return None };
        let number = match value {
            Value::Number(number) => number.as_i128()?,
            _ => text.trim().parse().ok()?,
        };
        number.try_into().ok()
    }
}

fn refuse<T>(message: &str) -> Result<T> {
    Err(Problem::at(None, message))
}

fn below(key: &dyn fmt::Display, mut problem: Problem) -> Problem {
    problem.path.insert(0, key.to_string());
    problem
}

/// kubectl reads a file mode such as `0755` as an octal number.
fn octal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix('0')?, 8).ok()
}

macro_rules! whole_numbers {
    ($($deserialize:ident $visit:ident $message:literal),*) => {$(
        fn $deserialize<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.whole_number().map_or_else(|| refuse($message), |number| visitor.$visit(number))
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.content {
            Content::Scalar { value: Value::Number(_), text } if let Some(mode) = octal(text) => {
                visitor.visit_u64(mode)
            }
            Content::Scalar { value, .. } => {
                value.deserialize_any(visitor).map_err(de::Error::custom)
            }
            Content::List(_) => self.deserialize_seq(visitor),
            Content::Map(_) => self.deserialize_map(visitor),
        }
    }

    whole_numbers!(
        deserialize_u32 visit_u32 "expected a whole number from 0 to 4 billion, with no leading zero",
        deserialize_u64 visit_u64 "expected a whole number that is not negative",
        deserialize_i32 visit_i32 "expected a whole number"
    );

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.text()?.to_lowercase().parse() {
            Ok(flag) => visitor.visit_bool(flag),
            Err(_) => refuse("expected `true` or `false`"),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.text()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.content {
            Content::List(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            _ if self.is_null() => visitor.visit_seq(Items([].iter().enumerate())),
            _ => refuse("expected a list, such as `[a, b]`"),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if !self.is_null() && !matches!(self.content, Content::Map(_)) {
            return refuse("expected keys with values: are they indented far enough?");
        }
        visitor.visit_map(Entries(self.entries()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.entries() {
            [] => visitor.visit_enum(self.text()?.into_deserializer()),
            one @ [_] => visitor.visit_enum(de::value::MapAccessDeserializer::new(Entries(one))),
            [_, second, ..] => Err(Problem::at(
                second.position,
                "a step has one key: indent its settings further, or begin a new step with `-`",
            )),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i64 u8 u16 f32 f64 char bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }
}

struct Items<'de>(std::iter::Enumerate<std::slice::Iter<'de, Node>>);

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.0.next().map(|(index, item)| item.read_child(&index, seed)).transpose()
    }
}

/// The entries whose values have yet to be read.
struct Entries<'de>(&'de [Entry]);

impl<'de> de::MapAccess<'de> for Entries<'de> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(Entry { key, position, .. }) = self.0.first() else { return Ok(None) };
        let read: Result<_> = seed.deserialize(key.as_str().into_deserializer());
        read.map(Some).map_err(|problem| below(key, Problem { position: *position, ..problem }))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let Some(entry) = self.0.split_off_first() else { return refuse("the value is missing") };
        entry.value.read_child(&entry.key, seed)
    }
}
