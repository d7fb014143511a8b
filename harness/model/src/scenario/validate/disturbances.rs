//! The rules of disturbances, and of the end state.

use super::{Validator, objects::is_name};
use crate::{
    base::unknown_name,
    scenario::{Disturb, EndState, Owner},
};

impl Validator<'_> {
    pub(super) fn disturb(&mut self, path: &[&str], disturb: &Disturb) {
        self.one_of(path, "target", &disturb.target, self.scenario.targets());
        self.time(path, "lag", disturb.lag_or_default());
        if let Err((key, message)) = disturb.disturbance() {
            self.refuse(path, key, message);
        }
        if disturb.restart_on_old.is_some() && self.idle.contains_key(disturb.target.as_str()) {
            self.refuse(path, "target", format!("`{}` is not running here", disturb.target));
        }
    }

    pub(super) fn insertions(&mut self) {
        let scenario = self.scenario;
        self.time(&[], "slack", scenario.slack.unwrap_or_default());
        for (index, it) in scenario.insert.iter().enumerate() {
            let path = ["insert", &index.to_string()];
            self.one_of(
                &path,
                "phase",
                &it.phase,
                scenario.phases.iter().map(|it| it.name.as_str()),
            );
            if scenario
                .phases
                .iter()
                .any(|phase| phase.name == it.phase && phase.steps.len() < it.after)
            {
                self.refuse(&path, "after", "the phase has fewer steps");
            }
        }
    }

    /// An inserted step is checked in its place, where it is known what runs.
    pub(super) fn inserted_at(&mut self, phase: &str, after: usize) {
        let all = self.scenario.insert.iter().enumerate();
        for (index, it) in all.filter(|it| it.1.phase == phase && it.1.after == after) {
            self.disturb(&["insert", &index.to_string(), "disturb"], &it.disturb);
        }
    }

    pub(super) fn end_state(&mut self, end: &EndState) {
        let path = ["endState"];
        self.time(&path, "within", end.patience());
        if end.at_rest.is_empty() && end.objects.is_empty() {
            self.refuse(&[], "endState", "give `atRest` or `objects`");
        }
        for name in end.at_rest.iter().filter(|name| self.scenario.targets().all(|it| it != *name))
        {
            self.refuse(&path, "atRest", unknown_name("process", name, self.scenario.targets()));
        }
        for (object, facts) in &end.objects {
            let kind = Owner::parse(object).map(|it| it.kind);
            if !kind.is_some_and(is_name) || facts.is_empty() {
                self.refuse(&["endState", "objects"], object, "write `[NAMESPACE/]KIND/NAME` with the kind in lower case, and at least one field");
            }
            if let Some(usual) = Owner::parse(object)
                .map(|it| it.to_string())
                .filter(|it| it != object && kind.is_some_and(is_name))
            {
                self.refuse(&["endState", "objects"], object, format!("write `{usual}`"));
            }
            for (field, value) in facts {
                let problem = match field.as_str() {
                    EndState::COUNT | EndState::CREATED | EndState::DELETED if value.is_u64() => {
                        continue;
                    }
                    EndState::COUNT | EndState::CREATED | EndState::DELETED => {
                        "this takes a whole number"
                    }
                    _ if !field.starts_with('.') => {
                        "write `count`, `created`, `deleted`, or a field such as `.spec.replicas`"
                    }
                    _ if is_jsonpath(field) => {
                        "write a path such as `.spec.replicas` or `.status.conditions[Ready].status`"
                    }
                    _ if value.is_array() || value.is_object() || value.is_null() => {
                        "give one plain value, or `(none)`"
                    }
                    _ => continue,
                };
                self.refuse(&["endState", "objects", object], field, problem);
            }
        }
    }
}

/// No fact has a filter or a quoted key in its path, and so `(none)` would always hold.
fn is_jsonpath(path: &str) -> bool {
    ["[?(", "[\"", "['"].iter().any(|it| path.contains(it))
}
