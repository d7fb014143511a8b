//! Finds the fields of an object that the API server does not take.

use serde_json::Value;

use crate::{
    client::{Api, Call, Kind},
    error::Result,
};

pub(crate) const NO_TOLERANCE: &str = "the API server dropped `tolerance`: it needs Kubernetes 1.33 or later, \
    and before 1.35 the feature gate HPAConfigurableTolerance on kube-apiserver and kube-controller-manager";
/// How a server-side apply refuses an unknown field.
pub(super) const UNDECLARED: &str = ": field not declared in schema";

/// The keys and indices that lead to the first field of `object` that a refusal calls unknown.
pub(super) fn unknown_in(refusal: &str, mut object: &Value) -> Vec<String> {
    let strict = || refusal.split_once("unknown field \"")?.1.split('"').next();
    let applied = || refusal.split_once(UNDECLARED)?.0.rsplit(' ').next();
    let path = strict().or_else(applied).unwrap_or_default();
    let follow = |key: &str| {
        // A server-side apply names an item of a list by its fields, as in `[name="main"]`.
        let is_named = |item: &Value| {
            let mut fields = key.split(',').map(|it| it.split_once('='));
            fields.any(|it| {
                it.is_some_and(|(field, value)| {
                    value.parse::<Value>().is_ok_and(|it| item[field] == it)
                })
            })
        };
        let index = object.as_array().and_then(|items| items.iter().position(is_named));
        let key = index.map_or(key.to_owned(), |it| it.to_string());
        object = object.pointer(&format!("/{key}")).unwrap_or(&Value::Null);
        key
    };
    path.split(['.', '[', ']']).filter(|key| !key.is_empty()).map(follow).collect()
}

/// Whether `sent` gave the HPA at `path` a tolerance that it does not have. A field behind a
/// feature gate is known, and so is dropped without a word.
pub(crate) async fn lost_tolerance(
    api: &Api,
    kind: &Kind,
    path: &str,
    sent: &Value,
) -> Result<bool> {
    let has_one = |hpa: &Value| {
        ["scaleUp", "scaleDown"]
            .iter()
            .any(|way| !hpa["spec"]["behavior"][way]["tolerance"].is_null())
    };
    Ok(kind.kind == "HorizontalPodAutoscaler"
        && has_one(sent)
        && !has_one(&api.must(Call::get(path)).await?))
}
