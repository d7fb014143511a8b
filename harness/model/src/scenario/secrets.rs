//! Takes Secrets' data and credentials out of a scenario before it is saved or shown.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Scenario, Step, Template,
    credentials::{credentials_in, credentials_of, hide, hide_arguments, names_a_credential},
    expression::names_below,
    secret_values::{
        collect_leaves, find_source_secrets, is_container, learn_secret, learn_secret_data,
        learn_secrets_in,
    },
    sensitive::SensitiveField,
};
use crate::base::{Redactor, redactor::MIN_SEARCH_LENGTH};

/// Whether kubectl would take `kind` for Secrets.
pub fn is_secret(kind: &str) -> bool {
    let name = kind.split('.').next().unwrap_or_default();
    name.eq_ignore_ascii_case("secret") || name.eq_ignore_ascii_case("secrets")
}

fn hide_all(value: &mut Value) {
    match value {
        Value::Null => {}
        Value::String(text) => hide(text),
        Value::Array(items) => items.iter_mut().for_each(hide_all),
        Value::Object(fields) => fields.values_mut().for_each(hide_all),
        Value::Bool(_) | Value::Number(_) => {
            *value = value.to_string().into();
            hide_all(value);
        }
    }
}

/// A misspelt key holds the data too, and so does kubectl's annotation of the last apply.
pub(super) fn hide_contents(secret: &mut Value) {
    for (key, value) in secret.as_object_mut().into_iter().flatten() {
        match key.as_str() {
            "apiVersion" | "kind" | "type" | "immutable" => {}
            "metadata" => value.get_mut("annotations").into_iter().for_each(hide_all),
            _ => hide_all(value),
        }
    }
}

fn hide_container_credentials(container: &mut Value) {
    let variables = container.get_mut("env").and_then(Value::as_array_mut).into_iter().flatten();
    for variable in variables {
        let is_credential = variable["name"].as_str().is_some_and(names_a_credential);
        variable.get_mut("value").into_iter().for_each(|value| hide_input(value, is_credential));
    }
    for key in ["command", "args"] {
        if let Some(field) = container.get_mut(key)
            && let Ok(mut arguments) = Vec::<String>::deserialize(&*field)
        {
            hide_arguments(&mut arguments);
            *field = arguments.into();
        }
    }
}

/// Also those in a List, those that another object holds as a template, and the credentials of containers.
pub(super) fn hide_secrets_in(value: &mut Value) {
    match value {
        _ if value["kind"] == "Secret" && value.get("metadata").is_some() => hide_contents(value),
        _ if value["kind"] == "SecretList" => {
            let items = value.get_mut("items").and_then(Value::as_array_mut);
            items.into_iter().flatten().for_each(hide_contents);
        }
        _ if is_container(value) => hide_container_credentials(value),
        Value::Array(items) => items.iter_mut().for_each(hide_secrets_in),
        Value::Object(fields) => fields.values_mut().for_each(hide_secrets_in),
        _ => {}
    }
}

/// The parts of `object` that a saved scenario does not show.
fn hidden_parts(object: &Value, shown: &Value, parts: &mut Vec<Value>) {
    match object {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, it)| hidden_parts(it, &shown[index], parts))
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| hidden_parts(it, &shown[key], parts))
        }
        _ if object != shown => parts.push(object.clone()),
        _ => {}
    }
}

impl Template {
    /// The parameters and values that flow into the data of the Secrets in `object`.
    pub fn secret_inputs(&self, object: &Value) -> BTreeSet<String> {
        let (mut shown, mut parts) = (object.clone(), Vec::new());
        hide_secrets_in(&mut shown);
        hidden_parts(object, &shown, &mut parts);
        self.inputs_of(&parts.into())
    }
}

/// The parameters and values that are secret.
struct SecretInputs {
    names: BTreeSet<String>,
    /// The values of those that are parameters.
    texts: Vec<String>,
}

impl SecretInputs {
    /// Hides what is a secret by its position in the scenario.
    fn hide_field(&self, field: SensitiveField<'_>) {
        match field {
            SensitiveField::Command { command, env } => {
                env.values_mut().for_each(hide);
                hide_arguments(command);
                for text in &self.texts {
                    let mut hidden = text.to_owned();
                    hide(&mut hidden);
                    command
                        .iter_mut()
                        .for_each(|argument| *argument = argument.replace(text, &hidden));
                }
            }
            SensitiveField::Object(object) => hide_secrets_in(object),
            SensitiveField::Patch { patch, is_on_secrets: true } => hide_contents(patch),
            SensitiveField::Patch { patch, is_on_secrets: false } => hide_secrets_in(patch),
            SensitiveField::State { state, is_on_secrets: true } => *state = state.redacted(),
            SensitiveField::Inputs(inputs) => {
                for (name, value) in inputs {
                    hide_input(value, self.names.contains(name) || names_a_credential(name));
                }
            }
            SensitiveField::Fact { value, is_secret_data: true }
                if *value != "(hidden)" && *value != "(none)" =>
            {
                hide_all(value)
            }
            SensitiveField::State { .. }
            | SensitiveField::Fact { .. }
            | SensitiveField::Text(_) => {}
        }
    }
}

