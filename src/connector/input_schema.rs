//! A tool's `input`: the JSON Schema of its arguments, and a short description of a schema's type.

use serde_json::{Map, Value};

use super::validation::{CompiledSchema, LazyValidator};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{is_hidden, quote, shorten, suggest};

/// The arguments of a call, as a JSON object.
pub type ToolArgs = Value;

#[derive(Debug)]
pub struct InputSchema {
    pub schema: Value,
    /// For a discovered tool whose references `schema` inlines: the same with its `$defs`, to list and never to check.
    pub with_refs: Option<Value>,
    validator: LazyValidator,
}

impl InputSchema {
    pub(super) fn build(
        mut schema: Map<String, Value>,
        is_built_in: bool,
        at: &KeyPath,
        problems: &mut Problems,
    ) -> Option<Self> {
        if schema.entry("type").or_insert("object".into()) != "object" {
            problems.add(at.name("type"), "a tool's arguments must be an object", "Write `type: object`.");
            return None;
        }
        let schema = Value::Object(schema);
        let input = match LazyValidator::new(&schema, is_built_in) {
            Ok(validator) if is_built_in => return Some(Self { schema, with_refs: None, validator }),
            Ok(validator) => Self { schema, with_refs: None, validator },
            Err(error) => {
                let (problem, hint) = match error.instance_path().as_str().ends_with("/type") {
                    true => (
                        format!("{} is not a type", error.instance()),
                        "Write `string`, `integer`, `number`, `boolean`, `array` or `object`.",
                    ),
                    false => (
                        error.to_string(),
                        "Make it valid JSON Schema 2020-12. A `$ref` may point only inside `input`.",
                    ),
                };
                let message = format!("invalid JSON Schema: {}", shorten(&problem, 200));
                problems.add(pointer_to_key(&schema, error.instance_path().as_str(), at), message, hint);
                return None;
            }
        };
        for (index, name) in input.required().enumerate().filter(|(_, name)| input.property(name).is_none()) {
            if !input.allows_undeclared() {
                let hint = suggest(name, input.properties().map(|(name, _)| name.as_str()));
                problems.add(at.name("required").index(index), format!("{} is not in `properties`", quote(name)), hint);
            }
        }
        Some(input)
    }

    pub(super) fn validator(&self) -> Option<&CompiledSchema> {
        self.validator.get(&self.schema)
    }

    pub fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        self.schema["properties"].get(name)
    }

    pub fn allows_undeclared(&self) -> bool {
        self.schema.get("additionalProperties").is_some_and(|extras| extras != false)
    }

    pub(super) fn lists_as_required(&self, name: &str) -> bool {
        self.required().any(|required| required == name)
    }

    fn required(&self) -> impl Iterator<Item = &str> {
        self.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }
}

/// Arguments are shown in the order of `required`, since YAML's merge keys put the shared ones last.
pub(super) fn required_first(mut schema: Map<String, Value>) -> Map<String, Value> {
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        let mut ordered: Vec<_> = std::mem::take(properties).into_iter().collect();
        ordered.sort_by_cached_key(|(name, _)| required.iter().position(|listed| listed == name).unwrap_or(usize::MAX));
        properties.extend(ordered);
    }
    schema
}

/// A schema's type in a few words, such as `array of string` or `"open" | "closed"`.
pub fn describe_type(schema: &Value) -> String {
    // An imported or discovered schema is untrusted, so escape its invisible characters.
    let shown = |c: char| if is_hidden(c) { c.escape_unicode().to_string() } else { c.into() };
    type_text(schema).chars().map(shown).collect()
}

fn type_text(schema: &Value) -> String {
    let either = |parts: Vec<String>| parts.join(" | ");
    if let Some(options) = schema["enum"].as_array() {
        return either(options.iter().map(Value::to_string).collect());
    }
    if let Some(only) = schema.get("const") {
        return only.to_string();
    }
    if let Some(branches) =
        schema["oneOf"].as_array().or(schema["anyOf"].as_array()).filter(|_| schema.get("type").is_none())
    {
        return either(branches.iter().map(type_text).collect());
    }
    let named = |kind: &str| match (kind, schema.get("items"), schema["properties"].as_object()) {
        ("array", Some(items), _) => match type_text(items) {
            items if items.contains(" | ") && !items.starts_with('{') => format!("array of ({items})"),
            items => format!("array of {items}"),
        },
        ("object", _, Some(properties)) => {
            let required =
                |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name));
            let fields = properties
                .iter()
                .map(|(name, field)| format!("{name}{}: {}", if required(name) { "" } else { "?" }, type_text(field)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        _ => kind.to_string(),
    };
    match &schema["type"] {
        Value::String(kind) => named(kind),
        Value::Array(kinds) => either(kinds.iter().filter_map(Value::as_str).map(named).collect()),
        _ => "any JSON".into(),
    }
}

fn pointer_to_key(mut value: &Value, pointer: &str, root: &KeyPath) -> KeyPath {
    let mut key = root.clone();
    for step in pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")) {
        (key, value) = match step.parse::<usize>() {
            Ok(index) if value.is_array() => (key.index(index), &value[index]),
            _ => (key.name(&step), &value[&step]),
        };
    }
    key
}
