//! Reads Kubernetes' protobuf into the types that also read its JSON.
//!
//! The API server has encoded each event so for its other watchers already, and a field that we
//! do not want is passed over by its length.
//!
//! - A field's `alias` is its number, up to 99. One without is never filled.
//! - A newtype stands for a message that has the value as its field 1, as a quantity does.
//! - The members of a list or a map must stand together, as Kubernetes writes them.

use serde::{
    Deserialize, Deserializer,
    de::{
        self, DeserializeSeed, Error as _, IntoDeserializer, Visitor,
        value::{BytesDeserializer, Error},
    },
    forward_to_deserialize_any,
};

pub(super) const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
const MAGIC: &[u8] = b"k8s\0";

pub(super) fn read<'de, T: Deserialize<'de>>(message: &'de [u8]) -> Result<T, Error> {
    T::deserialize(Field::alone(Value::Bytes(message)))
}

/// The message inside the envelope that a whole object comes in. `None` if it has none.
pub(super) fn unwrap(object: &[u8]) -> Option<Result<&[u8], Error>> {
    object.strip_prefix(MAGIC).map(|envelope| Value::Bytes(envelope).field(2)?.bytes())
}

#[derive(Clone, Copy)]
enum Value<'de> {
    Number(u64),
    Bytes(&'de [u8]),
    /// Reads as zero, or as empty.
    Absent,
}

impl<'de> Value<'de> {
    fn bytes(self) -> Result<&'de [u8], Error> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Absent => Ok(&[]),
            Self::Number(_) => Err(Error::custom("a number stands for a text or a message")),
        }
    }

    fn number(self) -> Result<u64, Error> {
        match self {
            Self::Number(number) => Ok(number),
            Self::Absent => Ok(0),
            Self::Bytes(_) => Err(Error::custom("a text or a message stands for a number")),
        }
    }

    fn field(self, wanted: u64) -> Result<Self, Error> {
        let mut rest = Wire(self.bytes()?);
        while let Some((number, value)) = rest.field()? {
            if number == wanted {
                return Ok(value);
            }
        }
        Ok(Self::Absent)
    }
}

/// The fields of a message that are yet to be read.
#[derive(Clone, Copy)]
struct Wire<'de>(&'de [u8]);

fn cut_short() -> Error {
    Error::custom("a message is cut short")
}

impl<'de> Wire<'de> {
    fn varint(&mut self) -> Result<u64, Error> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.0.split_off_first().ok_or_else(cut_short)?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return Ok(number);
            }
        }
        Err(Error::custom("a number is too long"))
    }

    fn field(&mut self) -> Result<Option<(u64, Value<'de>)>, Error> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = self.varint()?;
        let length = match key & 7 {
            0 => return Ok(Some((key >> 3, Value::Number(self.varint()?)))),
            1 => 8,
            2 => self.varint()?.try_into().map_err(|_| cut_short())?,
            5 => 4,
            _ => return Err(Error::custom("a field is of no known type")),
        };
        Ok(Some((key >> 3, Value::Bytes(self.0.split_off(..length).ok_or_else(cut_short)?))))
    }

    /// The next field, if it has this number. Any damage shows when the field after is read.
    fn repeat(&mut self, number: u64) -> Option<Value<'de>> {
        let mut ahead = *self;
        let (_, value) = ahead.field().ok()?.filter(|field| field.0 == number)?;
        *self = ahead;
        Some(value)
    }
}

/// One field, with the rest of its message, where a list or a map goes on.
struct Field<'de, 'a> {
    value: Value<'de>,
    rest: Option<(u64, &'a mut Wire<'de>)>,
}

impl<'de> Field<'de, '_> {
    fn alone(value: Value<'de>) -> Self {
        Self { value, rest: None }
    }
}

macro_rules! read_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.visit_i64(self.value.number()?.cast_signed())
        }
    )*};
}

impl<'de> Deserializer<'de> for Field<'de, '_> {
    type Error = Error;

    read_numbers!(deserialize_i32 deserialize_i64 deserialize_u16 deserialize_u32 deserialize_u64);

    forward_to_deserialize_any! {
        i8 i16 u8 f32 f64 char str string byte_buf unit unit_struct tuple tuple_struct identifier
    }

