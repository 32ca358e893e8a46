//! Builds the test-run form from a tool's schema, and parses the submitted arguments.

use serde_json::{Map, Value, json};

use super::request_context::FormFields;
use super::text::display_value;
use crate::admin::{AdminError, Result};
use crate::connector::{Tool, describe_type};
use crate::model::json::parse_strict;
use crate::model::text::quote;

pub(super) struct ArgumentInput {
    pub name: String,
    /// The argument's type, in a few words.
    pub expects: String,
    pub description: String,
    pub required: bool,
    pub value: String,
    pub example: String,
    /// For an enum or a boolean, each allowed value as JSON and as its label.
    pub choices: Vec<(String, String)>,
    pub is_json: bool,
}

/// Builds the inputs, filled with the `typed` values, or else with examples for the required arguments.
pub(super) fn inputs(tool: &Tool, typed: Option<&FormFields>) -> Vec<ArgumentInput> {
    let examples = tool.example_args();
    let input = |(name, schema): (&String, &Value)| {
        let choices = choices(schema);
        let written = |value: &Value| if choices.is_empty() { display_value(value) } else { value.to_string() };
        ArgumentInput {
            name: name.clone(),
            expects: describe_type(schema),
            description: display_value(&schema["description"]),
            required: tool.is_required(name),
            value: match typed {
                Some(fields) => fields.text(&format!("arg.{name}")).into(),
                None => examples.get(name).map(written).unwrap_or_default(),
            },
            example: display_value(schema.get("default").unwrap_or(&schema["examples"][0])),
            is_json: schema["type"] == "array" || schema["type"] == "object",
            choices: choices.iter().map(|choice| (choice.to_string(), display_value(choice))).collect(),
        }
    };
    tool.input.properties().map(input).collect()
}

/// Parses the form into the call's arguments. Empty fields are omitted.
pub(super) fn parse_arguments(tool: &Tool, fields: &FormFields) -> Result<Value> {
    let not_json = |name: &str, error| AdminError::invalid(format!("{name} is not JSON: {error}"));
    let mut args = match fields.non_empty("others").map(|text| parse_strict(text.as_bytes())) {
        None => Map::new(),
        Some(Ok(Value::Object(others))) => others,
        Some(Ok(_)) => return Err(AdminError::invalid("the other arguments must be a JSON object")),
        Some(Err(error)) => return Err(not_json("the text of the other arguments", error)),
    };
    for (name, schema) in tool.input.properties() {
        let text = fields.text(&format!("arg.{name}"));
        if text.is_empty() {
            continue;
        }
        let value = match parse_strict(text.as_bytes()) {
            _ if is_string_only(schema) && choices(schema).is_empty() => text.into(),
            Ok(value) => value,
            Err(error) if schema["type"] == "array" || schema["type"] == "object" => {
                return Err(not_json(&quote(name), error));
            }
            Err(_) => text.into(),
        };
        args.insert(name.clone(), value);
    }
    Ok(args.into())
}

fn is_string_only(schema: &Value) -> bool {
    schema["type"] == "string" || schema["type"] == json!(["string", "null"])
}

fn choices(schema: &Value) -> Vec<Value> {
    let booleans = || (schema["type"] == "boolean").then(|| vec![true.into(), false.into()]);
    schema["enum"].as_array().cloned().or_else(booleans).unwrap_or_default()
}
