//! The boundaries between the events in the body of a watch.

use http::HeaderValue;

use super::{JSON, protobuf};

/// Before each protobuf event stands its length, in so many bytes.
const PREFIX_LENGTH: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    /// JSON, with one event on each line.
    Lines,
    /// Protobuf.
    LengthPrefixed,
}

impl Framing {
    /// `None` for any other encoding, such as CBOR.
    pub(crate) fn from_content_type(content_type: Option<&HeaderValue>) -> Option<Self> {
        let content_type = content_type?.as_bytes();
        [(JSON, Self::Lines), (protobuf::MEDIA_TYPE, Self::LengthPrefixed)].into_iter().find_map(
            |(name, framing)| content_type.starts_with(name.as_bytes()).then_some(framing),
        )
    }

    /// The length of the first event in `bytes` with its framing, or `None` if it is incomplete.
    pub(crate) fn get_event_length(self, bytes: &[u8]) -> Option<usize> {
        let length = match self {
            Self::Lines => memchr::memchr(b'\n', bytes)? + 1,
            Self::LengthPrefixed => {
                PREFIX_LENGTH.saturating_add(u32::from_be_bytes(*bytes.first_chunk()?) as usize)
            }
        };
        (length <= bytes.len()).then_some(length)
    }

    /// Removes the first event from `bytes`, and returns it without a length prefix.
    pub(super) fn take_event<'b>(self, bytes: &mut &'b [u8]) -> Option<&'b [u8]> {
        let event = bytes.split_off(..self.get_event_length(bytes)?)?;
        Some(if self == Self::Lines { event } else { &event[PREFIX_LENGTH..] })
    }
}
