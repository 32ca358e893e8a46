//! Checking a guest's arguments against a tool's schema.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::{Map, Value};

use super::Tool;
use super::validation::{Schema, TooCostly, apply_defaults};
use crate::model::problem::{Key, Problems};
use crate::model::text::{is_hidden, quote, shorten, suggest};

/// A JSON object.
pub type Args = Value;

const MOST_FAULTS: usize = 20;

#[derive(Debug)]
pub struct Input {
    pub schema: Value,
    validator: Schema,
}

impl Input {
    pub(super) fn build(mut schema: Map<String, Value>, at: &Key, problems: &mut Problems) -> Option<Self> {
        if schema.entry("type").or_insert("object".into()) != "object" {
            problems.add(at.name("type"), "a tool's arguments are an object", "Write `type: object`.");
            return None;
        }
        let schema = Value::Object(schema);
        let input = match Schema::build(&schema) {
            Ok(validator) => Self { schema, validator },
            Err(error) => {
                let (fault, hint) = match error.instance_path().as_str().ends_with("/type") {
                    true => (
                        format!("{} is not a type", error.instance()),
                        "Write `string`, `integer`, `number`, `boolean`, `array` or `object`.",
                    ),
                    false => (
                        error.to_string(),
                        "Correct it by JSON Schema 2020-12. A `$ref` may point only inside `input`.",
                    ),
                };
                let message = format!("invalid JSON Schema: {}", shorten(&fault, 200));
                problems.add(key_in(&schema, error.instance_path().as_str(), at), message, hint);
                return None;
            }
        };
        for (index, name) in input.required().enumerate().filter(|(_, name)| input.property(name).is_none()) {
            if !input.takes_extras() {
                let hint = suggest(name, input.properties().map(|(name, _)| name.as_str()));
                problems.add(at.name("required").index(index), format!("{} is not in `properties`", quote(name)), hint);
            }
        }
        Some(input)
    }

    pub fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        self.schema["properties"].get(name)
    }

    pub(super) fn takes_extras(&self) -> bool {
        self.schema.get("additionalProperties").is_some_and(|extras| extras != false)
    }

    pub(super) fn lists_as_required(&self, name: &str) -> bool {
        self.required().any(|required| required == name)
    }

    fn required(&self) -> impl Iterator<Item = &str> {
        self.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    fn explain(&self, error: &ValidationError<'_>) -> Option<String> {
        let path = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
        let expected = |name: &str| self.property(name).map(|schema| format!("expected {}", describe(schema)));
        let fault = match error.kind() {
            ValidationErrorKind::Required { property } if path.is_empty() => {
                let name = property.as_str().unwrap_or_default();
                return Some(format!(
                    "{}: missing; {}",
                    quote(name),
                    expected(name).unwrap_or("it is required".into())
                ));
            }
            // Reported already, with a near match.
            ValidationErrorKind::AdditionalProperties { .. } if path.is_empty() => return None,
            ValidationErrorKind::Enum { options } => format!("expected one of {options}"),
            ValidationErrorKind::Type { .. } => expected(&path).unwrap_or_else(|| error.masked_with("it").to_string()),
            ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
                let is_other_type = |fault: &ValidationError<'_>| {
                    matches!(fault.kind(), ValidationErrorKind::Type { .. })
                        && fault.instance_path() == error.instance_path()
                };
                let mut near = context.iter().filter(|faults| !faults.iter().any(is_other_type));
                match (near.next().and_then(|faults| faults.first()), near.next()) {
                    (Some(fault), None) if !path.is_empty() => return self.explain(fault),
                    _ => expected(&path).unwrap_or_else(|| error.masked_with("it").to_string()),
                }
            }
            _ => error.masked_with("it").to_string(),
        };
        Some(format!("{}: {}", if path.is_empty() { "arguments".into() } else { quote(&path) }, shorten(&fault, 400)))
    }
}

impl Tool {
    /// Fills in defaults, then names each wrong argument and what was expected of it.
    pub fn check(&self, args: &mut Args) -> Result<(), Vec<String>> {
        let input = &self.input;
        let too_costly =
            |TooCostly| vec!["arguments: too much to check against this tool's schema; send less in one call".into()];
        apply_defaults(&input.schema, args).map_err(too_costly)?;
        let Some(given) = args.as_object() else { return Err(vec!["arguments: expected a JSON object".into()]) };
        let unknown = given.keys().filter(|name| !input.takes_extras() && !self.params.contains_key(*name));
        let mut faults: Vec<String> = unknown
            .take(MOST_FAULTS)
            .map(|name| {
                let hint = suggest(name, self.params.keys().map(String::as_str));
                format!("{}: unknown argument ({})", quote(name), hint.trim_end_matches('.'))
            })
            .collect();
        if !input.validator.is_valid(args).map_err(too_costly)? {
            let found = input.validator.faults(args);
            faults.extend(found.iter().filter_map(|error| input.explain(error)).take(MOST_FAULTS));
            if faults.is_empty() {
                faults.push("arguments: they do not fit the schema; send less in one call to learn where".into());
            }
        }
        if faults.is_empty() {
            faults.extend(self.dialect.check(args).err().map(|fault| format!("`query`: {fault}")));
        }
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}

/// A schema's type in a few words, such as `array of string` or `"open" | "closed"`.
pub fn describe(schema: &Value) -> String {
    // An imported or discovered schema is a stranger's text.
    let shown = |c: char| if is_hidden(c) { c.escape_unicode().to_string() } else { c.into() };
    in_words(schema).chars().map(shown).collect()
}

fn in_words(schema: &Value) -> String {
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
        return either(branches.iter().map(in_words).collect());
    }
    let named = |kind: &str| match (kind, schema.get("items"), schema["properties"].as_object()) {
        ("array", Some(items), _) => match in_words(items) {
            items if items.contains(" | ") && !items.starts_with('{') => format!("array of ({items})"),
            items => format!("array of {items}"),
        },
        ("object", _, Some(properties)) => {
            let required =
                |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name));
            let fields = properties
                .iter()
                .map(|(name, field)| format!("{name}{}: {}", if required(name) { "" } else { "?" }, in_words(field)));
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

fn key_in(mut value: &Value, pointer: &str, root: &Key) -> Key {
    let mut key = root.clone();
    for step in pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")) {
        (key, value) = match step.parse::<usize>() {
            Ok(index) if value.is_array() => (key.index(index), &value[index]),
            _ => (key.name(&step), &value[&step]),
        };
    }
    key
}
