//! Lints a hand-written schema. JSON Schema ignores unknown keywords, so a misspelt constraint would not be enforced.

use serde_json::{Map, Value};

use crate::model::problem::{KeyPath, Problems};
use crate::model::text::quote;

pub(super) const KEYWORDS: &[&str] = &[
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "const",
    "contains",
    "default",
    "dependentRequired",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "items",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "oneOf",
    "pattern",
    "patternProperties",
    "prefixItems",
    "properties",
    "propertyNames",
    "required",
    "type",
    "uniqueItems",
];

pub(super) fn lint(schema: &Map<String, Value>, at: &KeyPath, problems: &mut Problems) {
    for (keyword, value) in schema {
        let at = at.name(keyword);
        let mut inside =
            |value: &Value, at: KeyPath| value.as_object().into_iter().for_each(|schema| lint(schema, &at, problems));
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(schemas)) => {
                schemas.iter().for_each(|(name, schema)| inside(schema, at.name(name)));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter().enumerate().for_each(|(index, schema)| inside(schema, at.index(index)));
            }
            ("items" | "additionalProperties" | "not" | "if" | "then" | "else", _) => inside(value, at),
            ("default", _) if !value.is_null() && is_of_another_type(value, schema.get("type")) => {
                problems.add(at, "this default is not of its argument's `type`", "Correct one of the two.");
            }
            ("description" | "format" | "title", _) => {}
            _ => {
                if let Some(meant) = intended_keyword(keyword) {
                    let message = format!("{} is not a JSON Schema keyword, and would be ignored", quote(keyword));
                    problems.add(at, message, format!("Did you mean `{meant}`?"));
                }
            }
        }
    }
}

fn intended_keyword(typed: &str) -> Option<&'static str> {
    if KEYWORDS.contains(&typed) {
        return None;
    }
    let typed = typed.replace(['_', '-'], "").to_lowercase();
    let mut near_in_length =
        KEYWORDS.iter().copied().filter(|keyword| keyword.len().abs_diff(typed.chars().count()) <= 1);
    near_in_length.find(|keyword| strsim::osa_distance(&typed, &keyword.to_lowercase()) <= 1)
}

fn is_of_another_type(value: &Value, stated: Option<&Value>) -> bool {
    match stated.and_then(Value::as_str) {
        Some("string") => !value.is_string(),
        Some("boolean") => !value.is_boolean(),
        Some("number" | "integer") => !value.is_number(),
        Some("array") => !value.is_array(),
        Some("object") => !value.is_object(),
        _ => false,
    }
}
