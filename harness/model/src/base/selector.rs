//! Kubernetes' label selectors.

use std::{collections::BTreeMap, str::FromStr};

use super::ParseError;

pub type Labels = BTreeMap<String, String>;

/// The default selects everything.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selector(Vec<Requirement>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Requirement {
    key: String,
    /// `None` stands for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    /// Also requires that `key` has `value`.
    pub(crate) fn and(mut self, key: &str, value: &str) -> Self {
        let values = Some(vec![value.to_owned()]);
        self.0.push(Requirement { key: key.to_owned(), values, is_negated: false });
        self
    }

    pub fn selects_all(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|it| it.key.as_str())
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.matches_by(|key| labels.get(key).map(String::as_str))
    }

    pub fn matches_by<'l>(&self, value_of: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.0.iter().all(|Requirement { key, values, is_negated }| {
            let is_listed =
                |value| values.as_ref().is_none_or(|all| all.iter().any(|it| it == value));
            value_of(key).is_some_and(is_listed) != *is_negated
        })
    }
}

impl FromStr for Selector {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut inside_set = false;
        let terms = text.split(|c| {
            inside_set = (inside_set || c == '(') && c != ')';
            c == ',' && !inside_set
        });
        let read = |term: &str| {
            requirement(term).ok_or_else(|| {
                ParseError(format!("`{}` is not a label selector", term.escape_debug()))
            })
        };
        terms
            .map(str::trim)
            .filter(|term| !term.is_empty())
            .map(read)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, values, is_negated) = if let Some((head, values)) = term.split_once('(') {
        let values = values.strip_suffix(')')?.split(',').map(word).collect::<Option<_>>()?;
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [key, operator @ ("in" | "notin")] => (key, Some(values), operator == "notin"),
            _ => return None,
        }
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, Some(vec![word(value)?]), true)
    } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        (key, Some(vec![word(value)?]), false)
    } else {
        (term.strip_prefix('!').unwrap_or(term), None, term.starts_with('!'))
    };
    Some(Requirement { key: word(key).filter(|it| !it.is_empty())?, values, is_negated })
}

fn word(text: &str) -> Option<String> {
    let text = text.trim();
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)).then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_selects_as_in_kubernetes() {
        let labels = [("app", "web"), ("tier", "front")]
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .into();
        let selects = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        for text in [
            "",
            "app=web",
            "app == web,tier",
            "app in (db, web),!gone",
            "tier notin (back),other!=x",
        ] {
            assert!(selects(text), "{text}");
        }
        for text in ["app=db", "app!=web", "app in (db),tier", "!app", "gone", "app notin (a,web)"]
        {
            assert!(!selects(text), "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["app in (web", "app is (web)", "a b", "a=b=c", "a>1", "=a"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_negated_term_selects_exactly_the_others(labels in proptest::collection::btree_map("[ab]", "[xy]?", 0..3)) {
            for pair in [["a", "!a"], ["a=x", "a!=x"], ["a in (x,)", "a notin (x,)"]] {
                let [one, other] = pair.map(|it| it.parse::<Selector>().unwrap().matches(&labels));
                proptest::prop_assert_ne!(one, other, "{:?}", pair);
            }
        }
    }
}
