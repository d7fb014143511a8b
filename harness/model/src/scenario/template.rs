//! What the expressions in a step's objects see, for each copy.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use super::{
    Apply, Scope,
    expression::{COPY, RANDOM, ROUND, names_below},
};

/// The parameters, the round and the `values` of one `apply` or `delete`.
#[derive(Debug, Clone, Default)]
pub struct Template {
    scope: Scope,
    /// Each value comes after those that it uses.
    values: Vec<(String, Value)>,
    /// The names that differ from one copy to the next.
    varying: BTreeSet<String>,
}

impl Template {
    /// `round` is that of the innermost `repeat`, if the step is in one.
    pub fn new(
        apply: &Apply,
        params: &BTreeMap<String, Value>,
        round: Option<u32>,
        seed: u64,
    ) -> Self {
        let is_plain = params.is_empty() && round.is_none() && apply.values.is_none();
        let mut scope = Scope::new(params, seed).keeping_foreign_text(is_plain);
        if let Some(round) = round {
            scope = scope.with(ROUND, &round.into());
        }
        let mut template =
            Self { scope, values: Vec::new(), varying: [COPY, RANDOM].map(String::from).into() };
        let values = apply.values.iter().flatten();
        let mut left = BTreeMap::from_iter(values.map(|(name, it)| (name, (it, names_below(it)))));
        // Values that use each other in a circle are left in any order, and so are refused.
        while let Some(&first) = left.keys().next() {
            let is_ready = |name: &String, used: &[String]| {
                used.iter().all(|it| it == name || !left.contains_key(it))
            };
            let name =
                left.iter().find(|(name, it)| is_ready(name, &it.1)).map_or(first, |it| it.0);
            let Some((value, _)) = left.remove(name) else { break };
            if template.varies(value) {
                template.varying.insert(name.clone());
            }
            template.values.push((name.clone(), value.clone()));
        }
        template
    }

    /// Whether the expressions in `value` can differ from one copy to the next.
    pub fn varies(&self, value: &Value) -> bool {
        names_below(value).iter().any(|name| self.varying.contains(name))
    }

    /// Each call starts a new budget. An error comes with the keys that lead to it from `values`.
    pub fn scope_of(&self, copy: u32) -> Result<Scope, (Vec<String>, String)> {
        let scope = self.scope.below(&copy.to_string()).with_budget(Arc::default());
        let mut scope = scope.with(COPY, &copy.into());
        for (name, value) in &self.values {
            let mut value = value.clone();
            let expanded = scope.below(name).expand(&mut value);
            expanded.map_err(|(path, message)| ([vec![name.clone()], path].concat(), message))?;
            scope = scope.with(name, &value);
        }
        Ok(scope)
    }

    /// The parameters and values that flow into `value`, directly or through other values.
    pub fn inputs_of(&self, value: &Value) -> BTreeSet<String> {
        let mut names = BTreeSet::from_iter(names_below(value));
        for (name, value) in self.values.iter().rev() {
            if names.contains(name) {
                names.extend(names_below(value));
            }
        }
        names
    }
}
