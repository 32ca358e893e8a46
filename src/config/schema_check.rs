//! Checks a document tree against the JSON Schema of its Rust type.
//!
//! serde stops at the first error. This reports every error and removes the bad value, so that the rest still
//! deserializes and the semantic checks run in the same pass. A value may be a pasted secret, so messages quote one
//! only where the schema shows that it is not.

use indexmap::IndexMap;
use serde_json::Value;

use super::tree::{DocumentNode, NodeData};
use crate::model::host::HostPattern;
use crate::model::host_list::HostOrList;
use crate::model::host_template::HostTemplate;
use crate::model::notation::{Address, Method, Moment, Notation, Rate, Size, Span};
use crate::model::problem::KeyPath;
use crate::model::published_port::PublishedPort;
use crate::model::route::Route;
use crate::model::text::{nearest, quote, suggest};

/// A key whose value did not match the schema and was removed.
pub(super) struct SchemaError {
    pub key: KeyPath,
    /// The line, message and hint, or `None` if another error already explains this one.
    pub report: Option<(u64, String, String)>,
}

impl SchemaError {
    pub fn unreported(key: KeyPath) -> Self {
        Self { key, report: None }
    }
}

pub(super) struct SchemaChecker<'a> {
    pub root: &'a Value,
    pub errors: Vec<SchemaError>,
}

impl<'a> SchemaChecker<'a> {
    /// Coerces `node` and removes its invalid parts, then returns whether it matches `schema`.
    pub fn conform(&mut self, node: &mut DocumentNode, schema: &'a Value, at: &KeyPath) -> bool {
        let choices = self.choices(schema);
        let fitting = || choices.iter().copied().filter(|choice| type_matches(&node.data, choice));
        let Some(schema) = fitting().find(|choice| declares_first_key(choice, &node.data)).or_else(|| fitting().next())
        else {
            let mut wanted: Vec<String> = choices.iter().filter_map(|choice| describe_expected(choice)).collect();
            wanted.dedup();
            let hint = choices.iter().chain([&schema]).find_map(|choice| choice["description"].as_str());
            let message = format!("expected {}, found {}", wanted.join(" or "), describe_found(&node.data));
            return self.report(node.line, at, message, hint.unwrap_or("Change the value."));
        };
        if types(schema).any(|kind| kind == "string") {
            match &node.data {
                NodeData::Number(text) => node.data = NodeData::Text(text.clone()),
                NodeData::Bool(flag) => node.data = NodeData::Text(flag.to_string()),
                _ => {}
            }
        }
        let line = node.line;
        match &mut node.data {
            NodeData::Text(text) => self.conform_text(text, schema, &choices, line, at),
            NodeData::Number(text) if types(schema).any(|kind| kind == "integer") => {
                let max = schema["maximum"].as_u64().unwrap_or(u32::MAX.into());
                let min = schema["minimum"].as_u64().unwrap_or(0);
                text.parse::<Value>()
                    .ok()
                    .and_then(|number| number.as_u64())
                    .is_some_and(|number| (min..=max).contains(&number))
                    || self.report(
                        line,
                        at,
                        format!("expected a whole number from {min} to {max}"),
                        "Change the value.",
                    )
            }
            NodeData::Number(text) if schema["type"] == "number" => {
                text.parse::<serde_json::Number>().is_ok()
                    || self.report(line, at, "expected a number in decimal digits", "Change the value.")
            }
            NodeData::List(items) => {
                items.retain_mut(|item| self.conform(item, &schema["items"], &at.index(item.position)));
                true
            }
            NodeData::Map(fields) if schema.get("type").is_some() => {
                self.conform_map(fields, schema, &choices, line, at)
            }
            _ => true,
        }
    }

    fn conform_text(&mut self, text: &mut String, schema: &Value, choices: &[&Value], line: u64, at: &KeyPath) -> bool {
        if let Some((message, hint)) = schema["format"].as_str().and_then(|format| check_notation(format, text)) {
            return self.report(line, at, message, hint);
        }
        let options: Vec<&str> = choices.iter().flat_map(|choice| options(choice)).collect();
        match options.iter().find(|option| option.eq_ignore_ascii_case(text)) {
            Some(option) => *text = option.to_string(),
            None if options.is_empty() => {}
            None if choices.iter().any(|choice| choice["type"] == "array") => {
                return self.report(
                    line,
                    at,
                    format!("expected a list or \"{}\"", options[0]),
                    "Write a list as `[a, b]`.",
                );
            }
            None => {
                let takes_switch = choices.iter().any(|choice| choice["type"] == "boolean");
                let switches = ["true", "false"].into_iter().filter(|_| takes_switch);
                let hint = suggest(text, switches.chain(options));
                return self.report(line, at, format!("{} is not a value of this key", quote(text)), hint);
            }
        }
        true
    }

