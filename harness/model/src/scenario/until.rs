//! What to wait for in an object of any kind.

use std::{fmt, str::FromStr};

use jsonpath_rust::{JsonPath, parser::parse_json_path};
use serde_json::Value;

use crate::{
    base::{ParseError, units::serde_as_text},
    scenario::credentials,
};

/// Longer ones first, so that `>=` is not read as `>`.
const OPERATORS: [&str; 7] = ["==", "!=", ">=", "<=", ">", "<", "="];

/// A state of an object: a condition (`Ready`, `Ready=False`), a field's value
/// (`.status.phase == Bound`, `.status.replicas >= 3`), `exists` or `gone`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Until(Form);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Form {
    Exists,
    Gone,
    Condition {
        name: String,
        status: String,
    },
    Field {
        path: String,
        operator: &'static str,
        value: String,
    },
    /// Only ever a default.
    RolledOut,
}

impl Until {
    #[doc(hidden)]
    pub const GONE: Self = Self(Form::Gone);
    #[doc(hidden)]
    pub const EXISTS: Self = Self(Form::Exists);

    /// What is waited for where a step does not say.
    #[doc(hidden)]
    pub fn default_for(group: &str, kind: &str) -> Self {
        let condition = |name: &str| Form::Condition { name: name.into(), status: "True".into() };
        Self(match (group, kind) {
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet") => Form::RolledOut,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => condition("Established"),
            _ => Form::Exists,
        })
    }

    /// For a Secret: without the value that it compares to.
    pub(super) fn redacted(&self) -> Self {
        let mut hidden = self.clone();
        hidden.compared_text_mut().into_iter().for_each(credentials::hide);
        hidden
    }

    /// The value that a field is compared with for equality.
    pub(super) fn compared_text_mut(&mut self) -> Option<&mut String> {
        match &mut self.0 {
            Form::Field { operator: "==" | "!=", value, .. } => Some(value),
            _ => None,
        }
    }

    /// Whether `object` can be in this state by a status that no controller has looked at since
    /// it was at `generation`.
    #[doc(hidden)]
    pub fn may_rest_on_old_status(&self, object: &Value, generation: u64) -> bool {
        let status = &object["status"];
        let own = match &self.0 {
            Form::Condition { name, .. } => condition(status, name).unwrap_or(status),
            Form::Field { path, .. } if path.starts_with(".status") => status,
            _ => return false,
        };
        let observed = own["observedGeneration"].as_u64().or(status["observedGeneration"].as_u64());
        observed.is_none_or(|observed| observed <= generation)
    }

    /// The field that it compares, if it does.
    #[doc(hidden)]
    pub fn field(&self) -> Option<&str> {
        if let Form::Field { path, .. } = &self.0 { Some(path) } else { None }
    }

    /// The type and the status of its condition, if it is one.
    #[doc(hidden)]
    pub fn condition(&self) -> Option<(&str, &str)> {
        if let Form::Condition { name, status } = &self.0 { Some((name, status)) } else { None }
    }

    /// Like [`look_at`](Self::look_at), for measures and rules, which also know `created` and `deleted`.
    #[doc(hidden)]
    pub fn look_at_life(&self, object: &Value) -> (bool, String) {
        match self.condition() {
            Some(("created", "True")) => Self::EXISTS.look_at(object),
            Some(("deleted", "True")) if object["metadata"]["deletionTimestamp"].is_null() => {
                (false, "it is not being deleted".into())
            }
            Some(("deleted", "True")) => (true, "it is being deleted".into()),
            _ => self.look_at(object),
        }
    }

