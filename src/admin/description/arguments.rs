//! Lays out a held call's arguments and headers as fields, with base64 decoded and node ids named.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD as BASE64, URL_SAFE_NO_PAD_INDIFFERENT as BASE64URL};
use serde_json::Value;

use super::{Description, Field, FieldKind};
use crate::model::approval::HeldRequest;
use crate::model::json::pointer_below;
use crate::model::phrase::Phrase;
use crate::model::text::pluralize;

/// Past these, a value stays one field of JSON. Each field repeats its path, which could multiply the size.
const MAX_FIELDS: usize = 500;
const MAX_PATH_BYTES: usize = 200;

struct Layout<'a> {
    held: &'a HeldRequest,
    description: &'a mut Description,
}

impl Description {
    /// `shown` names the arguments that have been laid out already.
    pub(super) fn add_request(&mut self, held: &HeldRequest, args: &Value, shown: &[&str]) {
        let mut layout = Layout { held, description: self };
        let input: Option<Value> = held.details.input.as_ref().and_then(|input| serde_json::from_str(input.get()).ok());
        for (name, value) in input.iter().flat_map(members) {
            layout.add(step(name), None, value);
        }
        let in_input: HashSet<&Value> =
            input.iter().flat_map(members).flat_map(|(_, value)| with_members(value)).collect();
        // A raw request's headers are listed below.
        let is_header = |name: &String| held.own.is_some() && held.details.header_arguments.contains(name);
        for (name, value) in members(args).filter(|(name, _)| !shown.contains(&name.as_str()) && !is_header(name)) {
            if name == "variables" && input.is_some() {
                for (name, value) in members(value).filter(|(_, value)| !in_input.contains(value)) {
                    layout.add(format!("variables.{}", step(name)), None, value);
                }
            } else {
                layout.add(step(name), Some(pointer_below("", name)), value);
            }
        }

        let Some(own) = &held.own else { return };
        if held.push.is_none() {
            let body = own.body.as_ref().and_then(|body| BASE64.decode(body).ok()).unwrap_or_default();
            let is_encoded = own.headers.iter().any(|(name, _)| name == "content-encoding");
            // Bytes that are not text are lost from an argument, unless it is in base64.
            if is_encoded || held.details.base64.is_empty() && str::from_utf8(&body).is_err() {
                let form = if is_encoded { "compressed or encoded" } else { "not all text" };
                self.left_out.push(format!("the body, {}, which is {form}", pluralize(body.len() as u64, "byte")));
            }
        }
        self.content.extend(own.headers.iter().map(|(name, value)| Field::new(name, FieldKind::Header, value)));
    }
}

impl Layout<'_> {
    /// `pointer` leads to `value` in the arguments, if it is there.
    fn add(&mut self, path: String, pointer: Option<String>, value: &Value) {
        let has_room =
            |count: usize| path.len() <= MAX_PATH_BYTES && self.description.content.len() + count <= MAX_FIELDS;
        let field = match value {
            Value::Object(fields) if !fields.is_empty() && has_room(fields.len()) => {
                for (name, field) in fields {
                    let below = pointer.as_ref().map(|pointer| pointer_below(pointer, name));
                    self.add(format!("{path}.{}", step(name)), below, field);
                }
                return;
            }
            Value::Array(items) if has_room(items.len()) && self.needs_fields(pointer.as_deref(), items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add(
                        format!("{path}[{index}]"),
                        pointer.as_ref().map(|pointer| format!("{pointer}/{index}")),
                        item,
                    );
                }
                return;
            }
            Value::String(text) if pointer.as_ref().is_some_and(|at| self.held.details.base64url.contains(at)) => {
                self.decoded(path, text, &BASE64URL)
            }
            Value::String(text) if pointer.is_some_and(|pointer| self.held.details.base64.contains(&pointer)) => {
                self.decoded(path, text, &BASE64)
            }
            Value::String(text) => Field { note: self.node_name(text), ..Field::new(path, FieldKind::Text, text) },
            Value::Number(number) => Field::new(path, FieldKind::Number, number.as_str()),
            other => Field::new(path, FieldKind::Json, other.to_string()),
        };
        self.description.content.push(field);
    }

    /// A list of plain values reads best on one line.
    fn needs_fields(&self, pointer: Option<&str>, items: &[Value]) -> bool {
        pointer.is_some_and(|pointer| self.held.details.base64.contains(&format!("{pointer}/0")))
            || items.iter().any(|item| match item {
                Value::String(text) => text.contains('\n') || self.held.scope.nodes.contains_key(text),
                other => other.is_object() || other.is_array(),
            })
    }

    fn decoded(&mut self, path: String, text: &str, alphabet: &impl Engine) -> Field {
        // Many encoders wrap their lines.
        let Ok(bytes) = alphabet.decode(text.replace(['\r', '\n'], "")) else {
            return Field::new(path, FieldKind::Text, text).with_note("not valid base64");
        };
        let size = pluralize(bytes.len() as u64, "byte");
        match String::from_utf8(bytes) {
            Ok(text) => Field::new(path, FieldKind::Text, text).with_note("decoded from base64"),
            Err(_) => {
                self.description.left_out.push(format!("{path}, which is not text"));
                Field::new(path, FieldKind::Text, "").with_note(format!("{size} of binary data"))
            }
        }
    }

    fn node_name(&self, id: &str) -> Option<String> {
        let node = self.held.scope.nodes.get(id)?;
        let name = Phrase::default().value(&node.name);
        Some(
            node.facts
                .iter()
                .fold(name, |line, (fact, value)| line.words(", ").value(fact).words(" ").value(value))
                .to_string(),
        )
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn with_members(value: &Value) -> impl Iterator<Item = &Value> {
    members(value).map(|(_, member)| member).chain([value])
}

/// A key that could pass for a path, a note or a value is written as a JSON string.
fn step(key: &str) -> String {
    let is_plain = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_plain { key.into() } else { Value::from(key).to_string() }
}
