//! Parses the text in a path, query, header or form into typed arguments.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::connector::Tool;
use crate::connector::declaration::{Place, Style};
use crate::connector::param::{Param, ParseMode, default_place};
use crate::connector::query_style::delimiter;
use crate::connector::reserved::base_name;
use crate::model::json::parse_strict;
use crate::model::text::quote;

const MAX_PAIRS: usize = 10_000;
const MAX_KEY_DEPTH: usize = 16;
pub(super) const DUPLICATE_ERROR: &str = "it is given more than once";

pub(super) fn decode(text: &str) -> Result<Cow<'_, str>, String> {
    percent_decode_str(text).decode_utf8().map_err(|_| "the request holds text that is not UTF-8".into())
}

pub(super) fn parse_pairs(encoded: &str) -> Result<Vec<(String, String)>, String> {
    let pairs = encoded.split('&').filter(|pair| !pair.is_empty());
    if pairs.clone().count() > MAX_PAIRS {
        return Err(format!("the request has more than {MAX_PAIRS} parameters"));
    }
    let plain = |text: &str| decode(&text.replace('+', " ")).map(String::from);
    pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))).map(|(k, v)| Ok((plain(k)?, plain(v)?))).collect()
}

/// A subschema of a tool's `input`, with the root against which a `$ref` resolves.
#[derive(Clone, Copy)]
pub(super) struct Subschema<'a> {
    root: &'a Value,
    part: &'a Value,
}

impl<'a> Subschema<'a> {
    pub fn for_argument(tool: &'a Tool, argument: &str) -> Self {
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

    pub fn field(self, name: &str) -> Self {
        self.inner(|part| part["properties"].get(name).or(part.get("additionalProperties").filter(|s| s.is_object())))
    }

    fn items(self) -> Self {
        self.inner(|part| part.get("items"))
    }

    pub fn accepts(self, kind: &str) -> bool {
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
        !self.accepts("string") && ["integer", "number", "boolean"].iter().any(|kind| self.accepts(kind))
    }

    fn scalar(self, text: &str) -> Value {
        scalar(text, self.is_typed())
    }

    /// Adds one more `text` under `keys`, as in `a[b][0]=text`.
    pub fn add(self, place: &mut Value, keys: &[&str], text: &str) -> Result<(), String> {
        if place.is_null() && self.accepts("array") {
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
            _ => return Err(DUPLICATE_ERROR.into()),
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
    fn parse_mode(&self, argument: &str, param: &Param) -> ParseMode {
        *param.parse_mode.get_or_init(|| match Subschema::for_argument(self, argument) {
            schema if schema.accepts("array") => ParseMode::List,
            schema => ParseMode::Scalar { is_typed: schema.is_typed() },
        })
    }

    /// Parses an argument's whole value from a single string, splitting it if it is a joined list.
    pub(super) fn read_text(&self, argument: &str, param: &Param, text: &str) -> Result<Value, String> {
        match (param.format.style, self.parse_mode(argument, param)) {
            (Style::Json, _) => parse_strict(text.as_bytes()).map_err(|_| "a parameter is not acceptable JSON".into()),
            (Style::Label | Style::Matrix, _) => Err("only `nh call` can build this tool's path".into()),
            (style, ParseMode::List) => {
                let items = Subschema::for_argument(self, argument).items();
                Ok(text.split(delimiter(style).0).map(|item| items.scalar(item)).collect())
            }
            (_, ParseMode::Scalar { is_typed }) => Ok(scalar(text, is_typed)),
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
            param.format.style == Style::DeepObject
                || place == Place::Body && Subschema::for_argument(self, argument).accepts("object")
        };
        let holds_name = |argument: &str, param: &Param| {
            let schema = Subschema::for_argument(self, argument);
            param.format.spread
                || place == Place::Query
                    && !param.format.is_joined
                    && !is_nested(argument, param)
                    && !schema.field(name).part.is_null()
        };
        let (argument, keys) = if let Some((argument, param)) = here().find(|(_, param)| param.name == name) {
            let whole = match self.parse_mode(argument, param) {
                _ if param.format.is_joined && param.format.style != Style::DeepObject => {
                    Some(self.read_text(argument, param, text)?)
                }
                ParseMode::Scalar { is_typed } => Some(scalar(text, is_typed)),
                ParseMode::List => None,
            };
            if let Some(whole) = whole {
                let earlier = args.insert(argument.clone(), whole);
                return earlier.map_or(Ok(()), |_| Err(format!("{}: {DUPLICATE_ERROR}", quote(name))));
            }
            (argument.as_str(), vec![])
        } else if let Some((argument, _)) =
            here().find(|(a, param)| param.name == base_name(name) && is_nested(a, param))
        {
            (argument.as_str(), bracket_keys(name).ok_or_else(|| format!("{}: this name is malformed", quote(name)))?)
        } else if let Some((argument, _)) = here().find(|(argument, param)| holds_name(argument, param)) {
            (argument.as_str(), vec![name])
        } else {
            self.check_undeclared(place, name)?;
            (name, vec![])
        };
        let added =
            Subschema::for_argument(self, argument).add(args.entry(argument).or_insert(Value::Null), &keys, text);
        added.map_err(|error| format!("{}: {error}", quote(name)))
    }

    /// Allows an undeclared name only where the compiler would put it, so that it cannot pose as a declared argument.
    pub(super) fn check_undeclared(&self, place: Place, name: &str) -> Result<(), String> {
        if place == default_place(&self.method) && !self.params.contains_key(name) {
            return Ok(());
        }
        let place = if place == Place::Query { "query" } else { "body" };
        Err(format!("{}: this tool takes no such name in the {place}", quote(name)))
    }
}

/// `b` and `c` of `a[b][c]`.
fn bracket_keys(name: &str) -> Option<Vec<&str>> {
    let keys: Vec<&str> = name.split_once('[')?.1.strip_suffix(']')?.split("][").collect();
    (keys.len() <= MAX_KEY_DEPTH && !keys.iter().any(|key| key.contains(['[', ']']))).then_some(keys)
}
