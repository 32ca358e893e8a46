//! Finds the node ids in a mutation's input. A field that the list does not know could hold one, and so does not pass.

use serde_json::Value;

use super::{FieldList, InputKind};
use crate::connector::{IdKind, Scope};
use crate::model::text::quote;

const MAX_IDENTIFIER_BYTES: usize = 256;

impl FieldList {
    /// Goes on after a problem, so that a person who is asked about the call still sees its ids named.
    pub(super) fn add_input(&self, scope: &mut Scope, path: &str, input: &Value) {
        let fields = match input {
            Value::Null => return,
            Value::Array(items) => return items.iter().for_each(|item| self.add_input(scope, path, item)),
            Value::Object(fields) => fields,
            _ => return scope.note(Err(format!("the input {} is not an object", quote(path)))),
        };
        for (name, value) in fields.iter().filter(|(name, value)| !value.is_null() && *name != "clientMutationId") {
            let inner = format!("{path}.{name}");
            let result = match self.inputs.get(path).and_then(|listed| listed.get(name)) {
                Some(InputKind::Id(kind)) => add_ids(scope, value, *kind),
                Some(InputKind::Plain) if !holds_object(value) => self.check_characters(&inner, value),
                _ if self.inputs.contains_key(&inner) => {
                    self.add_input(scope, &inner, value);
                    Ok(())
                }
                _ => Err(format!("the input {} is not on the connector's list", quote(&inner))),
            };
            scope.note(result);
        }
    }

    /// The listed names at `path` in the arguments of `mutation`.
    pub(in crate::connector) fn input_names(&self, mutation: &str, path: &[String]) -> Vec<&str> {
        let path = path.iter().fold(mutation.to_string(), |start, name| format!("{start}.{name}"));
        let objects =
            self.inputs.keys().filter_map(|inner| inner.strip_prefix(&path)?.strip_prefix('.')?.split('.').next());
        let mut names =
            Vec::from_iter(self.inputs.get(&path).into_iter().flat_map(|listed| listed.keys().map(String::as_str)));
        names.extend(objects);
        names.sort_unstable();
        names.dedup();
        names
    }

    fn check_characters(&self, path: &str, value: &Value) -> Result<(), String> {
        match self.forbidden.get(path) {
            Some(forbidden) if value.as_str().is_none_or(|text| text.contains(|c: char| forbidden.contains(c))) => Err(
                format!("the input `{path}` may name another target, unless it is a text with none of `{forbidden}`"),
            ),
            _ => Ok(()),
        }
    }
}

/// GraphQL takes one value in place of a list, so either is read.
pub(super) fn add_ids(scope: &mut Scope, value: &Value, kind: IdKind) -> Result<(), String> {
    match value {
        Value::Null => Ok(()),
        Value::Array(items) => items.iter().try_for_each(|item| add_ids(scope, item, kind)),
        _ => scope.add_id(identifier(value).ok_or("a node id is not a plain string")?, kind),
    }
}

/// An id or a name, unless it has characters that parsers may unescape or trim in different ways.
pub(super) fn identifier(value: &Value) -> Option<&str> {
    let is_plain = |text: &&str| text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    value.as_str().filter(|text| (1..=MAX_IDENTIFIER_BYTES).contains(&text.len())).filter(is_plain)
}

fn holds_object(value: &Value) -> bool {
    value.is_object() || value.as_array().is_some_and(|items| items.iter().any(holds_object))
}
