//! Parses the text in a path, query, header or form into typed arguments.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::connector::Tool;
use crate::connector::declaration::{Place, Style};
use crate::connector::param::{Param, Reading, usual_place};
use crate::connector::query::delimiter;
use crate::connector::reserved::base_name;
use crate::model::json::parse_strict;
use crate::model::text::quote;

const MOST_PAIRS: usize = 10_000;
const DEEPEST: usize = 16;
pub(super) const TWICE: &str = "it is given more than once";

pub(super) fn decode(text: &str) -> Result<Cow<'_, str>, String> {
    percent_decode_str(text).decode_utf8().map_err(|_| "the request holds text that is not UTF-8".into())
}

pub(super) fn pairs(encoded: &str) -> Result<Vec<(String, String)>, String> {
    let pairs = encoded.split('&').filter(|pair| !pair.is_empty());
    if pairs.clone().count() > MOST_PAIRS {
        return Err(format!("the request has more than {MOST_PAIRS} parameters"));
    }
    let plain = |text: &str| decode(&text.replace('+', " ")).map(String::from);
    pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))).map(|(k, v)| Ok((plain(k)?, plain(v)?))).collect()
}

/// A subschema of a tool's `input`, with the root against which a `$ref` resolves.
#[derive(Clone, Copy)]
pub(super) struct Schema<'a> {
    root: &'a Value,
    part: &'a Value,
}

impl<'a> Schema<'a> {
    pub fn of(tool: &'a Tool, argument: &str) -> Self {
        Self { root: &tool.input.schema, part: &tool.input.schema }.field(argument)
    }

    /// This schema and those that it includes by `$ref`, `oneOf`, `anyOf` or `allOf`.
    fn branches(self) -> Vec<&'a Value> {
        let mut all = vec![self.part];
        for index in 0..64 {
            let Some(part) = all.get(index).copied() else { break };
            all.extend(part["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?)));
            all.extend(["oneOf", "anyOf", "allOf"].iter().filter_map(|key| part[*key].as_array()).flatten());
        }
        all
    }

    fn inner(self, pick: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        Self { part: self.branches().into_iter().find_map(pick).unwrap_or(&Value::Null), ..self }
    }

    fn field(self, name: &str) -> Self {
        self.inner(|part| part["properties"].get(name).or(part.get("additionalProperties").filter(|s| s.is_object())))
    }

    fn items(self) -> Self {
        self.inner(|part| part.get("items"))
    }

    pub fn takes(self, kind: &str) -> bool {
        let is_kind = |value: &Value| match value {
            Value::Number(_) => kind == "number",
            Value::Bool(_) => kind == "boolean",
            _ => value.is_string() && kind == "string",
        };
        self.branches().iter().any(|part| {
            part["type"] == kind
                || part["type"].as_array().is_some_and(|kinds| kinds.iter().any(|named| named == kind))
                || part["enum"].as_array().into_iter().flatten().chain(part.get("const")).any(is_kind)
        })
    }

    /// Whether to parse text as a number or boolean, which happens only if the schema accepts no string.
    fn is_typed(self) -> bool {
        !self.takes("string") && ["integer", "number", "boolean"].iter().any(|kind| self.takes(kind))
    }

    fn scalar(self, text: &str) -> Value {
        scalar(text, self.is_typed())
    }

    /// Adds one more `text` under `keys`, as in `a[b][0]=text`.
    pub fn add(self, place: &mut Value, keys: &[&str], text: &str) -> Result<(), String> {
        if place.is_null() && self.takes("array") {
            *place = Vec::<Value>::new().into();
        }
        match (place, keys) {
            (Value::Array(items), [] | [""]) => items.push(self.items().scalar(text)),
            (Value::Array(items), [index, keys @ ..]) => {
                let index = index.parse().ok().filter(|index| *index <= items.len());
                let index: usize = index.ok_or("expected items numbered in order from 0")?;
                items.resize(items.len().max(index + 1), Value::Null);
                self.items().add(&mut items[index], keys, text)?;
            }
            (place @ Value::Null, []) => *place = self.scalar(text),
            (place @ (Value::Null | Value::Object(_)), [key, keys @ ..]) => {
                self.field(key).add(&mut place[*key], keys, text)?
            }
            _ => return Err(TWICE.into()),
        }
        Ok(())
    }
}

/// A number or boolean is parsed only from exact JSON, with no surrounding whitespace. Other text stays a string.
fn scalar(text: &str, is_typed: bool) -> Value {
    let parsed = is_typed.then(|| parse_strict(text.as_bytes()).ok()).flatten();
    let is_plain = |value: &Value| (value.is_number() || value.is_boolean()) && text.trim() == text;
    parsed.filter(is_plain).unwrap_or_else(|| text.into())
}

impl Tool {
    fn reading(&self, argument: &str, param: &Param) -> Reading {
        *param.reading.get_or_init(|| match Schema::of(self, argument) {
            schema if schema.takes("array") => Reading::List,
            schema => Reading::Scalar { is_typed: schema.is_typed() },
        })
    }