/// A short number is a size, which must stay readable even under a name such as `secrets`.
pub(super) fn is_size_or_flag(value: &Value) -> bool {
    value.is_boolean() || (value.is_number() && value.to_string().len() < MIN_SEARCH_LENGTH)
}

/// Hides the credentials in a parameter or a value, or with `is_secret`, all of it.
pub(super) fn hide_input(value: &mut Value, is_secret: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| hide_input(item, is_secret)),
        Value::Object(fields) => {
            for (name, field) in fields {
                hide_input(field, is_secret || names_a_credential(name));
            }
        }
        _ if is_secret && !is_size_or_flag(value) => hide_all(value),
        Value::String(text) => hide_arguments(std::slice::from_mut(text)),
        _ => {}
    }
}

impl Scenario {
    /// Keeps these parameters and values out of what is saved, since manifests put them into Secrets.
    #[doc(hidden)]
    pub fn with_secret_inputs(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.secret_names.extend(names);
        self
    }

    /// The command line and the variables of each process and each `run` step.
    fn command_lines(&self) -> impl Iterator<Item = (&Vec<String>, &BTreeMap<String, String>)> {
        let steps = self.steps().filter_map(|it| {
            if let Step::Run(run) = it { Some((&run.command, &run.env)) } else { None }
        });
        self.processes.values().map(|it| (&it.command, &it.env)).chain(steps)
    }

    /// A parameter that a secret one is made from is secret, and so is one that is made from it.
    fn find_secret_inputs(&self) -> SecretInputs {
        let mut names = self.secret_names.clone();
        names.extend(self.params.keys().filter(|it| names_a_credential(it)).cloned());
        let patches = self.rules.iter().filter(|it| is_secret(&it.kind)).flat_map(|it| &it.patch);
        names.extend(patches.flat_map(names_below));
        let can_be_secret =
            |name: &String| self.params.get(name).is_some_and(|it| !is_size_or_flag(it));
        let defaults = self.source.0.as_ref().and_then(|it| it.tree.get("params"));
        let uses = Vec::from_iter(
            defaults
                .iter()
                .flat_map(|it| it.entries())
                .map(|it| (&it.key, names_below(&it.value.read().unwrap_or_default()))),
        );
        // A default uses only those above it, so one pass in each direction finds all.
        for (name, used) in uses.iter().rev() {
            if names.contains(*name) && can_be_secret(name) {
                names.extend(used.iter().cloned());
            }
        }
        for (name, used) in uses {
            if used.iter().any(|it| names.contains(it) && can_be_secret(it)) {
                names.insert(name.clone());
            }
        }
        let texts = names.iter().filter_map(|name| self.params.get(name)).flat_map(collect_leaves);
        let texts = texts.filter(|text| text.len() >= MIN_SEARCH_LENGTH).collect();
        SecretInputs { names, texts }
    }

    /// A long command is cut in its label, after which a part of a secret could not be found.
    pub(crate) fn label_of(&self, step: &Step) -> String {
        let Step::Run(_) = step else { return step.to_string() };
        let (mut shown, secret_inputs) = (step.clone(), self.find_secret_inputs());
        shown.visit_sensitive_fields(&mut |field| secret_inputs.hide_field(field));
        shown.to_string()
    }

    /// Whether the parameter `name`, which was set to `text`, must stay out of a file that is saved.
    pub(super) fn is_credential(&self, name: &str, text: &str) -> bool {
        self.params.get(name).is_some_and(|value| !is_size_or_flag(value))
            && (self.find_secret_inputs().names.contains(name)
                || !self.create_redactor(&[]).find_secrets(text.as_bytes()).is_empty())
    }

    /// The scenario without what is a secret by its name or its position.
    #[doc(hidden)]
    pub fn redacted(&self) -> Self {
        let mut scenario = Self { source: Default::default(), ..self.clone() };
        let secret_inputs = self.find_secret_inputs();
        scenario.visit_sensitive_fields(&mut |field| secret_inputs.hide_field(field));
        // A parameter is hidden too if an expression puts it into something that is hidden.
        let source = self.source.0.as_ref().filter(|_| !self.params.is_empty());
        let source = source.and_then(|source| source.tree.read().ok()).unwrap_or_default();
        for name in find_source_secrets(&source).input_names {
            scenario.params.get_mut(&name).into_iter().for_each(|value| hide_input(value, true));
        }
        scenario
    }