    /// Whether `object` is in this state, and what it shows.
    #[doc(hidden)]
    pub fn look_at(&self, object: &Value) -> (bool, String) {
        let status = &object["status"];
        let generation = object["metadata"]["generation"].as_u64();
        // What a controller said of an earlier spec says nothing of this one.
        let staleness = |part: &Value| {
            let observed =
                part["observedGeneration"].as_u64().or(status["observedGeneration"].as_u64());
            let (observed, latest) =
                observed.zip(generation).filter(|(observed, latest)| observed < latest)?;
            Some((false, format!("its status is of generation {observed}, not {latest}")))
        };
        match &self.0 {
            Form::Exists => (true, "it exists".into()),
            Form::Gone => (
                false,
                match &object["metadata"]["finalizers"] {
                    Value::Null => "it is still there".into(),
                    finalizers => format!("it is still there, with the finalizers {finalizers}"),
                },
            ),
            Form::Condition { name, status: wanted } => {
                let Some(found) = condition(status, name) else {
                    return (false, format!("it has no condition {name}"));
                };
                let shown =
                    format!("{name} is {} {}", text(&found["status"]), text(&found["message"]));
                let is_met = text(&found["status"]).eq_ignore_ascii_case(wanted);
                staleness(found).unwrap_or((is_met, shown.trim_end().to_owned()))
            }
            Form::Field { path, operator, value } => {
                let found = values_at(object, path);
                let shown = match &found[..] {
                    [] => format!("it has no {path}"),
                    all => format!(
                        "{path} is {}",
                        Vec::from_iter(all.iter().map(|it| text(it))).join(", ")
                    ),
                };
                let is_met =
                    !found.is_empty() && found.iter().all(|it| compares(it, operator, value));
                staleness(status).filter(|_| path.starts_with(".status")).unwrap_or((is_met, shown))
            }
            Form::RolledOut if status["observedGeneration"].is_null() => {
                (false, "it has no status".into())
            }
            Form::RolledOut => staleness(status).unwrap_or_else(|| rolled_out(object)),
        }
    }
}

pub(super) fn is_field(path: &str) -> bool {
    path.starts_with('.') && parse_json_path(&format!("${path}")).is_ok()
}

/// What a JSONPath such as `.status.phase` finds in `object`.
pub fn values_at<'v>(object: &'v Value, path: &str) -> Vec<&'v Value> {
    // A measure looks at each version of each object, and parsing the path would cost more than that.
    if path
        .split('.')
        .skip(1)
        .all(|key| !key.is_empty() && key.bytes().all(|it| it.is_ascii_alphanumeric()))
    {
        return Vec::from_iter(
            path.split('.').skip(1).try_fold(object, |value, key| value.get(key)),
        );
    }
    object.query(&format!("${path}")).unwrap_or_default()
}

fn condition<'v>(status: &'v Value, name: &str) -> Option<&'v Value> {
    let mut all = status["conditions"].as_array().into_iter().flatten();
    all.find(|it| text(&it["type"]).eq_ignore_ascii_case(name))
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn compares(found: &Value, operator: &str, wanted: &str) -> bool {
    let order = found
        .as_f64()
        .zip(wanted.parse().ok())
        .and_then(|(found, wanted)| found.partial_cmp(&wanted));
    let is_equal = order.map_or_else(|| text(found) == wanted, std::cmp::Ordering::is_eq);
    match operator {
        "==" => is_equal,
        "!=" => !is_equal,
        ">=" => order.is_some_and(|order| order.is_ge()),
        "<=" => order.is_some_and(|order| order.is_le()),
        ">" => order.is_some_and(|order| order.is_gt()),
        _ => order.is_some_and(|order| order.is_lt()),
    }
}

/// The Deployment controller sets this annotation when it makes the first ReplicaSet.
pub const REVISION: &str = "deployment.kubernetes.io/revision";

/// Whether a Deployment was created paused, and so makes no pods.
pub fn has_no_replica_set(deployment: &Value) -> bool {
    deployment["spec"]["paused"] == true
        && deployment["metadata"]["annotations"][REVISION].is_null()
}

/// For a Deployment, a StatefulSet or a DaemonSet. Each leaves a count of zero out.
fn rolled_out(object: &Value) -> (bool, String) {
    let count = |pointers: &[&str]| {
        pointers.iter().find_map(|it| object.pointer(it)?.as_u64()).unwrap_or(0)
    };
    let wanted = count(&["/status/desiredNumberScheduled", "/spec/replicas"]);
    let present = count(&["/status/currentNumberScheduled", "/status/replicas"]);
    let updated = count(&["/status/updatedNumberScheduled", "/status/updatedReplicas"]);
    let available = count(&["/status/numberAvailable", "/status/availableReplicas"]);
    let held_back = match object.pointer("/spec/updateStrategy/type").and_then(Value::as_str) {
        Some("OnDelete") => wanted,
        _ => count(&["/spec/updateStrategy/rollingUpdate/partition"]),
    };
    let is_met = match object["spec"]["paused"] == true {
        // It replaces no pod, and one that was created paused makes none.
        true => available >= wanted || has_no_replica_set(object),
        false => present == wanted && available == wanted && updated + held_back >= wanted,
    };
    (
        is_met,
        format!("{wanted} wanted, {present} present, {updated} updated, {available} available"),
    )
}

