//! Finds many patterns in one pass.

use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::{
    Occurrence,
    patterns::{Kind, Pattern},
};

/// `base64` wraps its output at 76 characters, PEM at 64 and `xxd -p` at 60.
const MIN_WRAPPED_LINE_LENGTH: usize = 60;

pub(super) struct PatternSet {
    /// Sorted.
    patterns: Vec<Pattern>,
    /// For each anchor in `automaton`, the indices of the patterns that share it.
    groups: Vec<Range<usize>>,
    automaton: AhoCorasick,
}

impl PatternSet {
    pub(super) fn new(mut patterns: Vec<Pattern>) -> Self {
        patterns.sort_unstable();
        patterns.dedup();
        let mut groups = Vec::<Range<usize>>::new();
        for group in patterns.chunk_by(|a, b| a.kind == b.kind && a.anchor() == b.anchor()) {
            let start = groups.last().map_or(0, |previous| previous.end);
            groups.push(start..start + group.len());
        }
        let anchors = groups.iter().map(|group| patterns[group.start].anchor());
        let automaton = AhoCorasick::new(anchors).expect("2^31 states would not fit in memory");
        Self { patterns, groups, automaton }
    }

    pub(super) fn patterns(&self) -> &[Pattern] {
        &self.patterns
    }

    pub(super) fn find(&self, text: &[u8], occurrences: &mut Vec<Occurrence>) {
        // Extending each match inside an extended one would be quadratic.
        let mut covered = 0..0;
        for anchor in self.automaton.find_overlapping_iter(text) {
            let (group, range) =
                (&self.patterns[self.groups[anchor.pattern()].clone()], anchor.range());
            let kind = group[0].kind;
            if covered.start <= range.start && range.end <= covered.end && kind != Kind::LongLiteral
            {
                continue;
            }
            let range = match kind {
                Kind::Literal => range,
                Kind::LongLiteral if covered.start < range.start && range.end <= covered.end => {
                    continue;
                }
                Kind::LongLiteral => {
                    range.start..range.start + find_longest_prefix(group, &text[range.start..])
                }
                Kind::Word if is_word(text, &range) => range,
                Kind::Field if is_field_value(text, &range) => range,
                Kind::Word | Kind::Field => continue,
                Kind::Encoded => extend_over_encoding(text, range),
                Kind::ByteList => extend(text, range, |byte| byte.is_ascii_digit() || byte == b' '),
                Kind::Token => {
                    let is_in_token =
                        |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
                    range.start..range.end + count_while(&text[range.end..], is_in_token)
                }
            };
            covered = range.clone();
            let is_exact = matches!(kind, Kind::Literal | Kind::LongLiteral | Kind::Token);
            occurrences.push(Occurrence { range, is_exact });
        }
    }
}

/// The length of the longest prefix that `text` shares with one of the sorted `patterns`.
fn find_longest_prefix(patterns: &[Pattern], text: &[u8]) -> usize {
    let index = patterns.partition_point(|pattern| *pattern.bytes < *text);
    let neighbours = &patterns[index.saturating_sub(1)..patterns.len().min(index + 1)];
    let lengths = neighbours
        .iter()
        .map(|pattern| pattern.bytes.iter().zip(text).take_while(|(a, b)| a == b).count());
    lengths.max().unwrap_or(0)
}

fn count_while<'t>(bytes: impl IntoIterator<Item = &'t u8>, test: impl Fn(u8) -> bool) -> usize {
    bytes.into_iter().take_while(|byte| test(**byte)).count()
}

fn extend(text: &[u8], range: Range<usize>, test: impl Fn(u8) -> bool) -> Range<usize> {
    range.start - count_while(text[..range.start].iter().rev(), &test)
        ..range.end + count_while(&text[range.end..], &test)
}

fn extend_over_encoding(text: &[u8], range: Range<usize>) -> Range<usize> {
    let is_encoded = |byte: u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte);
    let measure_line = |start: usize| {
        let length = count_while(&text[start..], is_encoded);
        length + count_while(text[start + length..].iter().take(2), |byte| byte == b'=')
    };
    let start = range.start - count_while(text[..range.start].iter().rev(), is_encoded);
    let mut line = start..start + measure_line(start);
    while line.len() >= MIN_WRAPPED_LINE_LENGTH && text.get(line.end) == Some(&b'\n') {
        let next = line.end + 1..line.end + 1 + measure_line(line.end + 1);
        if next.is_empty() || text.get(next.end).is_some_and(|byte| *byte != b'\n') {
            break;
        }
        line = next;
    }
    start..line.end
}

fn is_word(text: &[u8], range: &Range<usize>) -> bool {
    let neighbours = [text[..range.start].last(), text.get(range.end)];
    !neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric)
}

/// Recognises `key=VALUE`, `key: VALUE`, `"key": "VALUE"`, `.path is VALUE` and a whole line.
fn is_field_value(text: &[u8], range: &Range<usize>) -> bool {
    let before = &text[..range.start];
    let is_padding = |byte: u8| b"\"'\\ ".contains(&byte);
    let before = &before[..before.len() - count_while(before.iter().rev(), is_padding)];
    let is_at_start = before.last().is_none_or(|byte| b"\n:=,".contains(byte));
    let is_at_end = text.get(range.end).is_none_or(|byte| {
        b"\n\r\"'\\,;}&@".contains(byte) || (*byte == b' ' && before.ends_with(b"="))
    });
    (is_at_start || before.ends_with(b" is")) && is_at_end
}
