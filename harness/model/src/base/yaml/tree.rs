//! A YAML document as a tree that knows where each of its keys and values stands.

use std::{fmt, ops::Range};

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::{Size, parse, position};
use crate::base::{Position, Problem};

#[derive(Debug, Clone, Default)]
pub(crate) struct Node {
    pub(crate) content: Content,
    pub(crate) position: Option<Position>,
    /// The text with expressions that it was expanded from.
    pub(crate) template: Option<String>,
    /// Its bytes in the file.
    span: Range<usize>,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    /// `text` is how it was spelt, so that `1.30` can be read as text and `0755` as octal.
    Scalar {
        value: Value,
        text: String,
    },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) position: Option<Position>,
    pub(crate) value: Node,
}

impl Default for Content {
    fn default() -> Self {
        Self::scalar(Value::Null)
    }
}

impl Content {
    fn scalar(value: Value) -> Self {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Self::Scalar { value, text }
    }
}

impl Node {
    /// Reads the one document of `file`.
    pub(crate) fn parse(file: &str) -> Result<Self, Problem> {
        let mut root = Self::placed(parse(file)?);
        root.take_spellings(file);
        Ok(root)
    }

    /// A tree whose parts all stand at `position`.
    pub(crate) fn of(value: Value, position: Option<Position>) -> Self {
        let child = |value| Self::of(value, position);
        let content = match value {
            Value::Array(items) => Content::List(items.into_iter().map(child).collect()),
            Value::Object(fields) => Content::Map(
                fields
                    .into_iter()
                    .map(|(key, it)| Entry { key, position, value: child(it) })
                    .collect(),
            ),
            scalar => Content::scalar(scalar),
        };
        Self { content, position, ..Self::default() }
    }

    fn placed(Spanned { value, referenced, defined, .. }: Spanned<Self>) -> Self {
        let [start, length] = [defined.span().byte_offset(), defined.span().byte_len()]
            .map(|it| it.unwrap_or(0) as usize);
        Self { position: position(referenced), span: start..start + length, ..value }
    }

    fn take_spellings(&mut self, file: &str) {
        match &mut self.content {
            Content::Scalar { value: Value::Number(_) | Value::Bool(_), text } => {
                if let Some(spelt) = file.get(self.span.clone()).filter(|it| !it.is_empty()) {
                    spelt.clone_into(text);
                }
            }
            Content::Scalar { .. } => {}
            Content::List(items) => items.iter_mut().for_each(|it| it.take_spellings(file)),
            Content::Map(entries) => {
                entries.iter_mut().for_each(|it| it.value.take_spellings(file))
            }
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar { value: Value::Null, .. })
    }

    /// Its text, if it is a string.
    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Content::Scalar { value, .. } = &self.content { value.as_str() } else { None }
    }

    /// Its keys and values, if it is a mapping.
    pub(crate) fn entries(&self) -> &[Entry] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    fn child(&self, key: &str) -> Option<(Option<Position>, &Self)> {
        match &self.content {
            Content::List(items) => {
                items.get(key.parse::<usize>().ok()?).map(|it| (it.position, it))
            }
            _ => self.entries().iter().find(|it| it.key == key).map(|it| (it.position, &it.value)),
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.child(key).map(|(_, child)| child)
    }

    /// Removes and returns what these keys and indices lead to.
    pub(crate) fn remove(&mut self, path: &[impl AsRef<str>]) -> Option<Self> {
        let (key, rest) = path.split_first()?;
        match &mut self.content {
            Content::Scalar { .. } => None,
            Content::List(items) => {
                let index =
                    key.as_ref().parse().ok().filter(|&index: &usize| index < items.len())?;
                if rest.is_empty() { Some(items.remove(index)) } else { items[index].remove(rest) }
            }
            Content::Map(entries) => {
                let index = entries.iter().position(|it| it.key == key.as_ref())?;
                if rest.is_empty() {
                    Some(entries.remove(index).value)
                } else {
                    entries[index].value.remove(rest)
                }
            }
        }
    }

    /// The position of the last key of `path` that the document has.
    pub(crate) fn locate(&self, path: &[String]) -> Option<Position> {
        let (key, rest) = path.split_first()?;
        match self.child(key) {
            Some((position, child)) => child.locate(rest).or(position),
            // A branch of one step may be written without its list.
            None if key == "0" => self.locate(rest),
            None => None,
        }
    }

    pub(crate) fn size(&self) -> Size {
        match &self.content {
            Content::Scalar { text, .. } => Size::from_scalar(text),
            Content::List(items) => Size::from_items(items.iter().map(Self::size)),
            Content::Map(entries) => Size::from_items(
                entries.iter().map(|entry| entry.value.size().with_key(&entry.key)),
            ),
        }
    }

    /// Whether `test` holds for one of its keys or strings.
    pub(crate) fn has_text(&self, test: &impl Fn(&str) -> bool) -> bool {
        match &self.content {
            Content::Scalar { text, .. } => test(text),
            Content::List(items) => items.iter().any(|it| it.has_text(test)),
            Content::Map(entries) => {
                entries.iter().any(|it| test(&it.key) || it.value.has_text(test))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Builder).map(|content| Self { content, ..Self::default() })
    }
}

struct Builder;

macro_rules! scalars {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Content, E> {
            Ok(Content::scalar(value.into()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for Builder {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("YAML")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::default())
    }

    fn visit_none<E>(self) -> Result<Content, E> {
        Ok(Content::default())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Content, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            list.push(Node::placed(item));
        }
        Ok(Content::List(list))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Content, A::Error> {
        let mut map = Vec::new();
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, _>()? {
            map.push(Entry {
                position: position(key.referenced),
                key: key.value,
                value: Node::placed(value),
            });
        }
        Ok(Content::Map(map))
    }
}
