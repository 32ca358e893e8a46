//! Finds the value that a key of `where` names: an argument, or a field within one, as in `metadata.team`.

use serde_json::{Map, Value};

use super::parse_params::Subschema;
use crate::connector::declaration::{BodyType, Place, Style};
use crate::connector::tool::fold_case;
use crate::connector::{Connector, Dialect, Tool, ToolArgs};

/// An argument of a tool, and the keys that lead into it.
pub struct ArgumentPath<'a> {
    tool: &'a Tool,
    pub argument: &'a str,
    pub keys: Vec<&'a str>,
}

impl Connector {
    /// `None` if `tool` has no such argument or field.
    pub fn argument_path<'a>(&self, tool: &'a Tool, key: &'a str) -> Option<ArgumentPath<'a>> {
        if tool.params.contains_key(key) {
            return Some(ArgumentPath { tool, argument: key, keys: Vec::new() });
        }
        // A GraphQL document need not use the variables that it is sent with.
        if !key.contains('.') || tool.dialect != Dialect::Plain {
            return None;
        }
        // An argument that is declared `at` a nested place also goes by the name of that place.
        let names = tool.params.iter().flat_map(|(argument, param)| {
            [Some(argument), (param.json_path.len() > 1).then_some(&param.name)].map(|name| Some((argument, name?)))
        });
        let paths = names.flatten().filter_map(|(argument, name)| {
            let rest = key.strip_prefix(name.as_str())?;
            let keys = if rest.is_empty() { Vec::new() } else { rest.strip_prefix('.')?.split('.').collect() };
            Some(ArgumentPath { tool, argument, keys }).filter(|path| path.schema().is_some())
        });
        // A key that is some tool's argument names that argument alone, or its limit would open other tools.
        let is_argument = || self.tools.values().any(|tool| tool.params.contains_key(key));
        paths.min_by_key(|path| path.keys.len()).filter(|_| !self.has_scope(tool) && !is_argument())
    }
}

impl ArgumentPath<'_> {
    /// `None` if it is missing, or if the upstream could take another key for one of the path's.
    pub fn value<'v>(&self, args: &'v ToolArgs) -> Option<&'v Value> {
        let top = unique_field(args.as_object()?, self.argument, |name| self.tool.params.contains_key(name))?;
        self.keys.iter().try_fold(top, |value, key| unique_field(value.as_object()?, key, |_| false))
    }

    /// Whether the tool's schema names `kind` as a type of the value.
    pub fn is_declared_as(&self, kind: &str) -> bool {
        self.schema().is_some_and(|schema| schema.accepts(kind))
    }

    /// Whether the value is sent as text, so that the upstream cannot tell `"5"` from `5`.
    pub fn is_sent_as_text(&self) -> bool {
        let body = self.tool.body.as_ref().map(|body| body.kind);
        let param = self.tool.params.get(self.argument).filter(|param| param.format.style != Style::Json);
        param.is_some_and(|param| match param.place {
            _ if self.tool.mcp.is_some() => false,
            Place::Path | Place::Query | Place::Header => true,
            Place::Body => body == Some(BodyType::Form) || body == Some(BodyType::Multipart) && self.keys.is_empty(),
            Place::Url | Place::Shape => false,
        })
    }

    pub fn can_be_number(&self) -> bool {
        let is_any_of = |kinds: &[&str]| kinds.iter().any(|kind| self.is_declared_as(kind));
        is_any_of(&["integer", "number"])
            || is_any_of(&["string"]) && self.is_sent_as_text()
            || !is_any_of(&["string", "boolean", "array", "object"])
    }

    /// `None` if a key is empty, or leads into something that cannot be an object.
    fn schema(&self) -> Option<Subschema<'_>> {
        self.keys.iter().try_fold(Subschema::for_argument(self.tool, self.argument), |outer, key| {
            let is_other = ["string", "integer", "number", "boolean", "array"].iter().any(|kind| outer.accepts(kind));
            (!key.is_empty() && (outer.accepts("object") || !is_other)).then(|| outer.field(key))
        })
    }
}

/// `is_distinct` tells the names that the declaration itself keeps apart from `key`.
fn unique_field<'v>(
    fields: &'v Map<String, Value>,
    key: &str,
    is_distinct: impl Fn(&str) -> bool,
) -> Option<&'v Value> {
    let wanted = lenient_name(key);
    let is_rival = |name: &String| name != key && !is_distinct(name) && lenient_name(name) == wanted;
    fields.get(key).filter(|_| !fields.keys().any(is_rival))
}

/// Servers ignore letter case, take `a_b` for `aB`, and read `a.b`, `a[b]` and `[a]` as places in `a`.
fn lenient_name(name: &str) -> String {
    let first = name.split(['.', '[', ']', '\0']).find(|part| !part.trim().is_empty()).unwrap_or_default();
    fold_case(first).replace(|c: char| !c.is_alphanumeric(), "")
}
