//! The fields of a scenario that can hold a secret. All others hold names, which are public.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Owner, Phase, Scenario, Until, is_secret, secrets::is_size_or_flag};
use crate::base::Redactor;

pub(super) enum SensitiveField<'s> {
    /// Of a process or a `run` step.
    Command {
        command: &'s mut Vec<String>,
        env: &'s mut BTreeMap<String, String>,
    },
    Object(&'s mut Value),
    Patch {
        patch: &'s mut Value,
        is_on_secrets: bool,
    },
    /// The parameters, or the `values` of a step.
    Inputs(&'s mut BTreeMap<String, Value>),
    State {
        state: &'s mut Until,
        is_on_secrets: bool,
    },
    /// The expected value of a field in `endState`.
    Fact {
        value: &'s mut Value,
        is_secret_data: bool,
    },
    Text(&'s mut String),
}

impl SensitiveField<'_> {
    fn edit_texts(self, edit: &dyn Fn(&mut String)) {
        match self {
            Self::Command { command, env } => {
                command.iter_mut().chain(env.values_mut()).for_each(edit)
            }
            Self::Object(value) | Self::Patch { patch: value, .. } | Self::Fact { value, .. } => {
                edit_leaves(value, edit)
            }
            Self::Inputs(inputs) => inputs.values_mut().for_each(|value| edit_leaves(value, edit)),
            Self::State { state, .. } => state.compared_text_mut().into_iter().for_each(edit),
            Self::Text(text) => edit(text),
        }
    }

    fn redact(self, redactor: &Redactor) {
        match self {
            // The recorded facts are redacted in the same way, so the comparison has the same result.
            Self::Fact { value, .. } => {
                edit_as_text(value, &|text| redactor.redact_identifier(text))
            }
            field => field.edit_texts(&|text| redactor.redact_in_place(text)),
        }
    }
}

fn edit_leaves(value: &mut Value, edit: &dyn Fn(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| edit_leaves(item, edit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| edit_leaves(field, edit)),
        _ if value.is_null() || is_size_or_flag(value) => {}
        _ => edit_as_text(value, edit),
    }
}

/// A value that is no string becomes one only if `edit` changes it.
fn edit_as_text(value: &mut Value, edit: &dyn Fn(&mut String)) {
    if let Value::String(text) = value {
        return edit(text);
    }
    let original = value.to_string();
    let mut text = original.clone();
    edit(&mut text);
    if text != original {
        *value = text.into();
    }
}

impl Phase {
    fn visit_sensitive_fields(&mut self, visit: &mut dyn FnMut(SensitiveField<'_>)) {
        self.steps.iter_mut().for_each(|step| step.visit_sensitive_fields(visit));
    }

    pub(crate) fn redact_texts(&mut self, redactor: &Redactor) {
        self.visit_sensitive_fields(&mut |field| field.redact(redactor));
    }
}

impl Scenario {
    pub(super) fn visit_sensitive_fields(&mut self, visit: &mut dyn FnMut(SensitiveField<'_>)) {
        visit(SensitiveField::Text(&mut self.description));
        visit(SensitiveField::Inputs(&mut self.params));
        for tuning in self.cluster.values_mut() {
            tuning.flags.values_mut().for_each(|flag| visit(SensitiveField::Text(flag)));
        }
        for process in self.processes.values_mut() {
            visit(SensitiveField::Command { command: &mut process.command, env: &mut process.env });
        }
        self.phases.iter_mut().for_each(|phase| phase.visit_sensitive_fields(visit));
        for rule in &mut self.rules {
            let is_on_secrets = is_secret(&rule.kind);
            rule.patch
                .iter_mut()
                .for_each(|patch| visit(SensitiveField::Patch { patch, is_on_secrets }));
            rule.when
                .iter_mut()
                .for_each(|state| visit(SensitiveField::State { state, is_on_secrets }));
        }
        for measure in self.measures.values_mut() {
            let is_on_secrets = measure.kind.as_deref().is_some_and(is_secret);
            for state in
                [&mut measure.from, &mut measure.to, &mut measure.state].into_iter().flatten()
            {
                visit(SensitiveField::State { state, is_on_secrets });
            }
        }
        for (object, facts) in self.end_state.iter_mut().flat_map(|end| &mut end.objects) {
            for (path, value) in facts.iter_mut().filter(|(path, _)| path.starts_with('.')) {
                let is_secret_data = is_secret(Owner::of(object).kind) && path.starts_with(".data");
                visit(SensitiveField::Fact { value, is_secret_data });
            }
        }
    }

    /// Hides the copies of secrets, such as a password in a ConfigMap.
    pub(crate) fn redact_texts(&mut self, redactor: &Redactor) {
        self.visit_sensitive_fields(&mut |field| field.redact(redactor));
    }

    /// The scenario without its sensitive fields, and without what a search adds to it.
    pub(super) fn format_public_text(&self) -> String {
        let mut scenario = Self { insert: Vec::new(), end_state: None, ..self.clone() };
        scenario.visit_sensitive_fields(&mut |field| field.edit_texts(&String::clear));
        serde_json::to_string(&scenario).unwrap_or_default()
    }
}
