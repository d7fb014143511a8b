//! Searches through URL, JSON, shell and HTML escapes, and through the colours of a terminal.
//!
//! Each program escapes its own choice of characters, so the text is decoded, and the secrets are
//! not encoded. Library decoders reject a text that is only partly escaped, and do not report offsets.

use super::Occurrence;

/// For example, a URL in a JSON string in a JSON log line.
const MAX_NESTING: u8 = 3;

type Search<'s> = &'s dyn Fn(&[u8], &mut Vec<Occurrence>);
/// Given the text after an escape character, returns what the escape means and its remaining length.
type Decoder = fn(&[u8]) -> Option<(Unescaped, usize)>;

const DECODERS: [(u8, Decoder); 4] =
    [(b'%', decode_percent), (b'\\', decode_backslash), (b'&', decode_entity), (0x1b, skip_colour)];

enum Unescaped {
    Byte(u8),
    Character(char),
    Nothing,
}

/// Applies `search` to `text`, and to each decoding of each of its lines that have escapes.
pub(super) fn search(text: &[u8], search: Search<'_>) -> Vec<Occurrence> {
    let (mut occurrences, mut start) = (Vec::new(), 0);
    search(text, &mut occurrences);
    for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
        for mut found in search_decodings(&text[start..end], MAX_NESTING, search) {
            found.range = start + found.range.start..start + found.range.end;
            occurrences.push(found);
        }
        start = end + 1;
    }
    occurrences
}

fn search_decodings(text: &[u8], nesting: u8, search: Search<'_>) -> Vec<Occurrence> {
    let mut all_occurrences = Vec::new();
    // One at a time, since a secret can contain what looks like an escape of another syntax.
    for decoded in DECODERS.iter().filter_map(|decoder| Decoded::new(text, *decoder)) {
        let mut occurrences = match nesting {
            1 => Vec::new(),
            _ => search_decodings(&decoded.text, nesting - 1, search),
        };
        search(&decoded.text, &mut occurrences);
        all_occurrences.extend(occurrences.into_iter().map(|found| {
            let [start, end] =
                [found.range.start, found.range.end].map(|index| decoded.source_offset(index));
            Occurrence { range: start..end, ..found }
        }));
    }
    all_occurrences
}

struct Decoded {
    text: Vec<u8>,
    /// The offset after each escape, in `text` and in the source.
    escape_ends: Vec<(usize, usize)>,
}

impl Decoded {
    /// `None` if `source` has no valid escape.
    fn new(source: &[u8], (escape_character, decode): (u8, Decoder)) -> Option<Self> {
        let (mut text, mut escape_ends, mut offset) = (Vec::new(), Vec::new(), 0);
        for index in memchr::memchr_iter(escape_character, source) {
            if index >= offset
                && let Some((unescaped, length)) = decode(&source[index + 1..])
            {
                text.extend_from_slice(&source[offset..index]);
                match unescaped {
                    Unescaped::Nothing => {}
                    Unescaped::Byte(byte) => text.push(byte),
                    Unescaped::Character(character) => {
                        text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes())
                    }
                }
                offset = index + 1 + length;
                escape_ends.push((text.len(), offset));
            }
        }
        escape_ends.last()?;
        text.extend_from_slice(&source[offset..]);
        Some(Self { text, escape_ends })
    }

    /// An `index` inside a decoded character gives an offset inside its escape, which is longer.
    fn source_offset(&self, index: usize) -> usize {
        let count = self.escape_ends.partition_point(|(end, _)| *end <= index);
        self.escape_ends[..count].last().map_or(index, |(end, source_end)| source_end + index - end)
    }
}

fn parse_number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

fn decode_percent(text: &[u8]) -> Option<(Unescaped, usize)> {
    Some((Unescaped::Byte(parse_number(text.get(..2)?, 16)?.try_into().ok()?), 2))
}

/// The escapes of JSON, and those that Go, Python, Rust and shells add.
fn decode_backslash(text: &[u8]) -> Option<(Unescaped, usize)> {
    let (code_point, length) = match text {
        [byte, ..] if byte.is_ascii_punctuation() || *byte == b' ' => (u32::from(*byte), 1),
        [b'b', ..] => (0x08, 1),
        [b't', ..] => (0x09, 1),
        [b'n', ..] => (0x0a, 1),
        [b'f', ..] => (0x0c, 1),
        [b'r', ..] => (0x0d, 1),
        [b'x', rest @ ..] => return decode_percent(rest).map(|(byte, length)| (byte, length + 1)),
        [b'U', rest @ ..] => (parse_number(rest.get(..8)?, 16)?, 9),
        [b'u', b'{', rest @ ..] => {
            let digit_count = rest.iter().take(7).position(|byte| *byte == b'}')?;
            (parse_number(&rest[..digit_count], 16)?, digit_count + 3)
        }
        [b'u', rest @ ..] => {
            let parse_unit = |offset: usize| parse_number(rest.get(offset..offset + 4)?, 16);
            match (parse_unit(0)?, parse_unit(6)) {
                (high @ 0xd800..0xdc00, Some(low @ 0xdc00..0xe000)) => {
                    (0x10000 + ((high - 0xd800) << 10) + low - 0xdc00, 11)
                }
                (unit, _) => (unit, 5),
            }
        }
        _ => return None,
    };
    Some((Unescaped::Character(char::from_u32(code_point)?), length))
}

fn skip_colour(text: &[u8]) -> Option<(Unescaped, usize)> {
    let parameters = text.strip_prefix(b"[")?.iter();
    let length = parameters.take_while(|byte| byte.is_ascii_digit() || **byte == b';').count();
    text.get(length + 1)?.is_ascii_alphabetic().then_some((Unescaped::Nothing, length + 2))
}

fn decode_entity(text: &[u8]) -> Option<(Unescaped, usize)> {
    let length = text.iter().take(9).position(|byte| *byte == b';')?;
    let character = match &text[..length] {
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        [b'#', b'x', digits @ ..] => char::from_u32(parse_number(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(parse_number(digits, 10)?)?,
        _ => return None,
    };
    Some((Unescaped::Character(character), length + 1))
}
