//! Converts the schema keywords that hold no subschema to JSON Schema 2020-12.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::description::ApiDescription;
use super::merged_schema::MergedSchema;
use super::sanitize;
use crate::model::text::{is_hidden, quote, shorten};

const COUNT_KEYWORDS: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
const UNSUPPORTED_KEYWORDS: [&str; 12] = [
    "not",
    "if",
    "contains",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "patternProperties",
    "prefixItems",
    "propertyNames",
    "unevaluatedItems",
    "unevaluatedProperties",
    "$dynamicRef",
];
const MAX_PATTERN_BYTES: usize = 2000;

/// The checks that were left out of the input schema, each with the reason.
pub(super) type SkippedChecks = IndexSet<(String, String)>;

pub(super) fn type_of(merged: &MergedSchema<'_>) -> Map<String, Value> {
    let mut types = merged.types();
    if types.is_empty() && merged.is_object() {
        types.push("object");
    }
    if merged.is_nullable() && !types.is_empty() && !types.contains(&"null") {
        types.push("null");
    }
    let stated = match types[..] {
        [] => None,
        [only] => Some(only.into()),
        _ => Some(types.into()),
    };
    stated.map(|stated| ("type".into(), stated)).into_iter().collect()
}

pub(super) fn constraints<'a>(
    description: &ApiDescription<'a>,
    merged: &MergedSchema<'a>,
    unchecked: &mut SkippedChecks,
) -> Map<String, Value> {
    let mut schema = type_of(merged);
    if let Some(format) = merged.first("format").as_str().filter(|format| format.len() <= 32) {
        schema.insert("format".into(), sanitize::line(format).into());
    }
    for part in merged.parts() {
        for (keyword, value) in part.as_object().into_iter().flatten() {
            match convert_keyword(description, merged, part, keyword, value) {
                Ok(kept) => kept.into_iter().for_each(|(keyword, value)| add(&mut schema, keyword, value)),
                Err(why) => drop(unchecked.insert((format!("the check of {}", quote(keyword)), why.into()))),
            }
        }
    }
    schema
}

/// If `schema` already has the keyword, the new value goes under `allOf`, so that both apply.
pub(super) fn add(schema: &mut Map<String, Value>, keyword: &str, value: Value) {
    match schema.get(keyword) {
        None => drop(schema.insert(keyword.into(), value)),
        Some(present) if *present == value => {}
        Some(_) => {
            if let Value::Array(others) = schema.entry("allOf").or_insert(json!([])) {
                others.push(json!({keyword: value}));
            }
        }
    }
}

fn convert_keyword<'a>(
    description: &ApiDescription<'a>,
    merged: &MergedSchema<'a>,
    part: &Value,
    keyword: &'a str,
    value: &'a Value,
) -> Result<Option<(&'a str, Value)>, &'static str> {
    const INVALID: &str = "its value is not valid";
    let is_plain = |value: &Value| match value {
        Value::Array(_) | Value::Object(_) => false,
        Value::String(text) => description.spend_on_text(text),
        Value::Number(number) => number.as_str().len() <= 40 && number.as_f64().is_some(),
        _ => true,
    };
    let kept = match (keyword, value) {
        ("minimum", Value::Number(_)) if part["exclusiveMinimum"] == true && is_plain(value) => "exclusiveMinimum",
        ("maximum", Value::Number(_)) if part["exclusiveMaximum"] == true && is_plain(value) => "exclusiveMaximum",
        ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_)) | ("uniqueItems", Value::Bool(false)) => {
            return Ok(None);
        }
        ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", _) => {
            (value.is_number() && is_plain(value)).then_some(keyword).ok_or(INVALID)?
        }
        ("multipleOf", _) => (value.as_f64() > Some(0.0) && is_plain(value)).then_some(keyword).ok_or(INVALID)?,
        ("uniqueItems", Value::Bool(true)) => keyword,
        ("pattern", Value::String(pattern)) => {
            // Compiling a pattern costs far more than copying it, so it counts as more work.
            let compiles = pattern.len() <= MAX_PATTERN_BYTES
                && !pattern.contains(|c| c >= ' ' && is_hidden(c))
                && description.spend(100 + pattern.len())
                && jsonschema::validator_for(&json!({"pattern": pattern})).is_ok();
            compiles.then_some(keyword).ok_or("it is not a regular expression that the gateway can run")?
        }
        ("enum" | "const", _) => {
            let options = if keyword == "enum" { description.items(value) } else { std::slice::from_ref(value) };
            if options.is_empty() || !options.iter().all(is_plain) {
                return Err("only a list of strings, numbers and booleans is imported");
            }
            return Ok(Some(("enum", enum_values(merged, options))));
        }
        _ if COUNT_KEYWORDS.contains(&keyword) => value.is_u64().then_some(keyword).ok_or(INVALID)?,
        _ if UNSUPPORTED_KEYWORDS.contains(&keyword) => return Err("this keyword is not imported"),
        _ => return Ok(None),
    };
    Ok(Some((kept, value.clone())))
}

fn enum_values(merged: &MergedSchema<'_>, options: &[Value]) -> Value {
    // In YAML, authors often write `enum: [1, true]` when they mean strings.
    let is_text = merged.types() == ["string"];
    let spelled = |option: &Value| match option {
        Value::Number(_) | Value::Bool(_) if is_text => option.to_string().into(),
        _ => option.clone(),
    };
    let null = (merged.is_nullable() && !options.contains(&Value::Null)).then_some(Value::Null);
    options.iter().map(spelled).chain(null).collect()
}

/// Builds the description of a value that is shown to a model.
///
/// A default is only mentioned. The gateway would send a declared one, and so reset every field that an update
/// leaves out.
pub(super) fn describe_value(description: &ApiDescription<'_>, text: &Value, default: &Value) -> Option<String> {
    let default = match default {
        Value::String(text) if !text.is_empty() => Some(sanitize::line(&shorten(text, 100))),
        Value::Number(_) | Value::Bool(_) => Some(shorten(&default.to_string(), 100).into()),
        _ => None,
    };
    let sentences = sanitize::text(text).into_iter().chain(default.map(|default| format!("(Default: {default})")));
    Some(sentences.collect::<Vec<_>>().join(" ")).filter(|about| !about.is_empty() && description.spend_on_text(about))
}
