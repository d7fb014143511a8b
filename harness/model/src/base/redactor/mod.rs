//! Learns secrets, and hides them in text.
//!
//! The cost of a search is linear in the text and logarithmic in the number of secrets.

mod escapes;
mod pattern_set;
mod patterns;
#[cfg(test)]
mod tests;

use std::{
    borrow::Cow,
    collections::HashSet,
    fmt,
    hash::{BuildHasher, RandomState},
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use pattern_set::PatternSet;
pub use patterns::MIN_SEARCH_LENGTH;
use patterns::Pattern;

/// What replaces a secret.
pub const PLACEHOLDER: &str = "[hidden]";
/// The start of a placeholder that includes a digest, such as `[hidden 1a2b]`.
pub(crate) const DIGEST_PLACEHOLDER_PREFIX: &str = "[hidden ";

/// One occurrence of a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Occurrence {
    pub(crate) range: Range<usize>,
    /// Whether `range` is exactly a value of at least `MIN_SEARCH_LENGTH` bytes, possibly escaped.
    /// An encoded occurrence also covers the encoding of the adjacent text.
    pub(crate) is_exact: bool,
}

/// Clones share their secrets.
#[derive(Clone, Default)]
pub struct Redactor(Arc<Shared>);

#[derive(Default)]
struct Shared {
    public_text: String,
    hasher: RandomState,
    learned: Mutex<Learned>,
    /// Held while pending patterns are compiled.
    compilation: Mutex<()>,
    /// Each set is more than twice the size of the next, so a pattern is compiled O(log n) times.
    sets: Mutex<Vec<Arc<PatternSet>>>,
}

#[derive(Default)]
struct Learned {
    hashes: HashSet<u64>,
    pending: Vec<Pattern>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Redactor {
    /// `public_text` holds the names that every report shows. A secret that is a part of it is
    /// hidden only where it is encoded, or where a field equals it.
    pub fn new(public_text: &str) -> Self {
        let public_text = format!("{public_text}\n{}", public_text.to_lowercase());
        Self(Arc::new(Shared { public_text, ..Shared::default() }))
    }

    /// Hides `secret` from now on, in each encoding.
    pub fn learn(&self, secret: impl AsRef<[u8]>) {
        let secret = secret.as_ref();
        self.add_patterns(self.0.hasher.hash_one(secret), || {
            patterns::from_secret(secret, |text| self.is_public(text))
        });
    }

    /// Hides each JSON Web Token, which covers every ServiceAccount token, whoever requests it.
    pub fn learn_tokens(&self) {
        self.add_patterns(0, patterns::for_tokens);
    }

    /// Hides `text` only where it is not encoded.
    pub(crate) fn learn_literal(&self, text: &str) {
        self.add_patterns(self.0.hasher.hash_one(text), || vec![Pattern::literal(text.as_bytes())]);
    }

    fn add_patterns(&self, hash: u64, create_patterns: impl FnOnce() -> Vec<Pattern>) {
        let mut learned = lock(&self.0.learned);
        if learned.hashes.insert(hash) {
            learned.pending.extend(create_patterns());
        }
    }

    fn is_public(&self, text: &[u8]) -> bool {
        memchr::memmem::find(self.0.public_text.as_bytes(), text).is_some()
    }

    /// Text that was redacted at a lower count can hold a secret that was learned since.
    pub fn secret_count(&self) -> usize {
        lock(&self.0.learned).hashes.len()
    }

    /// Compiles the pending patterns, and returns all sets.
    fn compile(&self) -> Vec<Arc<PatternSet>> {
        let _compilation = lock(&self.0.compilation);
        let mut patterns = std::mem::take(&mut lock(&self.0.learned).pending);
        let mut sets = lock(&self.0.sets).clone();
        if !patterns.is_empty() {
            while let Some(set) = sets.pop_if(|set| set.patterns().len() <= 2 * patterns.len()) {
                patterns.extend_from_slice(set.patterns());
            }
            sets.push(Arc::new(PatternSet::new(patterns)));
            lock(&self.0.sets).clone_from(&sets);
        }
        sets
    }

    pub(crate) fn find_occurrences(&self, text: &[u8]) -> Vec<Occurrence> {
        find_in_sets(&self.compile(), text)
    }

    /// The byte ranges of `text` that hold secrets, sorted and disjoint.
    pub fn find_secrets(&self, text: &[u8]) -> Vec<Range<usize>> {
        Vec::from_iter(self.find_occurrences(text).into_iter().map(|found| found.range))
    }

    /// `text` with a placeholder for each secret.
    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        replace_in_text(text, &self.find_secrets(text.as_bytes()), PLACEHOLDER)
    }

    /// Like [`redact`](Self::redact), for a thread that must not wait for a compilation. It omits
    /// the secrets that were learned since the last search.
    pub fn redact_without_blocking<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let sets = lock(&self.0.sets).clone();
        let ranges = find_in_sets(&sets, text.as_bytes()).into_iter().map(|found| found.range);
        replace_in_text(text, &Vec::from_iter(ranges), PLACEHOLDER)
    }

    pub(crate) fn redact_in_place(&self, text: &mut String) {
        if let Cow::Owned(redacted) = self.redact(text) {
            *text = redacted;
        }
    }

    /// For a value that is compared or used as a key: if it holds a secret, all of it is replaced
    /// by a keyed digest. Equal values stay equal, and different ones stay different.
    pub(crate) fn redact_identifier(&self, text: &mut String) {
        if !text.starts_with(DIGEST_PLACEHOLDER_PREFIX)
            && !self.find_secrets(text.as_bytes()).is_empty()
            && !self.is_public(text.as_bytes())
        {
            *text = format!("{DIGEST_PLACEHOLDER_PREFIX}{:016x}]", self.0.hasher.hash_one(&*text));
        }
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// Sorted by position. Occurrences that overlap are merged.
fn find_in_sets(sets: &[Arc<PatternSet>], text: &[u8]) -> Vec<Occurrence> {
    if sets.is_empty() {
        return Vec::new();
    }
    let mut occurrences = escapes::search(text, &|text, occurrences| {
        sets.iter().for_each(|set| set.find(text, occurrences))
    });
    occurrences.sort_by_key(|found| (found.range.start, std::cmp::Reverse(found.range.end)));
    occurrences.dedup_by(|next, previous| {
        if next.range.start < previous.range.end && next.range.end > previous.range.end {
            previous.range.end = next.range.end;
            previous.is_exact &= next.is_exact;
        }
        next.range.start < previous.range.end
    });
    occurrences
}

/// Replaces each of `ranges`, which must be sorted and disjoint.
pub fn replace_ranges(text: &[u8], ranges: &[Range<usize>], placeholder: &str) -> Vec<u8> {
    let (mut output, mut offset) = (Vec::with_capacity(text.len()), 0);
    for range in ranges {
        output.extend_from_slice(&text[offset..range.start]);
        output.extend_from_slice(placeholder.as_bytes());
        offset = range.end;
    }
    output.extend_from_slice(&text[offset..]);
    output
}

pub(crate) fn replace_in_text<'t>(
    text: &'t str,
    ranges: &[Range<usize>],
    placeholder: &str,
) -> Cow<'t, str> {
    match ranges {
        [] => text.into(),
        // An excerpt of a long secret can end inside a character.
        _ => String::from_utf8_lossy_owned(replace_ranges(text.as_bytes(), ranges, placeholder))
            .into(),
    }
}
