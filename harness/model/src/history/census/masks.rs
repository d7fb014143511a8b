//! Turns objects into facts, and keeps secrets and chance out of them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;

use super::{Facts, NONE, stable_name};
use crate::{
    base::{
        Redactor, digest,
        redactor::{MIN_SEARCH_LENGTH, replace_in_text},
    },
    scenario::{EndState, collect_secret_data, learn_secret_data},
};

type Wanted = BTreeMap<String, Value>;

const HIDDEN: &str = "(hidden)";
const CHECKSUM: &str = ".checksum";
const LONGEST_VALUE: usize = 120;
/// For each value of a Secret, which can be a whole Helm release.
const MAX_WORD_COUNT: usize = 1000;
/// These count or time writes, or say who made them.
const BOOKKEEPING: [&str; 6] = [
    "resourceVersion",
    "managedFields",
    "generation",
    "observedGeneration",
    "uid",
    "endpoints.kubernetes.io/last-change-trigger-time",
];

/// What must not stand in a fact.
#[derive(Clone, Default)]
pub struct Masks {
    /// Where a pod lands is the scheduler's choice.
    pub nodes: BTreeSet<String>,
    pub redactor: Redactor,
    /// The distinctive words of the cluster's Secrets. A field that holds one is hidden whole.
    pub secret_words: Redactor,
    /// A time that is years from it was not read from a clock.
    pub year: i16,
}

/// One byte tells two values apart 255 times in 256, and is too little to find either from.
fn checksum(text: &str) -> String {
    format!("{:02x}", digest(0, text) as u8)
}

impl Masks {
    /// Learns the values of a Secret, and their words.
    pub fn learn_secret(&self, secret: &Value) {
        learn_secret_data(&self.redactor, secret);
        // A Secret with a whole file in it also holds plain words, such as `password`.
        let is_distinctive = |word: &&str| {
            word.len() >= MIN_SEARCH_LENGTH && !word.chars().skip(1).all(|c| c.is_ascii_lowercase())
        };
        for value in collect_secret_data(secret) {
            let text = String::from_utf8_lossy(&value);
            let words = text.split(|c: char| !c.is_alphanumeric()).filter(is_distinctive);
            words.take(MAX_WORD_COUNT).for_each(|word| self.secret_words.learn_literal(word));
        }
    }

