//! A container's variables and arguments, and the fields of its pod that it can ask for.

use std::collections::BTreeMap;

use kubegale_model::base::units::Quantity;
use serde_json::Value;

use super::sources::{Sources, entry};
use crate::exec::probes::{items, text};

/// A pod's network has no other address that a program could listen on.
const ADDRESS: &str = "127.0.0.1";

/// The value of the `fieldRef` or the `resourceFieldRef` in `holder`.
pub(super) fn downward(
    holder: &Value,
    pod: &Value,
    container: &Value,
    sources: &Sources,
) -> String {
    if let Some(reference) = holder.get("resourceFieldRef") {
        let named =
            items(&pod["spec"]["containers"]).find(|it| it["name"] == reference["containerName"]);
        let (bound, resource) = text(&reference["resource"]).split_once('.').unwrap_or_default();
        let nanos = |it: &Value| {
            text(it).parse::<Quantity>().ok().map(|it| it.nanos()).filter(|it| *it > 0)
        };
        let unset = || nanos(&sources.allocatable[resource]).filter(|_| bound == "limits");
        let amount =
            nanos(&named.unwrap_or(container)["resources"][bound][resource]).or_else(unset);
        return amount
            .unwrap_or(0)
            .div_ceil(nanos(&reference["divisor"]).unwrap_or(1_000_000_000))
            .to_string();
    }
    let path = text(&holder["fieldRef"]["fieldPath"]);
    let (path, key) = path
        .strip_suffix("']")
        .and_then(|it| it.split_once("['"))
        .map_or((path, None), |(path, key)| (path, Some(key)));
    let field = path.split('.').fold(pod, |value, part| &value[part]);
    match (field.as_object(), key) {
        _ if path.starts_with("status.") => ADDRESS.to_owned(),
        (_, Some(key)) => text(&field[key]).to_owned(),
        (Some(pairs), None) => {
            Vec::from_iter(pairs.iter().map(|(key, value)| format!("{key}={value}"))).join("\n")
        }
        (None, None) => text(field).to_owned(),
    }
}

/// `variables` are those that the container has before its own.
pub(super) fn of(
    pod: &Value,
    container: &Value,
    sources: &Sources,
    mut variables: BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>, String> {
    let as_text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
    for whole in items(&container["envFrom"]) {
        let data = sources
            .data_in(whole)
            .map_err(|it| format!("envFrom: {it}"))?
            .into_iter()
            .flat_map(|it| it.0);
        variables.extend(
            data.map(|(key, value)| (format!("{}{key}", text(&whole["prefix"])), as_text(value))),
        );
    }
    for variable in items(&container["env"]) {
        let (name, from) = (text(&variable["name"]), &variable["valueFrom"]);
        let value = || match sources.data_in(from)? {
            Some(found) => Ok::<_, String>(entry(found, text(&found.1["key"]))?.map(as_text)),
            None if from.is_null() => Ok(Some(expand(text(&variable["value"]), &variables))),
            None if from["fieldRef"].is_null() && from["resourceFieldRef"].is_null() => Ok(None),
            None => Ok(Some(downward(from, pod, container, sources))),
        };
        let value = value().map_err(|it| format!("the variable {name}: {it}"))?;
        variables.extend(value.map(|it| (name.to_owned(), it)));
    }
    Ok(variables)
}

/// All that follows the name of the container's program.
pub(super) fn arguments(container: &Value, variables: &BTreeMap<String, String>) -> Vec<String> {
    items(&container["command"])
        .skip(1)
        .chain(items(&container["args"]))
        .map(|it| expand(text(it), variables))
        .collect()
}

/// Replaces `$(NAME)` if there is such a variable, and `$$` by `$`.
pub(super) fn expand(mut rest: &str, variables: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let reference = after.strip_prefix('(').and_then(|it| it.split_once(')'));
        let known =
            reference.and_then(|(name, after)| Some((variables.get(name)?.as_str(), after)));
        let (value, after) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
        expanded += value;
        rest = after;
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn variables_and_arguments_are_a_kubelets() {
        let from = |name, source| json!({"name": name, "valueFrom": source});
        let container = json!({
            "command": ["/manager", "--home=$(HOME_NAMESPACE)"],
            "args": ["$$(CPU) $(NONE) $(p_a)$", "$(JOINED)"],
            "resources": {"requests": {"cpu": "1500m"}},
            "envFrom": [{"prefix": "p_", "configMapRef": {"name": "settings"}}, {"secretRef": {"name": "none", "optional": true}}],
            "env": [
                from("HOME_NAMESPACE", json!({"fieldRef": {"fieldPath": "metadata.namespace"}})),
                from("APP", json!({"fieldRef": {"fieldPath": "metadata.labels['example.com/app']"}})),
                from("CPU", json!({"resourceFieldRef": {"resource": "requests.cpu", "divisor": "0"}})),
                from("MEMORY", json!({"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}})),
                from("ABSENT", json!({"configMapKeyRef": {"name": "settings", "key": "b", "optional": true}})),
                {"name": "JOINED", "value": "$(APP) $(CPU) $(MEMORY) $(ABSENT)"},
            ],
        });
        let pod = json!({"metadata": {"namespace": "shop", "labels": {"example.com/app": "till"}}});
        let mut sources =
            Sources { allocatable: json!({"memory": "2Gi"}), ..Sources::of(&pod, &container) };
        assert_eq!(
            of(&pod, &container, &sources, BTreeMap::new()).unwrap_err(),
            r#"envFrom: configmap "settings" not found"#
        );
        sources
            .objects
            .insert(("configmaps", "settings".into()), Some([("a".into(), b"1".into())].into()));
        let variables = of(&pod, &container, &sources, BTreeMap::new()).unwrap();
        assert_eq!(
            arguments(&container, &variables),
            ["--home=shop", "$(CPU) $(NONE) 1$", "till 2 2048 $(ABSENT)"]
        );
    }
}
