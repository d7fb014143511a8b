//! Reads an HTTP body whose sender may never end it.

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::Incoming;

/// A response of the API server. An aggregated API passes a user's program's response through.
pub(crate) const MAX_API_RESPONSE_BYTES: usize = 2 << 30;
/// A message that holds one object, a process's metrics or a profile.
pub(crate) const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// As much of a probe's response as a kubelet reads.
pub(crate) const MAX_PROBE_BYTES: usize = 10 << 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error("the body is larger than the limit of {}", format_size(*.0))]
    TooLarge(usize),
    #[error(transparent)]
    Transport(#[from] hyper::Error),
}

fn format_size(bytes: usize) -> String {
    match bytes >> 20 {
        0 => format!("{} KiB", bytes >> 10),
        mebibytes => format!("{mebibytes} MiB"),
    }
}

/// Copies the frames into one buffer. `http_body_util::Limited` would count only their payload,
/// while `collect` keeps each frame, so that one-byte chunks take many times `max_bytes`.
pub(crate) async fn read_body(mut body: Incoming, max_bytes: usize) -> Result<Bytes, BodyError> {
    // Most bodies are a single frame, which is returned without a copy.
    let (mut earlier, mut last) = (BytesMut::new(), Bytes::new());
    while let Some(frame) = body.frame().await {
        let Some(data) = frame?.into_data().ok().filter(|data| !data.is_empty()) else { continue };
        if earlier.len() + last.len() + data.len() > max_bytes {
            return Err(BodyError::TooLarge(max_bytes));
        }
        earlier.extend_from_slice(&std::mem::replace(&mut last, data));
    }
    if earlier.is_empty() {
        return Ok(last);
    }
    earlier.extend_from_slice(&last);
    Ok(earlier.freeze())
}
