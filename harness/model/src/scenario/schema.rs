//! The JSON Schema of the file format.

use serde_json::{Value, json};

use super::Scenario;

impl Scenario {
    /// The JSON Schema of the file format.
    #[doc(hidden)]
    pub fn schema() -> Value {
        let settings = schemars::generate::SchemaSettings::draft07();
        let mut schema: Value = settings.into_generator().into_root_schema_for::<Self>().into();
        accept_expressions(&mut schema);
        schema["definitions"]["Expression"] = json!({
            "description": "A text with `${{ … }}` in it.",
            "type": "string",
            "pattern": r"\$\{\{",
        });
        schema
    }
}

/// Lets an expression stand for each value that `schema` describes below itself.
fn accept_expressions(schema: &mut Value) {
    for (keyword, below) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), below) {
            ("definitions", Value::Object(all)) => all.values_mut().for_each(accept_expressions),
            ("oneOf" | "anyOf" | "allOf", Value::Array(all)) => {
                all.iter_mut().for_each(accept_expressions)
            }
            ("properties", Value::Object(all)) => all.values_mut().for_each(or_expression),
            ("items" | "additionalProperties", one) => or_expression(one),
            _ => {}
        }
    }
}

fn or_expression(schema: &mut Value) {
    accept_expressions(schema);
    let takes_any_text = schema["type"] == "string" || schema["type"][0] == "string";
    let Some(keywords) = schema.as_object_mut().filter(|_| !takes_any_text) else { return };
    // Editors show these only if they stand outside the alternatives.
    let notes = ["description", "default"].map(|key| keywords.remove_entry(key));
    *schema = json!({"anyOf": [schema.take(), {"$ref": "#/definitions/Expression"}]});
    notes.into_iter().flatten().for_each(|(key, note)| schema[key] = note);
}
