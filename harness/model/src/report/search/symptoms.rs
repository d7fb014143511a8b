//! What was wrong in a disturbed run.

use std::collections::BTreeSet;

use crate::history::census::Difference;

#[derive(Clone)]
pub(super) struct Symptoms {
    pub(super) differences: Vec<Difference>,
    /// The failed checks, with their messages.
    pub(super) checks: Vec<(String, String)>,
    pub(super) run: String,
}

impl Symptoms {
    pub(super) fn keys(&self) -> BTreeSet<String> {
        let facts = self.differences.iter().map(|it| format!("{} {}", it.object, it.field));
        facts.chain(self.checks.iter().map(|it| it.0.clone())).collect()
    }

    pub(super) fn retain(&mut self, keeps: impl Fn(&String) -> bool) {
        self.differences.retain(|it| keeps(&format!("{} {}", it.object, it.field)));
        self.checks.retain(|it| keeps(&it.0));
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let checks = self.checks.iter().map(|(name, message)| format!("`{name}` fails: {message}"));
        self.differences.iter().map(ToString::to_string).chain(checks).collect()
    }
}
