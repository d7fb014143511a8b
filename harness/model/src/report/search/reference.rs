//! Learns from undisturbed runs which facts are stable, and finds those that another run breaks.

use std::collections::BTreeSet;

use crate::{
    history::census::{Census, Difference, is_count, value_in},
    scenario::{EndState, Owner},
};

#[derive(Default)]
pub(super) struct Reference {
    runs: Vec<Census>,
    /// By kind. A field that differs for one object may agree for another only by chance.
    unstable_fields: BTreeSet<(String, String)>,
    /// The kinds of which some objects have another name in each run.
    unstable_names: BTreeSet<String>,
}

fn kind(object: &str) -> String {
    Owner::of(object).kind.to_owned()
}

fn fields<'c>(object: &str, both: [&'c Census; 2]) -> BTreeSet<&'c String> {
    both.into_iter().filter_map(|it| it.get(object)).flat_map(|it| it.keys()).collect()
}

impl Reference {
    pub(super) fn learn(&mut self, census: &Census) {
        if let Some(first) = self.runs.first() {
            for object in BTreeSet::from_iter(first.keys().chain(census.keys())) {
                if first.contains_key(object) != census.contains_key(object) {
                    self.unstable_names.insert(kind(object));
                }
                let differs =
                    |field: &str| value_in(first, object, field) != value_in(census, object, field);
                if !differs(EndState::COUNT) {
                    let unstable = fields(object, [first, census])
                        .into_iter()
                        .filter(|it| !is_count(it) && differs(it));
                    self.unstable_fields.extend(unstable.map(|it| (kind(object), it.clone())));
                }
            }
        }
        self.runs.push(census.clone());
    }

    /// `None` if the undisturbed runs do not agree on it.
    fn wanted(&self, object: &str, field: &str) -> Option<&str> {
        let values = BTreeSet::from_iter(self.runs.iter().map(|it| value_in(it, object, field)));
        let is_unstable = self.unstable_fields.contains(&(kind(object), field.to_owned()))
            || (self.unstable_names.contains(&kind(object))
                && !self.runs.iter().all(|it| it.contains_key(object)));
        values.first().copied().filter(|_| values.len() == 1 && !is_unstable)
    }

    pub(super) fn is_stable(&self, fact: &Difference) -> bool {
        self.wanted(&fact.object, &fact.field).is_some()
    }

    /// Counts come first, then specs and data, and statuses last.
    pub(super) fn differences(&self, census: &Census) -> Vec<Difference> {
        let Some(first) = self.runs.first() else { return Vec::new() };
        let mut all = Vec::new();
        for object in BTreeSet::from_iter(first.keys().chain(census.keys())) {
            let differs =
                |field: &str| Difference::of(census, object, field, self.wanted(object, field)?);
            // The fields of an object that is missing say nothing more.
            let is_comparable = self.wanted(object, EndState::COUNT)
                == Some(value_in(census, object, EndState::COUNT));
            let fields = fields(object, [first, census])
                .into_iter()
                .filter(|it| is_comparable || is_count(it));
            all.extend(fields.filter_map(|it| differs(it)));
        }
        let rank = |it: &Difference| match it.field.split(['.', '[']).nth(1) {
            None => u8::from(it.field != EndState::COUNT),
            Some("metadata") => 3,
            Some("status") => 4,
            Some(_) => 2,
        };
        // What Kubernetes makes from another object only repeats that one's difference.
        all.sort_by_key(|it| (rank(it), it.object.matches('*').count()));
        all
    }
}
