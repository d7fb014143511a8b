//! What a scenario's `rules` must look like.

use serde_json::Value;

use super::Validator;
use crate::scenario::{
    Rule, Scope, Until,
    rule::{OBJECT, delay_of},
};

impl Validator<'_> {
    pub(super) fn rules(&mut self) {
        for (index, rule) in self.scenario.rules.iter().enumerate() {
            let path = ["rules", &index.to_string()];
            let Rule {
                kind,
                namespace,
                selector,
                when,
                after,
                patch,
                subresource,
                condition,
                delete,
            } = rule;
            self.names(
                &path,
                &[
                    ("kind", Some(kind)),
                    ("namespace", namespace.as_ref()),
                    ("subresource", subresource.as_ref()),
                ],
            );
            selector.iter().for_each(|it| self.label_selector(&path, "selector", it));
            let writes = patch.is_some() || condition.is_some();
            for (key, is_wrong, message) in [
                (
                    "patch",
                    !writes && !delete,
                    "the rule does nothing: add `patch`, `condition` or `delete: true`",
                ),
                ("delete", writes && *delete, "a rule either changes the object or deletes it"),
                (
                    "when",
                    *when == Some(Until::GONE),
                    "what is gone cannot be changed: `deleted` is when the deletion begins",
                ),
                (
                    "condition",
                    condition.as_ref().is_some_and(|it| it.condition().is_none()),
                    "write a condition such as `Admitted` or `Ready=False`",
                ),
                (
                    "subresource",
                    subresource.is_some() && !writes,
                    "`subresource` goes with `patch` or `condition`",
                ),
            ] {
                if is_wrong {
                    self.refuse(&path, key, message);
                }
            }
            if let Some(after) = after {
                self.part_of_rule(&path, "after", after.as_str().into(), |it| {
                    delay_of(it).map(drop)
                });
            }
            if let Some(patch) = patch {
                self.part_of_rule(&path, "patch", patch.clone(), |it| match it.is_object() {
                    true => Ok(()),
                    false => {
                        Err("a patch is a mapping, such as `{status: {phase: Done}}`".to_owned())
                    }
                });
            }
        }
    }

    /// What comes from the object can be checked only for its syntax and names.
    fn part_of_rule(
        &mut self,
        path: &[&str],
        key: &str,
        mut value: Value,
        check: fn(&Value) -> Result<(), String>,
    ) {
        let scope = Scope::new(&self.scenario.params, 0);
        let checked = match Rule::needs_object(&value) {
            true => scope.with(OBJECT, &Value::Null).check(&value),
            false => scope.expand(&mut value).map_err(|it| it.1).and_then(|()| check(&value)),
        };
        if let Err(problem) = checked {
            self.refuse(path, key, problem);
        }
    }
}
