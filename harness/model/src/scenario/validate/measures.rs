//! The rules of a scenario's own measures.

use std::{collections::BTreeSet, time::Duration};

use super::Validator;
use crate::{
    base::{names::CONTROL_PLANE, unknown_name},
    scenario::{
        Aggregate, CustomMeasure, Form, Objective, Until, is_secret,
        measures::{DEFINITIONS, Definition},
        until::is_field,
    },
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

impl Validator<'_> {
    pub(super) fn measures(&mut self) {
        for (name, measure) in &self.scenario.measures {
            let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            if !is_word {
                self.refuse(
                    &["measures"],
                    name,
                    "name a measure with letters, digits, `-` and `_`, and begin with a letter",
                );
            } else if DEFINITIONS.iter().any(|it| it.subject() == name) {
                self.refuse(
                    &["measures"],
                    name,
                    format!("a built-in measure is called `{name}` too"),
                );
            }
            self.keys_of_its_form(&["measures", name], measure);
            self.values_of_measure(&["measures", name], measure);
        }
    }

    fn keys_of_its_form(&mut self, path: &[&str], it: &CustomMeasure) {
        let (what, needed, optional): (_, _, &[&str]) = match it.form() {
            Form::Latency => ("has `to`", "kind", &["to", "from", "mayNeverArrive"]),
            Form::Count => ("has neither `to` nor `metric`", "kind", &["where", "sum"]),
            Form::Metric(_) => ("has `metric`", "component", &["every"]),
        };
        for (key, is_given) in [
            ("kind", it.kind.is_some()),
            ("component", it.component.is_some()),
            ("from", it.from.is_some()),
            ("to", it.to.is_some()),
            ("mayNeverArrive", it.may_never_arrive),
            ("where", it.state.is_some()),
            ("sum", it.sum.is_some()),
            ("every", it.every.is_some()),
        ] {
            if key == needed && !is_given {
                self.refuse(path, key, format!("a measure that {what} needs `{key}`"));
            } else if key != needed && is_given && !optional.contains(&key) {
                self.refuse(path, key, format!("`{key}` does not apply to a measure that {what}"));
            }
        }
    }

    fn values_of_measure(&mut self, path: &[&str], it: &CustomMeasure) {
        self.names(path, &[("kind", it.kind.as_ref()), ("namespace", it.namespace.as_ref())]);
        it.selector.iter().for_each(|selector| self.label_selector(path, "selector", selector));
        if let Some(component) = &it.component {
            let processes = self.scenario.processes.keys().map(String::as_str);
            self.one_of(path, "component", component, CONTROL_PLANE.into_iter().chain(processes));
        }
        let is_at_once = |to: &Until| {
            ["exists", "created"].contains(&to.to_string().as_str()) || it.from.as_ref() == Some(to)
        };
        let is_no_label =
            |key: &String| key.is_empty() || key.starts_with('.') || key.contains([' ', ',', '=']);
        let is_on_secrets = it.kind.as_deref().is_some_and(is_secret);
        for (key, is_wrong, message) in [
            (
                "from",
                it.from == Some(Until::GONE),
                "nothing follows `gone`: `deleted` is when the deletion begins",
            ),
            (
                "to",
                it.to.as_ref().is_some_and(is_at_once),
                "every object is in this state when its clock starts",
            ),
            (
                "where",
                it.state == Some(Until::GONE),
                "what is gone cannot be counted: `deleted` counts what is going",
            ),
            (
                "sum",
                it.sum.as_deref().is_some_and(|it| !is_field(it)),
                "write a field such as `.spec.replicas`",
            ),
            ("sum", it.sum.is_some() && is_on_secrets, "this would show what the Secrets hold"),
            (
                "by",
                it.by.as_ref().is_some_and(is_no_label),
                "write the key of one label, such as `class`",
            ),
            (
                "every",
                it.every.is_some_and(|it| it < SHORTEST_INTERVAL),
                "this is shorter than the limit of 50ms",
            ),
        ] {
            if is_wrong {
                self.refuse(path, key, message);
            }
        }
    }

    /// Checks what could not be known of `objective` without the scenario.
    pub(super) fn custom_objective(&mut self, path: &[&str], objective: &Objective) {
        let name = objective.measure_name();
        let Some(measure) = objective.custom(self.scenario) else {
            let own = self.scenario.measures.keys().map(String::as_str);
            let known = BTreeSet::from_iter(own.chain(DEFINITIONS.iter().map(Definition::subject)));
            return self.refuse(path, "that", unknown_name("measure", name, known));
        };
        let aggregates = match measure.form() {
            Form::Latency => Aggregate::OF_TIMES,
            Form::Count => Aggregate::OF_LEVELS,
            Form::Metric(_) => Aggregate::ALL,
        };
        let word = objective.name.split_once('.').unwrap_or_default().1;
        let amount = || objective.amount(Some(measure)).map_err(|it| it.to_string());
        if let Err(problem) = Aggregate::parse(word, aggregates).and_then(|_| amount()) {
            self.refuse(path, "that", problem);
        }
    }
}
