//! The objects of a cluster as plain facts, without what differs from one run to the next.

mod difference;
mod masks;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

pub use difference::Difference;
pub(crate) use difference::{is_count, value_in};
pub use masks::Masks;
use regex::Regex;

use crate::{
    base::{unknown_name, wildcard},
    scenario::{EndState, Owner},
};

/// The counts and the fields of the objects that have one stable name.
pub type Facts = BTreeMap<String, String>;
/// By `[NAMESPACE/]KIND/NAME`.
pub type Census = BTreeMap<String, Facts>;

const NONE: &str = "(none)";

/// Puts `*` for each UID, and for the hashes and random endings that Kubernetes spells without vowels.
pub fn stable_name(text: &str) -> String {
    static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(-?)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(-)[bcdfghjklmnpqrstvwxz24-9]{5,10}\b",
        )
        .expect("a test uses it")
    });
    RANDOM.replace_all(text, "$1$2*").into_owned()
}

/// Why a key of `end` could name no object, and so would be under any limit.
pub fn idle_key(end: &EndState, kinds: &BTreeSet<String>, seen: &[&str]) -> Option<String> {
    let seen = BTreeSet::from_iter(seen.iter().copied());
    end.objects.keys().filter(|it| !seen.contains(it.as_str())).find_map(|key| {
        let (kind, stable) = (Owner::of(key).kind, stable_name(key));
        if !kinds.contains(kind) && seen.iter().all(|it| Owner::of(it).kind != kind) {
            return Some(format!(
                "{key}: {}",
                unknown_name("countable kind", kind, kinds.iter().map(String::as_str))
            ));
        }
        if stable != *key {
            return Some(format!("{key} looks generated, and is counted as {stable}"));
        }
        let other = seen.iter().find(|it| !it.contains('*') && wildcard::is_whole(key, it))?;
        Some(format!("{key} does not count {other}, since `*` stands only for a generated ending"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_random_leaves_a_name_and_an_ordinal_stays() {
        let names = [
            "web-5d8f7c9b4-x7k2p",
            "db-0",
            "pvc-24f98578-1111-2222-3333-444455556666",
            "mq-server",
        ];
        assert_eq!(names.map(stable_name), ["web-*-*", "db-0", "pvc-*", "mq-server"]);
    }

    #[test]
    fn a_key_that_can_name_no_object_is_told_from_one_whose_object_never_came() {
        let is_idle = |key: &str| {
            let end = EndState::new().fact(key, EndState::COUNT, 0);
            idle_key(&end, &["pod".into()].into(), &["pod/db-0", "pod/web-*-*", "widget/a"])
                .is_some()
        };
        assert!(["pods/a", "event/a", "pod/db-*", "pod/web-x7k2p"].into_iter().all(is_idle));
        assert!(!["pod/a", "pod/web-*", "widget/b"].into_iter().any(is_idle));
    }
}
