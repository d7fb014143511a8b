//! Finds the secret values in manifests, and in a scenario file that may be invalid.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{
    credentials::{credentials_in, credentials_of, names_a_credential},
    expression::{names_below, names_in},
    is_secret,
    read::Source,
    secrets::{is_size_or_flag, learn_arguments, learn_variable},
};
use crate::base::{Invalid, Problem, Redactor, redactor::MIN_SEARCH_LENGTH};

/// Learns `secret`, and the credentials inside it, such as the password of a URL or of a configuration file.
pub(super) fn learn_secret(redactor: &Redactor, secret: impl AsRef<[u8]>) {
    let (secret, known_count) = (secret.as_ref(), redactor.secret_count());
    redactor.learn(secret);
    let Some(text) = str::from_utf8(secret).ok().filter(|_| redactor.secret_count() > known_count)
    else {
        return;
    };
    let credentials = credentials_in(text).into_iter().map(|range| &text[range]);
    for credential in
        credentials.chain([text].into_iter().filter(|text| is_user_and_password(text)))
    {
        redactor.learn(credential);
        if let Some((_, password)) =
            credential.split_once(':').filter(|_| is_user_and_password(credential))
        {
            redactor.learn(Vec::from_iter(percent_encoding::percent_decode_str(password)));
            redactor.learn(password);
        }
    }
}

fn is_user_and_password(text: &str) -> bool {
    text.matches(':').count() == 1 && !text.contains(['/', ' ', '\n'])
}

/// The strings in `value`, and the numbers that are no sizes.
pub(super) fn collect_leaves(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(collect_leaves).collect(),
        Value::Object(fields) => fields.values().flat_map(collect_leaves).collect(),
        Value::String(text) => vec![text.clone()],
        _ if value.is_null() || is_size_or_flag(value) => Vec::new(),
        _ => vec![value.to_string()],
    }
}

/// The values of a Secret, or of a patch of one. A misspelt key holds data too.
pub(crate) fn collect_secret_data(secret: &Value) -> Vec<Vec<u8>> {
    // A JSON patch has the same values under `value`.
    let operations = secret.as_array().into_iter().flatten();
    let operations =
        operations.filter_map(|operation| Some((operation["path"].as_str()?, &operation["value"])));
    let fields = secret.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    let mut values = Vec::new();
    for (path, data) in fields.chain(operations) {
        let key = path.trim_start_matches('/').split('/').next().unwrap_or_default();
        if ["apiVersion", "kind", "type", "immutable", "metadata"].contains(&key) {
            continue;
        }
        let texts = match data {
            // The Secret of a ServiceAccount also holds the name of its namespace.
            Value::Object(entries) => {
                let entries = entries.iter().filter(|(name, _)| *name != "namespace");
                entries.flat_map(|(_, value)| collect_leaves(value)).collect()
            }
            _ => collect_leaves(data),
        };
        values.extend(texts.into_iter().map(|text| match key {
            "data" => BASE64_STANDARD.decode(&text).unwrap_or_else(|_| text.into_bytes()),
            _ => text.into_bytes(),
        }));
    }
    values
}

/// Learns the values of a Secret, or of a patch of one.
#[doc(hidden)]
pub fn learn_secret_data(redactor: &Redactor, secret: &Value) {
    collect_secret_data(secret).into_iter().for_each(|value| learn_secret(redactor, value));
}

/// Also one in a patch, or in a custom resource.
pub(super) fn is_container(value: &Value) -> bool {
    value["name"].is_string() && ["args", "command", "env"].iter().any(|key| value[key].is_array())
}

/// Learns each Secret in a manifest, including those in a List or in a template, and the credentials of containers.
#[doc(hidden)]
pub fn learn_secrets_in(redactor: &Redactor, manifest: &Value) {
    match manifest {
        _ if manifest["kind"] == "Secret" && manifest.get("metadata").is_some() => {
            learn_secret_data(redactor, manifest)
        }
        _ if manifest["kind"] == "SecretList" => {
            let items = manifest["items"].as_array().into_iter().flatten();
            items.for_each(|secret| learn_secret_data(redactor, secret));
        }
        _ if is_container(manifest) => {
            for variable in manifest["env"].as_array().into_iter().flatten() {
                if let (Some(name), Some(value)) =
                    (variable["name"].as_str(), variable["value"].as_str())
                {
                    learn_variable(redactor, name, value);
                }
            }
            for key in ["command", "args"] {
                learn_arguments(redactor, &collect_leaves(&manifest[key]));
            }
        }
        Value::Array(items) => items.iter().for_each(|item| learn_secrets_in(redactor, item)),
        Value::Object(fields) => {
            fields.values().for_each(|field| learn_secrets_in(redactor, field))
        }
        _ => {}
    }
}

/// What a scenario file has in the positions of secrets, before its expressions are evaluated.
#[derive(Default)]
pub(super) struct SourceSecrets {
    texts: Vec<String>,
    /// The parameters that flow into those texts, directly or through other parameters.
    pub(super) input_names: BTreeSet<String>,
}

pub(super) fn find_source_secrets(source: &Value) -> SourceSecrets {
    let mut texts = Vec::new();
    collect_source_texts(source, &mut texts);
    let mut unvisited = Vec::from_iter(texts.iter().flat_map(|text| names_in(text)));
    let mut input_names = BTreeSet::new();
    while let Some(name) = unvisited.pop() {
        let default = &source["params"][&name];
        if !is_size_or_flag(default) && input_names.insert(name) {
            unvisited.extend(names_below(default));
        }
    }
    SourceSecrets { texts, input_names }
}

