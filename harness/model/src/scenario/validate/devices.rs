//! The rules of a node's extended resources and devices.

use serde_json::Value;

use super::{Validator, cloud::is_label_key};
use crate::scenario::NodeGroup;

const MOST_DEVICES: u32 = 4096;
/// The API server takes 32 attributes and capacities in all, and `index` is one.
const MOST_TRAITS: usize = 31;

fn is_driver(name: &str) -> bool {
    let is_part = |part: &str| {
        part.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-')
            && !part.is_empty()
            && part.trim_matches('-') == part
    };
    name.len() <= 63 && name.split('.').all(is_part)
}

fn is_trait(name: &str) -> bool {
    let (domain, word) = name.split_once('/').unwrap_or(("none", name));
    is_driver(domain)
        && word.len() <= 32
        && word.starts_with(|it: char| !it.is_ascii_digit())
        && word.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

impl Validator<'_> {
    pub(super) fn extended_resources(&mut self, path: &[&str], group: &NodeGroup) {
        for (name, amount) in &group.resources {
            let is_extended = name.contains('/') && is_label_key(name);
            let problem = match name.as_str() {
                "cpu" | "memory" | "pods" => format!("give `{name}` beside `count`"),
                "nvidia.com/gpu" if group.gpus.is_some() => "`gpus` sets this too".to_owned(),
                _ if name == "ephemeral-storage" || name.starts_with("hugepages-") => continue,
                _ if !is_extended => {
                    "write an extended resource with its domain, such as `example.com/widget`"
                        .to_owned()
                }
                _ if !amount.nanos().is_multiple_of(1_000_000_000) => {
                    "an extended resource takes a whole number".to_owned()
                }
                _ => continue,
            };
            self.refuse(&[path, &["resources"]].concat(), name, problem);
        }
    }

    pub(super) fn devices(&mut self, path: &[&str], group: &NodeGroup) {
        let path = [path, &["devices"]].concat();
        for (driver, devices) in &group.devices {
            if !is_driver(driver) {
                self.refuse(
                    &path,
                    driver,
                    "name the driver as a domain in lower case, such as `gpu.example.com`",
                );
            } else if devices.count > MOST_DEVICES {
                self.refuse(&path, driver, format!("a node can have up to {MOST_DEVICES} of them"));
            } else if devices.attributes.len() + devices.capacity.len() > MOST_TRAITS {
                self.refuse(
                    &path,
                    driver,
                    format!("a device can have up to {MOST_TRAITS} attributes and capacities"),
                );
            }
            let attributes = devices.attributes.iter().map(|it| ("attributes", it.0, Some(it.1)));
            for (key, name, value) in
                attributes.chain(devices.capacity.keys().map(|it| ("capacity", it, None)))
            {
                let problem = match value {
                    _ if !is_trait(name) => {
                        "use up to 32 letters, digits and `_`, with or without `DOMAIN/` before them"
                    }
                    None | Some(Value::Bool(_)) => continue,
                    Some(Value::String(text)) if text.len() <= 64 => continue,
                    Some(number) if number.is_i64() => continue,
                    Some(_) => "give a whole number, `true`, `false`, or a text of up to 64 bytes",
                };
                self.refuse(&[&path[..], &[driver, key]].concat(), name, problem);
            }
        }
    }
}
