//! What differs between the set-ups of runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Run;

const MOST: usize = 20;

pub(in crate::report) fn differences(base: &[&Run], new: &[&Run]) -> Vec<String> {
    let [base, new] = [base, new].map(|runs| Vec::from_iter(runs.iter().map(|run| facts(run))));
    let keys = BTreeSet::from_iter(base.iter().chain(&new).flat_map(BTreeMap::keys));
    let lines = keys.into_iter().filter_map(|key| {
        let values = |side: &[BTreeMap<String, String>]| {
            BTreeSet::from_iter(
                side.iter().map(|it| it.get(key).map_or("none".to_owned(), String::clone)),
            )
        };
        let (before, after) = (values(&base), values(&new));
        let shown =
            |values: &BTreeSet<String>| match Vec::from_iter(values.iter().map(String::as_str))[..]
            {
                [only] => only.to_owned(),
                ref several => format!("a mix of {}", several.join(" and ")),
            };
        (before != after || before.len() > 1)
            .then(|| format!("{key}: {} → {}", shown(&before), shown(&after)))
    });
    let mut lines = Vec::from_iter(lines);
    let more = lines.split_off(lines.len().min(MOST)).len();
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines
}

fn facts(run: &Run) -> BTreeMap<String, String> {
    let setup = &run.report.setup;
    let mut facts = setup.details.clone();
    let general = [
        ("kubegale", setup.kubegale.clone()),
        ("platform", setup.platform.clone()),
        ("cores", setup.cores.to_string()),
        ("back end", setup.backend.to_string()),
        ("profile", setup.profile.to_string()),
    ];
    facts.extend(general.map(|(key, value)| (key.to_owned(), value)));
    facts.extend(setup.faults.iter().map(|fault| (format!("fault {fault}"), "on".to_owned())));
    facts.extend(
        setup.fault_one_in.map(|count| ("faults hit one pod in".to_owned(), count.to_string())),
    );
    for component in &setup.components {
        facts.insert(format!("{} version", component.name), component.version.clone());
        // Each run has its own audit log.
        let flags = component
            .flags
            .iter()
            .filter_map(|it| it.split_once('='))
            .filter(|it| it.0 != "--audit-log-path");
        facts.extend(
            flags.map(|(flag, value)| (format!("{} {flag}", component.name), value.to_owned())),
        );
    }
    leaves("scenario".to_owned(), &run.scenario, &mut facts);
    facts
}

fn leaves(path: String, value: &Value, into: &mut BTreeMap<String, String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| leaves(format!("{path}.{key}"), it, into))
        }
        // A ramp adds phases for as long as it holds.
        Value::Array(items) => {
            let written = items
                .iter()
                .filter(|it| !it["name"].as_str().is_some_and(|name| name.starts_with("ramp at ")));
            written.enumerate().for_each(|(index, it)| leaves(format!("{path}[{index}]"), it, into))
        }
        _ => _ = into.insert(path, value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
    }
}