impl FromStr for Until {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        // An operator inside brackets belongs to a filter of the path.
        let mut depth = 0;
        let at = text.find(|c| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            depth == 0 && "=!<>".contains(c)
        });
        let (subject, rest) = text.split_at(at.unwrap_or(text.len()));
        let operator = OPERATORS.into_iter().find(|operator| rest.starts_with(operator));
        let (subject, value) = (subject.trim(), rest[operator.map_or(0, str::len)..].trim());
        let value = value
            .strip_prefix(['"', '\''])
            .and_then(|it| it.strip_suffix(['"', '\'']))
            .unwrap_or(value);
        let is_name =
            subject.starts_with(char::is_alphabetic) && !subject.contains(char::is_whitespace);
        let is_status =
            ["True", "False", "Unknown"].iter().any(|it| it.eq_ignore_ascii_case(value));
        let is_path = is_field(subject);
        let condition =
            |status: &str| Form::Condition { name: subject.into(), status: status.into() };
        let field = |operator| Form::Field { path: subject.into(), operator, value: value.into() };
        Ok(Self(match operator {
            None if text == "exists" => Form::Exists,
            None if text == "gone" => Form::Gone,
            None if is_name && rest.is_empty() => condition("True"),
            Some("=" | "==") if is_name && is_status => condition(value),
            Some("=" | "==") if is_path => field("=="),
            Some(operator) if is_path && (operator == "!=" || value.parse::<f64>().is_ok()) => {
                field(operator)
            }
            _ => {
                return Err(ParseError(format!(
                    "`{}` is not a state such as `Ready`, `Ready=False`, `.status.phase == Bound`, \
                     `.status.replicas >= 3`, `exists` or `gone`",
                    text.escape_debug()
                )));
            }
        }))
    }
}

impl fmt::Display for Until {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Exists => f.write_str("exists"),
            Form::Gone => f.write_str("gone"),
            Form::RolledOut => f.write_str("rolled out"),
            Form::Condition { name, status }
                if status == "True" && name != "gone" && name != "exists" =>
            {
                f.write_str(name)
            }
            Form::Condition { name, status } => write!(f, "{name}={status}"),
            Form::Field { path, operator, value }
                if value.contains(|c: char| !c.is_alphanumeric()) || value.is_empty() =>
            {
                write!(f, "{path} {operator} \"{value}\"")
            }
            Form::Field { path, operator, value } => write!(f, "{path} {operator} {value}"),
        }
    }
}
serde_as_text!(Until, "a state such as `Ready` or `.status.phase == Bound`");

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn holds(until: &str, generation: u64) -> bool {
        let conditions =
            json!([{"type": "Ready", "status": "True", "reason": "Up", "observedGeneration": 2}]);
        let object = json!({
            "metadata": {"generation": generation, "labels": {"a.b/c": "1.10"}},
            "status": {"observedGeneration": 2, "replicas": 3, "conditions": conditions},
        });
        until.parse::<Until>().unwrap().look_at(&object).0
    }

    #[test]
    fn conditions_and_fields_are_read_only_of_the_latest_spec() {
        for until in [
            "ready",
            "Ready=true",
            ".status.replicas>=3",
            ".status.conditions[?(@.type=='Ready')].reason = Up",
        ] {
            assert!(holds(until, 2) && !holds(until, 3), "{until}");
        }
        assert!(holds(".metadata.labels['a.b/c'] == '1.10'", 3));
        for until in [
            "Ready=False",
            "Other=False",
            "gone",
            ".status.replicas > 3",
            ".status.none != 1",
            ".metadata.labels['a.b/c'] == 1.1",
        ] {
            assert!(!holds(until, 2), "{until}");
        }
    }

    #[test]
    fn what_is_no_state_is_refused() {
        for text in [
            "",
            "status.phase == Bound",
            ".status.phase",
            ".status.phase > Bound",
            "is ready",
            ".a[ == 1",
        ] {
            assert!(text.parse::<Until>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_parses_prints_back(text in r#"(\.a|\.a\[0\]|Ready|gone|é)? ?[=!<>]{0,2} ?(True|false|1\.5|['" é=]{0,3})"#) {
            if let Ok(until) = text.parse::<Until>() {
                prop_assert_eq!(until.to_string().parse(), Ok(until));
            }
        }
    }
}