    /// What is not UTF-8 is replaced, as it is in the API server's JSON.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let bytes = self.value.bytes()?;
        match str::from_utf8(bytes) {
            Ok(text) => visitor.visit_borrowed_str(text),
            Err(_) => visitor.visit_str(&String::from_utf8_lossy(bytes)),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_bytes(self.value.bytes()?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.value.number()? != 0)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(String::from_utf8_lossy(self.value.bytes()?).into_deserializer())
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(Field::alone(self.value.field(1)?))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(Message { rest: Wire(self.value.bytes()?), current: (0, Value::Absent) })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Repeats { field: self, has_begun: false })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(Repeats { field: self, has_begun: false })
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Message<'de> {
    rest: Wire<'de>,
    current: (u64, Value<'de>),
}

impl<'de> de::MapAccess<'de> for Message<'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let Some(field) = self.rest.field()? else { return Ok(None) };
        self.current = field;
        // A number past 99 gets a first digit that is none, and so matches no field.
        let digits = [field.0 / 10, field.0 % 10].map(|digit| b'0' + digit.min(10) as u8);
        seed.deserialize(BytesDeserializer::new(&digits[usize::from(field.0 < 10)..])).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let (number, value) = self.current;
        seed.deserialize(Field { value, rest: Some((number, &mut self.rest)) })
    }
}

/// The members of a list, or the entries of a map.
struct Repeats<'de, 'a> {
    field: Field<'de, 'a>,
    has_begun: bool,
}

impl<'de> Repeats<'de, '_> {
    fn advance(&mut self) -> Option<Value<'de>> {
        if std::mem::replace(&mut self.has_begun, true) {
            let (number, rest) = self.field.rest.as_mut()?;
            self.field.value = rest.repeat(*number)?;
        }
        Some(self.field.value)
    }

    /// Exact, so that no room is wasted in what is kept of each pod.
    fn remaining(&self) -> Option<usize> {
        let (number, mut ahead) =
            self.field.rest.as_ref().map(|(number, rest)| (*number, **rest))?;
        Some(usize::from(!self.has_begun) + std::iter::from_fn(|| ahead.repeat(number)).count())
    }
}

impl<'de> de::SeqAccess<'de> for Repeats<'de, '_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        self.advance().map(|member| seed.deserialize(Field::alone(member))).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.remaining()
    }
}

impl<'de> de::MapAccess<'de> for Repeats<'de, '_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        self.advance().map(|entry| seed.deserialize(Field::alone(entry.field(1)?))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(Field::alone(self.field.value.field(2)?))
    }

    fn size_hint(&self) -> Option<usize> {
        self.remaining()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use prost::Message;

    use super::*;

    #[derive(Clone, PartialEq, Message, Deserialize)]
    #[serde(default)]
    struct Sample {
        #[prost(string, repeated, tag = "1")]
        #[serde(alias = "1")]
        names: Vec<String>,
        #[prost(int32, tag = "2")]
        #[serde(alias = "2")]
        code: i32,
        #[prost(double, tag = "317")]
        #[serde(skip)]
        unwanted: f64,
        #[prost(btree_map = "string, string", tag = "17")]
        #[serde(alias = "17")]
        labels: BTreeMap<String, String>,
        #[prost(int64, optional, tag = "99")]
        #[serde(alias = "99")]
        grace: Option<i64>,
    }

    fn samples() -> impl Strategy<Value = Sample> {
        let text = || prop::collection::vec(any::<char>(), 0..4).prop_map(String::from_iter);
        let (names, labels) = (
            prop::collection::vec(text(), 0..4),
            prop::collection::btree_map(text(), text(), 0..4),
        );
        (names, any::<i32>(), labels, any::<Option<i64>>()).prop_map(
            |(names, code, labels, grace)| Sample { names, code, unwanted: 0.0, labels, grace },
        )
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_reads_what_prost_writes(sample in samples()) {
            let bytes = Sample { unwanted: 1.5, ..sample.clone() }.encode_to_vec();
            prop_assert_eq!(read::<Sample>(&bytes).unwrap(), sample);
        }

        #[test]
        fn a_cut_message_is_refused_where_prost_refuses_it(sample in samples(), cut: prop::sample::Index, noise: Vec<u8>) {
            let bytes = sample.encode_to_vec();
            let bytes = &bytes[..cut.index(bytes.len() + 1)];
            prop_assert_eq!(read::<Sample>(bytes).ok(), Sample::decode(bytes).ok());
            // No noise makes it panic.
            let _ = read::<Sample>(&[bytes, &noise].concat());
        }
    }
}