    fn shown(&self, text: &str) -> String {
        // The addresses are those that a local cluster gives to Services, pods and nodes.
        static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(\d{4})-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(?:Z|[+-]\d\d:\d\d)?|\b(?:10\.96|198\.1[89]|(?:127|240)\.\d{1,3})(?:\.\d{1,3}){2}\b").expect("a test uses it")
        });

        if self.nodes.contains(text) {
            return "*".to_owned();
        }
        let occurrences = self.redactor.find_occurrences(text.as_bytes()).into_iter();
        let ranges = occurrences.filter(|found| found.is_exact).map(|found| found.range);
        let text = replace_in_text(text, &Vec::from_iter(ranges), HIDDEN);
        stable_name(&VOLATILE.replace_all(&text, |found: &regex::Captures<'_>| {
            let year = found.get(1).and_then(|it| it.as_str().parse::<i16>().ok());
            let is_constant = year.is_some_and(|it| it.abs_diff(self.year) > 1);
            if is_constant { found[0].to_owned() } else { "*".to_owned() }
        }))
    }

    fn note_text(&self, path: &str, text: &str, into: &mut Facts) {
        let text = self.shown(text);
        // What remains is encoded with other text, is a part of a secret, or is a short one.
        let mut redactors = [&self.redactor, &self.secret_words].into_iter();
        let shown = if redactors.any(|redactor| !redactor.find_secrets(text.as_bytes()).is_empty())
        {
            into.insert(format!("{path}{CHECKSUM}"), checksum(&text));
            HIDDEN.to_owned()
        } else if let Some((end, _)) = text.char_indices().nth(LONGEST_VALUE) {
            format!("{}… #{:08x}", &text[..end], digest(0, &text) as u32)
        } else {
            text
        };
        into.insert(path.to_owned(), shown);
    }

    fn flatten(&self, path: &str, value: &Value, wanted: Option<&Wanted>, into: &mut Facts) {
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                for (key, it) in fields.iter().filter(|it| !BOOKKEEPING.contains(&it.0.as_str())) {
                    self.flatten(&format!("{path}.{}", stable_name(key)), it, wanted, into);
                }
            }
            Value::Array(items) => {
                // The order of conditions and of other named entries says nothing.
                let names = |key: &str| {
                    BTreeSet::from_iter(
                        items.iter().filter_map(|it| it[key].as_str().map(stable_name)),
                    )
                };
                let key = ["name", "type"].into_iter().find(|key| names(key).len() == items.len());
                for (index, it) in items.iter().enumerate() {
                    let place = key
                        .and_then(|key| it[key].as_str())
                        .map_or_else(|| index.to_string(), stable_name);
                    self.flatten(&format!("{path}[{place}]"), it, wanted, into);
                }
            }
            // A scenario that spells a value out must find it, even if it looks like an address or a secret.
            Value::String(text) if wanted.and_then(|it| it.get(path)) == Some(value) => {
                _ = into.insert(path.to_owned(), text.clone())
            }
            Value::String(text) => self.note_text(path, text, into),
            Value::Number(number) if wanted.and_then(|it| it.get(path)).is_none() => {
                self.note_text(path, &number.to_string(), into)
            }
            other => _ = into.insert(path.to_owned(), other.to_string()),
        }
    }

    /// `created` counts all that ever had their stable name. A field has each value that one of them has.
    pub fn facts(
        &self,
        objects: &[Value],
        created: usize,
        is_secret: bool,
        wanted: Option<&Wanted>,
    ) -> Facts {
        let each = Vec::from_iter(objects.iter().map(|object| {
            let mut fields = Facts::new();
            self.flatten("", object, wanted, &mut fields);
            if is_secret {
                let is_hidden = |path: &str| {
                    [".data", ".metadata.annotations"].iter().any(|it| path.starts_with(it))
                };
                fields
                    .iter_mut()
                    .filter(|it| is_hidden(it.0))
                    .for_each(|it| *it.1 = HIDDEN.to_owned());
                for (key, it) in object["data"].as_object().into_iter().flatten() {
                    fields.insert(
                        format!(".data.{}{CHECKSUM}", stable_name(key)),
                        checksum(&it.to_string()),
                    );
                }
            }
            fields
        }));
        let paths = BTreeSet::from_iter(each.iter().flat_map(Facts::keys));
        let mut facts = Facts::from_iter(paths.into_iter().map(|path| {
            let values = each.iter().map(|it| it.get(path).map_or(NONE, String::as_str));
            (path.clone(), Vec::from_iter(BTreeSet::from_iter(values)).join(" | "))
        }));
        let counts = [
            (EndState::COUNT, objects.len()),
            (EndState::CREATED, created),
            (EndState::DELETED, created.saturating_sub(objects.len())),
        ];
        facts.extend(counts.map(|(key, count)| (key.to_owned(), count.to_string())));
        facts
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn two_runs_of_one_pod_have_the_same_facts() {
        let masks = Masks {
            nodes: ["n-0", "n-1"].map(String::from).into(),
            year: 2026,
            ..Masks::default()
        };
        let pod = |n: u8, conditions: [&str; 2]| {
            json!({
                "metadata": {"resourceVersion": n.to_string(), "creationTimestamp": format!("2026-01-01T00:00:0{n}Z")},
                "spec": {"nodeName": format!("n-{n}"), "priority": 7},
                "status": {"podIP": format!("198.18.0.{n}"), "conditions": conditions.map(|it| json!({"type": it, "status": it}))},
            })
        };
        let [a, b] =
            [pod(0, ["A", "B"]), pod(1, ["B", "A"])].map(|it| masks.facts(&[it], 3, false, None));
        assert_eq!((&a, &*a[".spec.priority"], &*a["deleted"]), (&b, "7", "2"));
    }

    #[test]
    fn what_is_hidden_or_only_looks_volatile_is_still_compared() {
        let masks = Masks { year: 2026, ..Masks::default() };
        masks.learn_secret(
            &json!({"stringData": {"file": "login Hunter22", "pin": "Zq7x9", "other": "Zq7x8"}}),
        );
        for (is_secret, texts) in [
            (true, ["b25l", "dHdv"]),
            (false, ["me:Hunter22%40@a", "me:Hunter22%40@b"]),
            (false, ["Zq7x9", "Zq7x8"]),
            (false, ["0.0.0.0", "192.0.2.7"]),
            (false, ["1970-01-01T00:00:00Z", "2099-01-01T00:00:00Z"]),
        ] {
            let [a, b] =
                texts.map(|it| masks.facts(&[json!({"data": {"key": it}})], 1, is_secret, None));
            let shown = format!("{a:?}");
            assert!(a != b && !shown.contains("Hunter22") && !shown.contains("Zq7x"), "{shown}");
        }
    }

    #[test]
    fn a_secrets_contents_are_in_no_fact() {
        let masks = Masks::default();
        masks.redactor.learn("hunter22");
        let secret =
            json!({"metadata": {"annotations": {"last": "a2V5"}}, "data": {"key": "a2V5"}});
        let facts = [
            masks.facts(&[secret], 1, true, None),
            masks.facts(&[json!({"data": {"url": "me:hunter22@db"}})], 1, false, None),
        ];
        let shown = format!("{facts:?}");
        assert!(
            shown.contains(".data.key") && !shown.contains("a2V5") && !shown.contains("hunter22"),
            "{shown}"
        );
    }
}
