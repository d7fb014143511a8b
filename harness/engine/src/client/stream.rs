//! Cuts the body of a watch into events, and reads them.

use std::time::{Duration, Instant};

use http::{Response, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    ApiError, Change, Framing,
    answer::{self, Status},
    body::{BodyError, MAX_MESSAGE_BYTES},
    objects::{Header, Meta, Object},
    protobuf,
};

pub(super) const GONE: u16 = 410;

pub(super) enum Event<T> {
    Applied(T),
    Deleted(Meta),
    Bookmark(Meta),
}

impl<T: Object> Event<T> {
    /// Moves `version` past this event, so that a new watch can take up after it.
    pub(super) fn advance(self, version: &mut String) -> Option<Change<T>> {
        version.clone_from(match &self {
            Self::Applied(object) => &object.meta().resource_version,
            Self::Deleted(meta) | Self::Bookmark(meta) => &meta.resource_version,
        });
        match self {
            Self::Applied(object) => Some(Change::Applied(object)),
            Self::Deleted(meta) => Some(Change::Deleted(meta)),
            Self::Bookmark(_) => None,
        }
    }
}

#[derive(Deserialize)]
struct Frame<T> {
    #[serde(alias = "1")]
    r#type: Kind,
    #[serde(alias = "2")]
    object: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Kind {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// Hands each event to `handle`, with the time when its last bytes arrived. A longer silence than
/// `longest_silence` ends the watch.
pub(super) async fn read<T: Object + DeserializeOwned>(
    answer: Response<Incoming>,
    longest_silence: Duration,
    mut handle: impl FnMut(Instant, Event<T>),
) -> Result<!, ApiError> {
    let framing =
        Framing::from_content_type(answer.headers().get(CONTENT_TYPE)).unwrap_or(Framing::Lines);
    let is_protobuf = framing == Framing::LengthPrefixed;
    let (mut body, mut unread) = (answer.into_body(), Vec::new());
    let is_silent = |_| ApiError::NoAnswer("the watch has gone silent".to_owned());
    while let Some(frame) = match longest_silence {
        // Even a timer that never fires has a cost for each event.
        Duration::MAX => body.frame().await,
        limit => tokio::time::timeout(limit, body.frame()).await.map_err(is_silent)?,
    } {
        let arrived = Instant::now();
        let Ok(chunk) = frame.map_err(|error| ApiError::no_answer(&error))?.into_data() else {
            continue;
        };
        if unread.len() > MAX_MESSAGE_BYTES {
            return Err(ApiError::no_answer(&BodyError::TooLarge(MAX_MESSAGE_BYTES)));
        }
        unread.extend_from_slice(&chunk);
        // Searching all of `unread` for each chunk of a long line would take quadratic time.
        if !is_protobuf && memchr::memrchr(b'\n', &chunk).is_none() {
            continue;
        }
        let mut rest = &unread[..];
        while let Some(event) = framing.take_event(&mut rest) {
            handle(arrived, if is_protobuf { from_protobuf(event) } else { from_json(event) }?);
        }
        unread.drain(..unread.len() - rest.len());
    }
    Err(ApiError::NoAnswer("the API server ended the watch".to_owned()))
}

/// An event that cannot be read is an event lost.
fn unreadable(cause: impl std::fmt::Display) -> ApiError {
    ApiError::Refused { code: GONE, message: format!("an event could not be read: {cause}") }
}

fn refusal(Status { code, message }: Status) -> ApiError {
    ApiError::Refused { code, message }
}

fn from_json<T: Object + DeserializeOwned>(line: &[u8]) -> Result<Event<T>, ApiError> {
    match serde_json::from_slice::<Frame<T>>(line) {
        Ok(Frame { r#type: Kind::Added | Kind::Modified, object }) => Ok(Event::Applied(object)),
        Ok(Frame { r#type: Kind::Deleted, object }) => Ok(Event::Deleted(object.meta().clone())),
        Ok(Frame { r#type: Kind::Bookmark, object }) => Ok(Event::Bookmark(object.meta().clone())),
        other => Err(match serde_json::from_slice(line) {
            Ok(Frame { r#type: Kind::Error, object }) => refusal(object),
            _ => unreadable(
                other.err().map_or("it tells of an error".into(), |error| error.to_string()),
            ),
        }),
    }
}

fn from_protobuf<T: DeserializeOwned>(frame: &[u8]) -> Result<Event<T>, ApiError> {
    #[derive(Deserialize)]
    struct Raw<'a>(&'a [u8]);

    let Frame { r#type, object: Raw(object) } = protobuf::read(frame).map_err(unreadable)?;
    let meta = || answer::decode(object).map(|Header { metadata }| metadata);
    let event = match r#type {
        Kind::Added | Kind::Modified => answer::decode(object).map(Event::Applied),
        Kind::Deleted => meta().map(Event::Deleted),
        Kind::Bookmark => meta().map(Event::Bookmark),
        Kind::Error => return Err(answer::decode(object).map_or_else(unreadable, refusal)),
    };
    event.map_err(unreadable)
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn events_are_cut_alike_wherever_the_bytes_break_off(events in proptest::collection::vec("[a-z]{0,9}", 0..5), cut in 0..70_usize) {
            let frame = |event: &String| [&(event.len() as u32).to_be_bytes(), event.as_bytes()].concat();
            let bytes = Vec::from_iter(events.iter().flat_map(frame));
            let mut rest = &bytes[..cut.min(bytes.len())];
            let read = Vec::from_iter(std::iter::from_fn(|| Framing::LengthPrefixed.take_event(&mut rest)));
            proptest::prop_assert!(read.iter().zip(&events).all(|(read, event)| *read == event.as_bytes()));
            proptest::prop_assert_eq!(read.len() == events.len(), cut >= bytes.len());
        }

        #[test]
        fn a_line_is_an_event_only_when_it_is_whole(name in r"[a-z\n\x22{}é]{0,9}", missing in 1..60_usize) {
            let line = format!("{}\n", serde_json::json!({"type": "ADDED", "object": {"metadata": {"name": name}}}));
            let read = Framing::Lines.take_event(&mut line.as_bytes()).map(from_json::<Header>);
            proptest::prop_assert!(matches!(read, Some(Ok(Event::Applied(it))) if it.metadata.name == name));
            let cut = &line.as_bytes()[..line.len().saturating_sub(missing + 1)];
            proptest::prop_assert_eq!(Framing::Lines.take_event(&mut &*cut), None);
            proptest::prop_assert_eq!(from_json::<Header>(cut).err().and_then(|it| it.code()), Some(GONE));
        }

        #[test]
        fn a_frame_with_a_damaged_object_counts_as_lost(object in proptest::collection::vec(0..40_u8, 0..30)) {
            let frame = [b"\x0a\x05ADDED\x12", &[object.len() as u8][..], &object].concat();
            proptest::prop_assert_eq!(from_protobuf::<Header>(&frame).err().and_then(|it| it.code()), Some(GONE));
        }
    }
}