fn collect_source_texts(value: &Value, texts: &mut Vec<String>) {
    let is_on_secrets = value["kind"].as_str().is_some_and(is_secret);
    for (key, field) in value.as_object().into_iter().flatten() {
        match key.as_str() {
            "env" if value.get("image").is_none() => texts.extend(collect_leaves(field)),
            "data" | "stringData" | "with" | "patch" if is_on_secrets => {
                texts.extend(collect_leaves(field))
            }
            "command" => {
                // `${{ name }}` must stay one word.
                let arguments = collect_leaves(field).into_iter();
                let arguments = Vec::from_iter(
                    arguments.map(|text| text.replace("${{ ", "${{").replace(" }}", "}}")),
                );
                for (argument, ranges) in arguments.iter().zip(credentials_of(&arguments)) {
                    texts.extend(ranges.into_iter().map(|range| argument[range].to_owned()));
                }
            }
            _ => collect_source_texts(field, texts),
        }
    }
    value.as_array().into_iter().flatten().for_each(|item| collect_source_texts(item, texts));
}

impl Source {
    /// For the messages about a file from which no scenario could be made.
    pub(super) fn create_redactor(&self) -> Redactor {
        let (redactor, source) = (Redactor::default(), self.tree.read().unwrap_or_default());
        let SourceSecrets { mut texts, input_names } = find_source_secrets(&source);
        let is_secret_input =
            |name: &String| input_names.contains(name) || names_a_credential(name);
        for (name, default) in source["params"].as_object().into_iter().flatten() {
            texts.extend(collect_leaves(default).into_iter().filter(|_| is_secret_input(name)));
        }
        texts.extend(
            self.settings
                .iter()
                .filter(|(name, _)| is_secret_input(name))
                .map(|(_, text)| text.clone()),
        );
        let is_searchable =
            |text: &&String| text.len() >= MIN_SEARCH_LENGTH && !text.contains("${{");
        texts.iter().filter(is_searchable).for_each(|text| learn_secret(&redactor, text));
        redactor
    }
}

impl Invalid {
    /// Whether the line of `problem` may be shown. It may not if it holds a secret, or if it or a
    /// line that encloses it has a key under which secrets stand. That also works for invalid YAML.
    #[doc(hidden)]
    pub fn may_quote_line(&self, problem: &Problem) -> bool {
        const SENSITIVE_KEYS: [&str; 8] =
            ["command", "data", "env", "params", "patch", "set", "stringData", "values"];
        let is_sensitive = |line: &str| {
            let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            words.any(|word| SENSITIVE_KEYS.contains(&word) || names_a_credential(word))
                || !credentials_in(line).is_empty()
        };
        let line_count = problem.position.map_or(0, |position| position.line);
        let lines = Vec::from_iter(self.text().unwrap_or_default().lines().take(line_count));
        let mut depth = usize::MAX;
        let mut enclosing_lines = lines.into_iter().rev().filter(|line| {
            let content = line.trim_start();
            // The items of a list can have the indentation of its key.
            let line_depth =
                2 * (line.len() - content.len()) + usize::from(content.starts_with('-'));
            // A line with no key may belong to the block above it, and be wrongly indented.
            let has_no_key =
                depth == usize::MAX && !content.contains(": ") && !content.ends_with(':');
            let is_blank = depth != usize::MAX && (content.is_empty() || content.starts_with('#'));
            let is_enclosing = line_depth < depth && !is_blank;
            depth = if is_enclosing && !has_no_key { line_depth } else { depth };
            is_enclosing
        });
        !problem.has_secret_in_line && !enclosing_lines.any(is_sensitive)
    }
}

#[cfg(test)]
mod tests {
    use crate::scenario::Scenario;

    /// The messages for `body`, with the lines that may be quoted.
    fn format_refusal(body: &str) -> String {
        let invalid = Scenario::from_yaml(format!("version: 1\nname: s\n{body}")).unwrap_err();
        let lines = Vec::from_iter(invalid.text().unwrap().lines());
        let quotable = invalid.problems().iter().filter(|problem| invalid.may_quote_line(problem));
        let quotes = quotable.filter_map(|problem| lines.get(problem.position?.line - 1).copied());
        format!("{invalid}\n{}", Vec::from_iter(quotes).join("\n"))
    }

    #[test]
    fn a_refusal_quotes_no_secret() {
        for body in [
            "processes:\n  a: {command: [a], env: {A: hunter2}, serviceAcount: b}",
            "processes:\n  a:\n    command: [a]\n    env: A=hunter2",
            "processes:\n  a:\n    command: a --token=hunter2",
            "processes:\n  a:\n    env:\n\n      A: 'hunter2' more",
            "processes:\n  a:\n    command:\n    - a\n    - --token\n    - [hunter2]",
            "processes:\n  a:\n    env:\n      A: |\n        first\nhunter2\n        last",
            "params: {password: hunter2}\nnodes: {a: {count: '${{ password }}'}}",
            "phases:\n- name: p\n  steps:\n  - patch:\n      kind: Secret\n      with:\n        stringData: {a: hunter2, a: hunter2}",
        ] {
            assert!(!format_refusal(body).contains("hunter2"), "{}", format_refusal(body));
        }
    }

    #[test]
    fn a_line_that_can_hold_no_secret_is_quoted() {
        let body =
            "processes:\n  a:\n    env: {A: hunter2}\n    command: [a]\n    serviceAcount: b";
        assert!(
            format_refusal(body).ends_with("\n    serviceAcount: b"),
            "{}",
            format_refusal(body)
        );
    }
}