    /// A redactor that knows the scenario's secrets. Its processes inherit `inherited_variables`.
    #[doc(hidden)]
    pub fn create_redactor(&self, inherited_variables: &[(String, String)]) -> Redactor {
        let redactor = Redactor::new(&self.format_public_text());
        redactor.learn_tokens();
        for (name, value) in inherited_variables
            .iter()
            .filter(|(name, _)| !["PWD", "OLDPWD"].contains(&name.as_str()))
        {
            learn_variable(&redactor, name, value);
        }
        self.teach_secrets(&redactor);
        redactor
    }

    /// Makes `redactor` learn the secrets that stand in the scenario.
    #[doc(hidden)]
    pub fn teach_secrets(&self, redactor: &Redactor) {
        const LOG_LEVELS: [&str; 4] = ["verbose", "warning", "critical", "default"];
        // What a search adds is left out, so that all its runs hide the same.
        let redacted = Self {
            description: String::new(),
            insert: Vec::new(),
            end_state: None,
            ..self.redacted()
        };
        let saved_text = serde_json::to_string(&redacted).unwrap_or_default();
        // A value that the saved scenario shows elsewhere, such as a namespace, is no secret.
        let may_be_secret = |value: &str| {
            value.len() >= MIN_SEARCH_LENGTH
                && !saved_text.contains(value)
                && !LOG_LEVELS.iter().any(|level| value.eq_ignore_ascii_case(level))
        };
        let mut values = BTreeSet::new();
        for (command, env) in self.command_lines() {
            learn_arguments(redactor, command);
            env.iter().for_each(|(name, value)| learn_variable(redactor, name, value));
            values.extend(env.values().cloned());
        }
        let secret_inputs = self.find_secret_inputs();
        for (name, value) in &self.params {
            let mut hidden_values = Vec::new();
            hidden_parts(value, &redacted.params[name], &mut hidden_values);
            let texts = hidden_values.iter().flat_map(collect_leaves);
            match secret_inputs.names.contains(name) {
                true => texts.for_each(|text| learn_secret(redactor, text)),
                false => values.extend(texts),
            }
        }
        values
            .iter()
            .filter(|value| may_be_secret(value))
            .for_each(|value| learn_secret(redactor, value));
        for step in self.steps() {
            match step {
                Step::Apply(apply) => {
                    apply.objects.iter().for_each(|object| learn_secrets_in(redactor, object))
                }
                Step::Patch(patch) if is_secret(&patch.kind) => {
                    learn_secret_data(redactor, &patch.with)
                }
                Step::Patch(patch) => learn_secrets_in(redactor, &patch.with),
                _ => {}
            }
        }
        let rules = self.rules.iter().filter(|rule| is_secret(&rule.kind));
        rules.flat_map(|rule| &rule.patch).for_each(|patch| learn_secret_data(redactor, patch));
    }
}

pub(super) fn learn_arguments(redactor: &Redactor, arguments: &[String]) {
    for (argument, ranges) in arguments.iter().zip(credentials_of(arguments)) {
        ranges.into_iter().for_each(|range| learn_secret(redactor, &argument[range]));
    }
}

pub(super) fn learn_variable(redactor: &Redactor, name: &str, value: &str) {
    match names_a_credential(name) {
        true => learn_secret(redactor, value),
        false => credentials_in(value)
            .into_iter()
            .for_each(|range| learn_secret(redactor, &value[range])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEAKY: &str = r#"
version: 1
name: leaky
processes:
  operator:
    env: {ANY: hunter2}
    command:
      - ./operator
      - --token=hunter2 and more
      - --db-password
      - hunter2
      - --url=postgres://app:hunter2@db/shop?sslkey=hunter2
      - "API_KEY='hunter2 hunter2' curl -H 'Authorization: Bearer hunter2' --pass hunter2 --workers=4"
      - '{"password":"hunter2"}'
      - --db=app:hunter2@tcp(db:3306)/shop
      - --token-file=/run/token
phases:
  - name: all
    steps:
      - apply:
          objects:
            - {apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {last: hunter2}}, data: {a: hunter2}}
            - {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {a: hunter2}}]}
      - apply: {files: [secret.yaml], until: .data.a == hunter2}
      - patch: {kind: secrets, with: {stringData: {a: hunter2}}, until: .data.a == hunter2}
      - wait: {kind: Secret, until: .data.a != hunter2, within: 1s}
