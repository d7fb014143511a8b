//! Reads an answer that may be protobuf or JSON.

use serde::{Deserialize, de::DeserializeOwned};

use super::protobuf;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    #[serde(alias = "3")]
    pub(super) message: String,
    #[serde(alias = "6")]
    pub(super) code: u16,
}

pub(crate) fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    match protobuf::unwrap(body) {
        Some(message) => message.and_then(protobuf::read).map_err(|error| error.to_string()),
        None => serde_json::from_slice(body).map_err(|error| error.to_string()),
    }
}

/// The message in a refusal. Priority and fairness refuses in plain text.
pub(super) fn message(body: &[u8]) -> String {
    let message =
        decode::<Status>(body).ok().map(|status| status.message).filter(|it| !it.is_empty());
    message
        .map_or_else(|| String::from_utf8_lossy(body).trim().to_owned(), |it| without_contents(&it))
}

/// A refused patch is quoted with the whole object, which can be a Secret.
fn without_contents(message: &str) -> String {
    let message = message.split(", got &value").next().unwrap_or_default();
    for (start, end) in
        [(r#"Invalid value: "{"#, r#"}": "#), (r#"Invalid value: "map["#, r#"]": "#)]
    {
        if let Some((before, rest)) = message.split_once(start) {
            return format!("{before}{}", rest.rsplit_once(end).map_or("", |(_, cause)| cause));
        }
    }
    message.to_owned()
}

/// What names an object, in a request or in its answer.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Names {
    #[serde(alias = "1")]
    pub(crate) name: String,
    #[serde(alias = "2")]
    pub(crate) generate_name: String,
    #[serde(alias = "6")]
    pub(crate) resource_version: String,
}

pub(crate) fn names(body: &[u8]) -> Option<Names> {
    #[derive(Deserialize)]
    struct Object {
        #[serde(alias = "1")]
        metadata: Names,
    }

    Some(decode::<Object>(body).ok()?.metadata)
}

/// The resource version of the object that was written.
pub(crate) fn version(body: &[u8]) -> Option<u64> {
    names(body)?.resource_version.parse().ok()
}
