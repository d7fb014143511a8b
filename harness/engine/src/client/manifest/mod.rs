//! Users' manifests: read, copied, fitted to fake nodes, and written.

pub(crate) mod adapt;
mod assigned;
mod copies;
mod fields;
mod files;
mod read;
mod snapshot;
mod storage;
mod webhooks;
mod writer;

use std::fmt;

pub(crate) use assigned::{for_recreation, remove_dry_run_identity};
pub(crate) use copies::{Bundle, Wave};
pub(crate) use fields::{NO_TOLERANCE, lost_tolerance};
use kubegale_model::{
    base::{yaml, yaml::Origin},
    scenario::{Owner, Scope},
};
pub(crate) use read::Setting;
use serde_json::Value;
pub(crate) use storage::StorageIsolation;
pub(crate) use webhooks::client_configs;
pub(crate) use writer::{Placed, Writer};

use crate::error::{Error, Result};

const GENERATE_NAME: &str = "/metadata/generateName";

#[derive(Debug, Clone)]
pub(crate) struct Manifest {
    pub(crate) object: Value,
    source: Source,
    /// Whether it is the second or a later copy.
    is_repeat: bool,
    /// Whether it must precede other objects, which its webhooks would have been asked about.
    is_early: bool,
    /// Whether it must follow the webhooks, as it does in its file.
    is_late: bool,
    has_webhook: bool,
    /// Whether it has expressions that differ from copy to copy, and so are yet to be expanded.
    is_template: bool,
}

#[derive(Debug, Clone)]
enum Source {
    Text(Origin),
    /// It was built in Rust.
    Named(String),
}

impl Source {
    fn below<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> Self {
        match self {
            Self::Text(origin) => Self::Text(origin.below(keys)),
            Self::Named(_) => self.clone(),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(origin) => origin.fmt(f),
            Self::Named(name) => f.write_str(name),
        }
    }
}

impl Manifest {
    fn new(object: Value, source: Source) -> Self {
        Self {
            object,
            source,
            is_repeat: false,
            is_early: false,
            is_late: false,
            has_webhook: false,
            is_template: false,
        }
    }

    pub(crate) fn ours(object: Value) -> Self {
        Self::new(object, Source::Named("kubegale".into()))
    }

    /// Whether one of its webhooks leads to our stub or to a process.
    pub(crate) fn has_webhook(&self) -> bool {
        self.has_webhook
    }

    fn text(&self, pointer: &str) -> &str {
        self.object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub(crate) fn kind(&self) -> &str {
        self.text("/kind")
    }

    /// Its name as a workload.
    pub(crate) fn workload(&self) -> String {
        Owner { namespace: self.text("/metadata/namespace"), kind: self.kind(), name: self.name() }
            .to_string()
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub(crate) fn group(&self) -> &str {
        super::group_of(self.text("/apiVersion"))
    }

    /// Whether it makes room for other objects, and so is made once and first.
    pub(crate) fn is_groundwork(&self) -> bool {
        matches!(self.kind(), "Namespace" | "CustomResourceDefinition")
    }

    fn expand(&mut self, scope: &Scope) -> Result<()> {
        scope.expand(&mut self.object).map_err(|(path, message)| {
            Error::bad_input(format!(
                "{}: {message}",
                self.source.below(path.iter().map(String::as_str))
            ))
        })
    }

    /// The error has the line of the field that `problem` names, or else that of the object.
    fn refuse(&self, problem: impl fmt::Display) -> Error {
        let problem = problem.to_string();
        let field = fields::unknown_in(&problem, &self.object);
        let source = self.source.below(field.iter().map(String::as_str));
        let hint = template_hint(&problem).map(|it| format!("; {it}")).unwrap_or_default();
        Error::bad_input(format!("{source}: {} {}: {problem}{hint}", self.kind(), self.name()))
    }
}

/// What to do about a template that was not expanded, if `text` shows one.
fn template_hint(text: &str) -> Option<&'static str> {
    const NO_VALUES: &str =
        "a file's expressions are expanded only if its step has `values`, which may be `{}`";
    if text.contains("${{") {
        Some(NO_VALUES)
    } else {
        text.contains("{{").then_some(yaml::TEMPLATE)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use kubegale_model::scenario::{Apply, Scenario};
    use serde_json::json;

    use super::*;

    fn read_text(text: impl AsRef<[u8]>) -> Result<Vec<Value>, String> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("m.yaml"), text).unwrap();
        fs::write(folder.path().join("README.md"), "Not a manifest.").unwrap();
        let manifests = Bundle::read(
            &Apply::file("."),
            Setting::outside_a_phase(&Scenario::new("t").relative_to(folder.path())),
        )
        .map_err(|error| error.to_string())?
        .manifests;
        Ok(manifests.into_iter().map(|manifest| manifest.object).collect())
    }

    #[test]
    fn every_form_gives_the_same_objects() {
        let object = json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "mode": 420, "on": true, "text": "no"});
        let yaml = "apiVersion: v1\nkind: A\nmetadata: {name: a, uid: x}\nmode: 0644\n'on': yes\ntext: 'no'\n";
        for text in [
            format!("\u{feff}---\n# Source: empty\n---\n{yaml}---\n{yaml}---\n")
                .replace('\n', "\r\n"),
            format!("{object:#}\n{object}"),
            format!("kind: List\nitems: [&a {object}, {{<<: *a}}]"),
            json!({"kind": "AList", "items": [object, {"kind": "List", "items": [object]}]})
                .to_string(),
        ] {
            assert_eq!(read_text(&text), Ok(vec![object.clone(); 2]), "{text}");
            let marked = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
            let utf16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
            assert_eq!(read_text(utf16), read_text(text));
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_file_and_line() {
        for (text, complaint) in [
            ("# nothing", "it holds no object"),
            (
                "---\n---\napiVersion: v1\nkind: A\n",
                "m.yaml:3: this is no Kubernetes object: `metadata.name`",
            ),
            ("a: [\n", "m.yaml: line "),
            ("apiVersion: kustomize.config.k8s.io/v1beta1", "Kustomize's input"),
        ] {
            let error = read_text(text).unwrap_err();
            assert!(error.contains(complaint), "{error}");
        }
    }

    #[test]
    fn mistakes_are_reported_together() {
        let error = read_text("---\nkind: A\n".repeat(23)).unwrap_err();
        assert!(error.contains("m.yaml:40: ") && error.ends_with("\nand 3 more"), "{error}");
    }

    #[test]
    fn a_file_past_a_limit_is_refused() {
        let laughs =
            (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
        for (text, limit) in [
            (format!("a: {}{}", "[".repeat(110), "]".repeat(110)), "limit of 100"),
            ("[".repeat(130) + &"]".repeat(130), "limit of 100"),
            ("---\n1\n".repeat(200_001), "200000 documents"),
            ("1\n".repeat(200_001), "200000 documents"),
            (format!("[{}0]", "0,".repeat(10_000_000)), "10000000 values"),
            (format!("a0: &a0 x\n{}", String::from_iter(laughs)), "aliases"),
        ] {
            let error = read_text(text).unwrap_err();
            assert!(error.contains(limit), "{limit}: {error}");
        }
    }
}