"#;

    fn saved(text: &str) -> String {
        serde_json::to_string(&Scenario::from_yaml(text).unwrap().redacted()).unwrap()
    }

    #[test]
    fn no_secret_is_saved_or_shown_and_the_rest_stays() {
        let saved = saved(LEAKY);
        assert!(!saved.contains("hunter2") && !saved.contains("and more"), "{saved}");
        assert!(saved.contains("--workers=4") && saved.contains("=/run/token"), "{saved}");
        let scenario = Scenario::from_yaml(LEAKY).unwrap();
        assert!(scenario.steps().all(|step| !step.to_string().contains("hunter2")));
    }

    #[test]
    fn inherited_credentials_and_distinctive_variables_are_secrets() {
        let env = r#"{HOOK: "https://chat.example/T0", KEY: "line-one\nline-two", LEVEL: WARNING, SELF: operator, DB: "db://app:p%40ss-word@db"}"#;
        let text = format!(
            "{{version: 1, name: s, processes: {{operator: {{command: [a], env: {env}}}}}, expect: [errorLogs.count == 0]}}"
        );
        let inherited = [("CI_TOKEN", "hunter2"), ("PWD", "/home/me"), ("SHELL", "/bin/sh")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let redactor = Scenario::from_yaml(&text).unwrap().create_redactor(&inherited);
        let secrets = "https://chat.example/T0 hunter2 line-two p@ss-word";
        assert_eq!(redactor.redact(secrets), ["[hidden]"; 4].join(" "));
        let others = "level=WARNING name=operator /home/me /bin/sh";
        assert_eq!(redactor.redact(others), others);
    }

    #[test]
    fn the_data_of_a_secret_in_a_kubectl_command_is_hidden() {
        for command in [
            "[kubectl, create, secret, generic, a, '--from-literal=value=hunter2 hunter2']",
            "[kubectl, create, secret, generic, a, --from-literal, value=hunter2]",
            r#"[sh, -c, "printf %s 'hunter2 hunter2' | kubectl create secret generic a --from-file=a=/dev/stdin"]"#,
            r#"[sh, -c, "kubectl create secret generic a --from-literal 'b=hunter2 hunter2' --from-literal=c='hunter2 hunter2' --from-literal=d=hunter2"]"#,
            r#"[kubectl, patch, secret/a, -p, '{"stringData": {"a": "hunter2", "b": "hunter2"}}']"#,
            r#"[kubectl, patch, secrets, a, -p, '[{"op": "add", "path": "/data/a", "value": "hunter2"}]']"#,
            r#"[sh, -c, "kubectl apply -f - <<END\nkind: Secret\nstringData:\n  a: hunter2 hunter2\nEND"]"#,
        ] {
            let text = format!(
                "{{version: 1, name: s, phases: [{{name: p, steps: [run: {{command: {command}}}]}}]}}"
            );
            assert!(!saved(&text).contains("hunter2"), "{}", saved(&text));
            let config_map = text.replace("secret", "configmap").replace("Secret", "ConfigMap");
            assert!(saved(&config_map).contains("hunter2"), "{config_map}");
        }
    }

    #[test]
    fn credentials_are_found_in_containers_in_tools_flags_and_in_configuration_files() {
        let text = r#"{version: 1, name: s, phases: [{name: p, steps: [
            run: {command: [curl, -u, "admin:hunter1"]},
            run: {command: [sh, -c, "curl --user admin:hunter2 a; mysql -phunter3 db"]},
            apply: {objects: [
                {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [
                    {name: a, image: a, args: [--password, hunter4], env: [{name: DB_TOKEN, value: hunter5}, {name: MODE, value: careful}]}]}},
                {apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {
                    ini: "[a]\naccess_key = hunter6\npassword = 'hunter7'", xml: "<a><password>hunter8</password></a>"}}]}]}]}"#;
        assert!(
            !saved(text).contains("hunter") && saved(text).contains("careful"),
            "{}",
            saved(text)
        );
        let redactor = Scenario::from_yaml(text).unwrap().create_redactor(&[]);
        for secret in (1..=8).map(|number| format!("hunter{number}")) {
            assert_eq!(redactor.redact(&secret), "[hidden]", "{secret}");
        }
    }

    #[test]
    fn a_mapping_parameter_is_hidden_if_a_part_of_it_reaches_a_variable() {
        let text = r#"{version: 1, name: s, expect: [errorLogs.count == 0],
            params: {database: {replicas: 3, login: [hunter2]}, cache: {host: redis-0, password: hunter3}},
            processes: {a: {command: [a], env: {DB: "${{ database.login[0] | upper }}"}}}}"#;
        let saved = saved(text);
        assert!(!saved.to_lowercase().contains("hunter"), "{saved}");
        assert!(saved.contains(r#""replicas":3"#) && saved.contains("redis-0"), "{saved}");
    }

    #[test]
    fn other_secrets_still_differ_and_a_saved_scenario_stays_as_it_is() {
        assert_ne!(saved(LEAKY), saved(&LEAKY.replacen("hunter2", "hunter3", 1)));
        let again: Scenario = serde_json::from_str(&saved(LEAKY)).unwrap();
        assert_eq!(again.redacted(), again);
    }
}