    /// Parses an argument's whole value from a single string, splitting it if it is a joined list.
    pub(super) fn read_text(&self, argument: &str, param: &Param, text: &str) -> Result<Value, String> {
        match (param.shape.style, self.reading(argument, param)) {
            (Style::Json, _) => parse_strict(text.as_bytes()).map_err(|_| "a parameter is not acceptable JSON".into()),
            (Style::Label | Style::Matrix, _) => Err("only `nh call` can build this tool's path".into()),
            (style, Reading::List) => {
                let items = Schema::of(self, argument).items();
                Ok(text.split(delimiter(style).0).map(|item| items.scalar(item)).collect())
            }
            (_, Reading::Scalar { is_typed }) => Ok(scalar(text, is_typed)),
        }
    }

    /// Reads one pair of a query or a form into `args`.
    pub(super) fn read_pair(
        &self,
        place: Place,
        (name, text): (&str, &str),
        args: &mut Map<String, Value>,
    ) -> Result<(), String> {
        let here = || self.params.iter().filter(|(_, param)| param.place == place);
        let is_nested = |argument: &str, param: &Param| {
            param.shape.style == Style::DeepObject || place == Place::Body && Schema::of(self, argument).takes("object")
        };
        let holds_name = |argument: &str, param: &Param| {
            let schema = Schema::of(self, argument);
            param.shape.spread
                || place == Place::Query
                    && !param.shape.compact
                    && !is_nested(argument, param)
                    && !schema.field(name).part.is_null()
        };
        let (argument, keys) = if let Some((argument, param)) = here().find(|(_, param)| param.name == name) {
            let whole = match self.reading(argument, param) {
                _ if param.shape.compact && param.shape.style != Style::DeepObject => {
                    Some(self.read_text(argument, param, text)?)
                }
                Reading::Scalar { is_typed } => Some(scalar(text, is_typed)),
                Reading::List => None,
            };
            if let Some(whole) = whole {
                let earlier = args.insert(argument.clone(), whole);
                return earlier.map_or(Ok(()), |_| Err(format!("{}: {TWICE}", quote(name))));
            }
            (argument.as_str(), vec![])
        } else if let Some((argument, _)) =
            here().find(|(a, param)| param.name == base_name(name) && is_nested(a, param))
        {
            (argument.as_str(), keys_of(name).ok_or_else(|| format!("{}: this name is malformed", quote(name)))?)
        } else if let Some((argument, _)) = here().find(|(argument, param)| holds_name(argument, param)) {
            (argument.as_str(), vec![name])
        } else {
            self.check_extra(place, name)?;
            (name, vec![])
        };
        let added = Schema::of(self, argument).add(args.entry(argument).or_insert(Value::Null), &keys, text);
        added.map_err(|fault| format!("{}: {fault}", quote(name)))
    }

    /// Allows an undeclared name only where the compiler would put it, so that it cannot pose as a declared argument.
    pub(super) fn check_extra(&self, place: Place, name: &str) -> Result<(), String> {
        if place == usual_place(&self.method) && !self.params.contains_key(name) {
            return Ok(());
        }
        let place = if place == Place::Query { "query" } else { "body" };
        Err(format!("{}: this tool takes no such name in the {place}", quote(name)))
    }
}

/// `b` and `c` of `a[b][c]`.
fn keys_of(name: &str) -> Option<Vec<&str>> {
    let keys: Vec<&str> = name.split_once('[')?.1.strip_suffix(']')?.split("][").collect();
    (keys.len() <= DEEPEST && !keys.iter().any(|key| key.contains(['[', ']']))).then_some(keys)
}
