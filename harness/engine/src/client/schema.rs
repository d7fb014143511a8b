//! Tells a misspelt field from one that no object has had yet.

use kubegale_model::base::nearest_names;
use serde_json::Value;

use super::{Api, Call, Kind, discovery::root};

/// The error says what the schema of `kind` has in place of the JSONPath `field`.
pub(crate) async fn check_field(api: &Api, kind: &Kind, field: &str) -> Result<(), String> {
    let call = Call::get(format!("/openapi/v3{}", root(kind.api_version())));
    let document: Value =
        api.fetch(&call).await.map_err(|it| format!("its schema could not be read: {it}"))?;
    walk(&document, &kind.kind, field)
}

fn walk(document: &Value, kind: &str, field: &str) -> Result<(), String> {
    let mut schemas =
        document["components"]["schemas"].as_object().into_iter().flatten().map(|it| it.1);
    let is_ours = |it: &&Value| it["x-kubernetes-group-version-kind"][0]["kind"] == kind;
    let mut schema = schemas.find(is_ours).unwrap_or_default();
    for key in keys(field) {
        let reference = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str());
        schema = reference.and_then(|it| document.pointer(it.strip_prefix('#')?)).unwrap_or(schema);
        let known =
            || schema["properties"].as_object().into_iter().flatten().map(|it| it.0.clone());
        let below = schema["properties"].get(key).or(schema.get("additionalProperties"));
        schema = below.or(schema.get("items").filter(|_| key.is_empty())).ok_or_else(|| {
            match nearest_names(key, known()) {
                nearest if nearest.is_empty() => format!("its schema does not have `{key}`"),
                nearest => format!("its schema has no `{key}`, but {nearest}"),
            }
        })?;
    }
    Ok(())
}

/// An index or a filter gives an empty key.
fn keys(mut path: &str) -> Vec<&str> {
    let mut keys = Vec::new();
    while !path.is_empty() {
        let (key, rest) = match path.strip_prefix('[').and_then(|it| it.split_once(']')) {
            Some((quoted, rest)) if quoted.starts_with(['\'', '"']) => {
                (quoted.trim_matches(['\'', '"']), rest)
            }
            Some((_, rest)) => ("", rest),
            None => {
                let rest = path.get(1..).unwrap_or_default();
                rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()))
            }
        };
        keys.push(key);
        path = rest;
    }
    keys
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_is_followed_through_references_lists_and_maps() {
        let document = json!({"components": {"schemas": {
            "Pod": {"x-kubernetes-group-version-kind": [{"kind": "Pod"}], "properties": {"status": {"allOf": [{"$ref": "#/components/schemas/Status"}]}}},
            "Status": {"properties": {"phase": {}, "parts": {"items": {"properties": {"sizes": {"additionalProperties": {}}}}}}},
        }}});
        for field in [
            ".status.phase",
            ".status.parts[?(@.a=='b')].sizes['a.b/c']",
            ".status.parts[0].sizes.cpu",
        ] {
            assert_eq!(walk(&document, "Pod", field), Ok(()), "{field}");
        }
        assert!(walk(&document, "Pod", ".status.phse").unwrap_err().contains("but `phase`"));
        assert!(walk(&document, "Pod", ".status.parts.sizes").is_err());
    }
}