    fn conform_map(
        &mut self,
        fields: &mut IndexMap<String, DocumentNode>,
        schema: &'a Value,
        choices: &[&Value],
        line: u64,
        at: &KeyPath,
    ) -> bool {
        let properties = &schema["properties"];
        let mut invalid = Vec::new();
        for (name, mut field) in std::mem::take(fields) {
            let key = at.name(&name);
            let Some(inner) =
                properties.get(&name).or(schema.get("additionalProperties").filter(|others| **others != false))
            else {
                let known = || {
                    choices
                        .iter()
                        .filter_map(|choice| choice["properties"].as_object())
                        .flatten()
                        .map(|(name, _)| name.as_str())
                };
                if known().any(|other| other == name) {
                    self.report(
                        field.line,
                        &key,
                        "this key cannot be combined with the one before it",
                        "Keep one of them.",
                    );
                } else if name.len() == 3 && name.bytes().all(|byte| byte.is_ascii_digit()) {
                    self.report(field.line, &key, "a comma splits a number in two", "Write it as in 5000.");
                } else {
                    self.report(field.line, &key, format!("unknown key {}", quote(&name)), suggest(&name, known()));
                    invalid.extend(nearest(&name, known()).map(String::from));
                }
                continue;
            };
            // A key with no value usually had all its entries commented out, so treat it as absent.
            let is_blank = matches!(field.data, NodeData::Null)
                && !self.choices(inner).iter().any(|choice| type_matches(&NodeData::Null, choice));
            // A limit that vanished in this way would allow more.
            let is_limit = name == "where" || properties.get("not").is_some();
            if is_blank && properties.get(&name).is_some() && !is_limit {
                continue;
            }
            if self.conform(&mut field, inner, &key) {
                fields.insert(name, field);
            } else {
                invalid.push(name);
            }
        }
        for name in invalid.iter().filter(|name| !fields.contains_key(*name)) {
            self.errors.push(SchemaError::unreported(at.name(name)));
        }

        let mut whole = true;
        for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if fields.contains_key(name) {
                continue;
            }
            if invalid.is_empty() || choices.len() == 1 && !invalid.iter().any(|other| other == name) {
                let about = properties[name]["description"].as_str().unwrap_or_default();
                self.report(
                    line,
                    &at.name(name),
                    format!("`{name}` is missing"),
                    format!("Add it. {about}").trim_end(),
                );
            }
            match self.choices(&properties[name]).first().and_then(|choice| placeholder(choice)) {
                Some(data) => drop(fields.insert(name.into(), DocumentNode { line, position: 0, data })),
                None => whole = false,
            }
        }
        whole
    }

    /// Flattens `$ref`, `anyOf` and `oneOf` into a list of alternatives.
    fn choices(&self, schema: &'a Value) -> Vec<&'a Value> {
        if let Some(target) =
            schema["$ref"].as_str().and_then(|reference| self.root.pointer(reference.trim_start_matches('#')))
        {
            return self.choices(target);
        }
        match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            Some(branches) => branches.iter().flat_map(|branch| self.choices(branch)).collect(),
            None => vec![schema],
        }
    }

    fn report(&mut self, line: u64, key: &KeyPath, message: impl Into<String>, hint: impl Into<String>) -> bool {
        self.errors.push(SchemaError { key: key.clone(), report: Some((line, message.into(), hint.into())) });
        false
    }
}

/// Checks `text` against the notation that `format` names. Returns the error message and a hint.
fn check_notation(format: &str, text: &str) -> Option<(String, &'static str)> {
    fn check<N: Notation>(text: &str) -> Option<(String, &'static str)> {
        N::parse(text).err().map(|message| (message, N::HINT))
    }
    match format {
        Span::FORMAT => check::<Span>(text),
        Moment::FORMAT => check::<Moment>(text),
        Size::FORMAT => check::<Size>(text),
        Rate::FORMAT => check::<Rate>(text),
        Address::FORMAT => check::<Address>(text),
        Method::FORMAT => check::<Method>(text),
        HostPattern::FORMAT => check::<HostPattern>(text),
        HostTemplate::FORMAT => check::<HostTemplate>(text),
        HostOrList::FORMAT => check::<HostOrList>(text),
        Route::FORMAT => check::<Route>(text),
        PublishedPort::FORMAT => check::<PublishedPort>(text),
        _ => None,
    }
}

fn types(schema: &Value) -> impl Iterator<Item = &str> {
    schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
}

fn options(schema: &Value) -> impl Iterator<Item = &str> {
    schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")).filter_map(Value::as_str)
}

fn type_matches(data: &NodeData, schema: &Value) -> bool {
    schema.get("type").is_none()
        || types(schema).any(|kind| match data {
            NodeData::Null => kind == "null",
            NodeData::Bool(_) => matches!(kind, "boolean" | "string"),
            NodeData::Number(_) => matches!(kind, "integer" | "number" | "string"),
            NodeData::Text(_) => kind == "string",
            NodeData::List(_) => kind == "array",
            NodeData::Map(_) => kind == "object",
        })
}

fn declares_first_key(schema: &Value, data: &NodeData) -> bool {
    matches!(data, NodeData::Map(fields) if fields.keys().next().is_some_and(|key| schema["properties"].get(key).is_some()))
}

/// Returns a harmless substitute for a required value that is missing or invalid.
fn placeholder(schema: &Value) -> Option<NodeData> {
    match (types(schema).next()?, schema["format"].as_str()) {
        ("string", Some("http-method")) => Some(NodeData::Text("POST".into())),
        ("string", None) if options(schema).next().is_none() => Some(NodeData::Text(String::new())),
        ("integer", _) => Some(NodeData::Number("1".into())),
        ("array", _) => Some(NodeData::List(vec![])),
        _ => None,
    }
}

fn describe_expected(schema: &Value) -> Option<String> {
    let keys = || schema["required"].as_array().filter(|keys| keys.len() == 1).and_then(|keys| keys[0].as_str());
    Some(match types(schema).next()? {
        "string" => "text".into(),
        "integer" | "number" => "a number".into(),
        "boolean" => "`true` or `false`".into(),
        "array" => "a list".into(),
        "object" => keys().map_or("keys and values".into(), |key| format!("`{{{key}: …}}`")),
        _ => return None,
    })
}

fn describe_found(data: &NodeData) -> &'static str {
    match data {
        NodeData::Null => "nothing",
        NodeData::Bool(_) => "`true` or `false`",
        NodeData::Number(_) => "a number",
        NodeData::Text(_) => "text",
        NodeData::List(_) => "a list",
        NodeData::Map(_) => "keys and values (quote text that starts with `{`)",
    }
}
