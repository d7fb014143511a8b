//! Reduces a pod to the facts that do not change from run to run. Times and ids show only as
//! present or absent.

use std::collections::BTreeMap;

use serde_json::Value;

/// The value of a fact that is not there.
const ABSENT: &str = "-";

#[derive(Default)]
pub(crate) struct Facts(BTreeMap<String, String>);

impl Facts {
    pub(crate) fn of(pod: &Value) -> Self {
        let mut facts = BTreeMap::new();
        for key in ["generation", "deletionGracePeriodSeconds", "finalizers"] {
            facts.insert(key.to_owned(), brief(&pod["metadata"][key]));
        }
        facts.insert("nodeName".into(), presence(&pod["spec"]["nodeName"]));
        for (key, value) in pod["status"].as_object().into_iter().flatten() {
            let is_host = |address: &Value| *address == pod["status"]["hostIP"];
            match key.as_str() {
                "conditions" => conditions(value, &mut facts),
                _ if key.ends_with("Statuses") => containers(key, value, &mut facts),
                "podIP" if is_host(value) => drop(facts.insert(key.clone(), "hostIP".into())),
                _ if is_incidental(key) => drop(facts.insert(key.clone(), presence(value))),
                _ => drop(facts.insert(key.clone(), brief(value))),
            }
        }
        facts.retain(|_, value| !value.is_empty());
        let uid = pod["metadata"]["uid"].as_str().unwrap();
        Self(facts.into_iter().map(|(key, value)| (key, value.replace(uid, "UID"))).collect())
    }

    /// Whether `claim`, such as `main.state: running`, begins one of the facts.
    pub(crate) fn show(&self, claim: &str) -> bool {
        let (key, beginning) = claim.split_once(": ").unwrap();
        self.get(key).starts_with(beginning)
    }

    /// A line for each fact that differs from `earlier`.
    pub(crate) fn since(&self, earlier: &Self) -> String {
        let keys: std::collections::BTreeSet<_> = self.0.keys().chain(earlier.0.keys()).collect();
        let changed = keys.into_iter().filter(|key| self.get(key) != earlier.get(key));
        changed.map(|key| format!("  {key}: {}\n", self.get(key))).collect()
    }

    fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or(ABSENT, String::as_str)
    }
}

fn column(list: &Value, key: &str) -> String {
    let cell = |item: &Value| item.get(key).map_or(ABSENT.to_owned(), brief);
    list.as_array().unwrap().iter().map(cell).collect::<Vec<_>>().join(" ")
}

fn conditions(list: &Value, facts: &mut BTreeMap<String, String>) {
    facts.insert("conditions".into(), column(list, "type"));
    facts.insert("conditions.observedGeneration".into(), column(list, "observedGeneration"));
    for condition in list.as_array().unwrap() {
        let mut parts = ["status", "reason", "message"].map(|key| brief(&condition[key])).to_vec();
        parts.retain(|part| !part.is_empty());
        facts.insert(brief(&condition["type"]), parts.join(", "));
    }
}

fn containers(key: &str, list: &Value, facts: &mut BTreeMap<String, String>) {
    facts.insert(key.to_owned(), column(list, "name"));
    for container in list.as_array().unwrap() {
        let name = brief(&container["name"]);
        for (key, value) in container.as_object().unwrap() {
            let value = match key.as_str() {
                // Each runtime spells an image in its own way.
                "name" | "image" => continue,
                "resources" if brief(value).is_empty() => "none".to_owned(),
                _ if is_incidental(key) => presence(value),
                _ => brief(value),
            };
            facts.insert(format!("{name}.{key}"), value);
        }
    }
}

fn is_incidental(key: &str) -> bool {
    ["At", "Time", "ID", "IP", "IPs"].iter().any(|ending| key.ends_with(ending))
}

fn presence(value: &Value) -> String {
    if brief(value).is_empty() { "" } else { "set" }.to_owned()
}

fn brief(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.starts_with("kube-api-access-") => "kube-api-access".into(),
        // What follows is the size of the machine.
        Value::String(text) => {
            text.split(',').take_while(|part| !is_size(part)).collect::<Vec<_>>().join(",")
        }
        Value::Array(items) => items.iter().map(brief).collect::<Vec<_>>().join("; "),
        Value::Object(fields) => {
            let quotes_runtime = brief(&value["reason"]).contains("ImagePull");
            let field = |(key, value): (&String, &Value)| match value {
                Value::Null => None,
                _ if key == "message" && quotes_runtime => None,
                _ if is_incidental(key) => Some(key.clone()),
                Value::Object(_) => Some(format!("{key}({})", brief(value))),
                _ => Some(format!("{key}={}", brief(value))),
            };
            fields.iter().filter_map(field).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}

fn is_size(part: &str) -> bool {
    part.starts_with(" used: ") || part.starts_with(" capacity: ")
}
