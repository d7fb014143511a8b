//! The byte strings to search for, for one secret.

use std::sync::Arc;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE},
};

/// A shorter value occurs inside other text by chance.
pub const MIN_SEARCH_LENGTH: usize = 6;
/// A shorter value equals other fields by chance.
const MIN_FIELD_LENGTH: usize = 3;
/// The automaton holds only this many bytes of a longer value.
pub(super) const ANCHOR_LENGTH: usize = 32;
/// Only this many bytes of a value are encoded, since a match hides the whole encoded text.
const ENCODED_PREFIX_LENGTH: usize = 12;
/// The lines of a value are also searched for separately, since programs indent and prefix them.
const MIN_LINE_LENGTH: usize = 8;
const MAX_LINE_COUNT: usize = 256;
/// The start of `{"alg":"…"}` in Base64. Kubernetes sorts the keys of a token's header.
const TOKEN_PREFIX: &[u8] = b"eyJhbGciOi";

/// Where a pattern counts, and how much text it hides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// Anywhere.
    Literal,
    /// Anywhere. Its anchor hides as much of the value as follows.
    LongLiteral,
    /// Where no letter or digit is adjacent.
    Word,
    /// Where it is the whole value of a field.
    Field,
    /// It hides the Base64 or hexadecimal text that it is a part of.
    Encoded,
    /// It hides the list of decimal bytes that it is a part of, as Go prints a `[]byte`.
    ByteList,
    /// It hides the JSON Web Token that it begins.
    Token,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pattern {
    pub(super) kind: Kind,
    pub(super) bytes: Arc<[u8]>,
}

impl Pattern {
    fn new(kind: Kind, bytes: impl AsRef<[u8]>) -> Self {
        Self { kind, bytes: bytes.as_ref().into() }
    }

    pub(super) fn literal(bytes: &[u8]) -> Self {
        let is_long = bytes.len() > ANCHOR_LENGTH;
        Self::new(if is_long { Kind::LongLiteral } else { Kind::Literal }, bytes)
    }

    pub(super) fn anchor(&self) -> &[u8] {
        &self.bytes[..self.bytes.len().min(ANCHOR_LENGTH)]
    }
}

pub(super) fn for_tokens() -> Vec<Pattern> {
    let mut patterns = encode(TOKEN_PREFIX);
    patterns.push(Pattern::new(Kind::Token, TOKEN_PREFIX));
    patterns
}

pub(super) fn from_secret(raw: &[u8], is_public: impl Fn(&[u8]) -> bool) -> Vec<Pattern> {
    let secret = raw.trim_ascii();
    if secret.is_empty() {
        return Vec::new();
    }
    let mut patterns = match secret.len() {
        MIN_SEARCH_LENGTH.. => encode(secret),
        _ => encode_short(raw, secret),
    };
    if secret.len() < MIN_FIELD_LENGTH || matches!(secret, b"true" | b"false") {
        return patterns;
    }
    let is_word_or_number =
        secret.iter().all(u8::is_ascii_lowercase) || secret.iter().all(u8::is_ascii_digit);
    if is_public(secret) || (secret.len() < MIN_SEARCH_LENGTH && is_word_or_number) {
        // A longer one is a name in the scenario, which does not need to be hidden at all.
        patterns.extend((secret.len() <= ANCHOR_LENGTH).then(|| Pattern::new(Kind::Field, secret)));
    } else if secret.len() < MIN_SEARCH_LENGTH {
        patterns.push(Pattern::new(Kind::Word, secret));
    } else {
        patterns.push(Pattern::literal(secret));
        // A query string has `+` for a space. YAML and shells each have their form of a single quote.
        for (character, replacement) in [(b' ', &b"+"[..]), (b'\'', b"''"), (b'\'', br"'\''")] {
            if secret.contains(&character) {
                let parts = Vec::from_iter(secret.split(|byte| *byte == character));
                patterns.push(Pattern::literal(&parts.join(replacement)));
            }
        }
        if secret.contains(&b'\n') {
            let lines = secret.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
            let lines = lines.filter(|line| line.len() >= MIN_LINE_LENGTH).take(MAX_LINE_COUNT);
            patterns.extend(lines.filter(|line| !is_public(line)).map(Pattern::literal));
        }
    }
    patterns
}

fn encode(secret: &[u8]) -> Vec<Pattern> {
    let prefix = &secret[..secret.len().min(ENCODED_PREFIX_LENGTH)];
    let mut patterns = vec![
        Pattern::new(Kind::Encoded, hex::encode(prefix)),
        Pattern::new(Kind::Encoded, hex::encode_upper(prefix)),
        Pattern::new(Kind::ByteList, format_bytes(prefix)),
    ];
    // Inside a longer text, the secret can begin at any of the three bytes of a Base64 group. Only
    // the characters whose six bits all come from the secret are the same in every such text.
    for offset in 0..3 {
        let padded = [&[0; 2][..offset], prefix].concat();
        let characters = (8 * offset).div_ceil(6)..8 * padded.len() / 6;
        for alphabet in [BASE64_STANDARD, BASE64_URL_SAFE] {
            let encoded = alphabet.encode(&padded);
            patterns.push(Pattern::new(Kind::Encoded, &encoded[characters.clone()]));
        }
    }
    patterns.dedup();
    patterns
}

/// `raw` is `secret` with its surrounding white space.
fn encode_short(raw: &[u8], secret: &[u8]) -> Vec<Pattern> {
    let mut encodings = vec![BASE64_STANDARD.encode(raw), BASE64_STANDARD.encode(secret)];
    if secret.len() >= MIN_FIELD_LENGTH {
        encodings.extend([hex::encode(secret), hex::encode_upper(secret), format_bytes(secret)]);
    }
    encodings.into_iter().map(|encoded| Pattern::new(Kind::Word, encoded)).collect()
}

fn format_bytes(bytes: &[u8]) -> String {
    Vec::from_iter(bytes.iter().map(u8::to_string)).join(" ")
}
