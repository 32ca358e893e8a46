//! Parses YAML or JSON into a tree with line numbers.

use std::fmt;

use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value};
use serde_saphyr::{Location, NonFiniteFloatPolicy, Spanned};

pub(super) const MAX_NODES: usize = 4_000_000;

#[derive(Debug)]
pub(super) struct DocumentNode {
    pub line: u64,
    /// The node's original index in its list, before invalid items were removed.
    pub position: usize,
    pub data: NodeData,
}

#[derive(Debug)]
pub(super) enum NodeData {
    Null,
    Bool(bool),
    /// The source text, so that no digit is lost.
    Number(String),
    Text(String),
    List(Vec<DocumentNode>),
    Map(IndexMap<String, DocumentNode>),
}

fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        // `no` and `on` are often meant as names, not booleans.
        strict_booleans: true,
        with_snippet: false,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        budget: serde_saphyr::budget! {
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_merge_keys: 100_000,
            // It is normal for every tool to use one anchor. The limit on replayed events stops alias bombs.
            enforce_alias_anchor_ratio: false,
        },
    }
}

impl DocumentNode {
    pub fn parse(source: &str) -> Result<Self, Box<serde_saphyr::Error>> {
        let root: Spanned<RawNode> = serde_saphyr::from_str_with_options(source, options())?;
        Ok(Self::from_raw(root, 0, source))
    }

    pub fn from_json(value: &Value, position: usize) -> Self {
        let data = match value {
            Value::Null => NodeData::Null,
            Value::Bool(flag) => NodeData::Bool(*flag),
            Value::Number(number) => NodeData::Number(number.to_string()),
            Value::String(text) => NodeData::Text(text.clone()),
            Value::Array(items) => {
                NodeData::List(items.iter().enumerate().map(|(index, item)| Self::from_json(item, index)).collect())
            }
            Value::Object(fields) => {
                NodeData::Map(fields.iter().map(|(key, field)| (key.clone(), Self::from_json(field, 0))).collect())
            }
        };
        Self { line: 1, position, data }
    }

    pub fn to_json(&self) -> Value {
        match &self.data {
            NodeData::Null => Value::Null,
            NodeData::Bool(flag) => Value::Bool(*flag),
            // `007` and `0x1f` are not JSON numbers, so they become strings.
            NodeData::Number(text) => text.parse::<Number>().map_or_else(|_| text.as_str().into(), Value::Number),
            NodeData::Text(text) => text.as_str().into(),
            NodeData::List(items) => items.iter().map(Self::to_json).collect(),
            NodeData::Map(fields) => fields.iter().map(|(key, field)| (key.clone(), field.to_json())).collect(),
        }
    }

    fn from_raw(raw: Spanned<RawNode>, position: usize, source: &str) -> Self {
        let data = match raw.value {
            RawNode::Null => NodeData::Null,
            RawNode::Bool(flag) => NodeData::Bool(flag),
            RawNode::Number(read) => NodeData::Number(source_text(source, raw.defined).map_or(read, String::from)),
            RawNode::Text(text) => NodeData::Text(text),
            RawNode::List(items) => NodeData::List(
                items.into_iter().enumerate().map(|(index, item)| Self::from_raw(item, index, source)).collect(),
            ),
            RawNode::Map(fields) => NodeData::Map(
                fields
                    .into_iter()
                    .map(|(key, mut field)| {
                        if key.value == "where" {
                            keep_tags(&mut field, source);
                        }
                        (key.value, Self { line: key.referenced.line(), ..Self::from_raw(field, 0, source) })
                    })
                    .collect(),
            ),
        };
        Self { line: raw.referenced.line(), position, data }
    }
}

/// YAML reads an unquoted `!` as a tag and drops it, so `! secret` or `!not [secret]` would allow exactly what it means
/// to exclude. This replaces such a value with the tag's text, which is later rejected as an exclusion.
fn keep_tags(raw: &mut Spanned<RawNode>, source: &str) {
    let start = raw.defined.span().byte_offset().and_then(|start| usize::try_from(start).ok());
    let before = start.and_then(|start| source.get(..start)).unwrap_or_default().trim_end();
    let word = before.rsplit([' ', '\t', '\n', '[', '{', ',']).next().unwrap_or_default();
    let is_comment = || before.rsplit('\n').next().is_some_and(|line| line.contains('#'));
    match &mut raw.value {
        _ if word.starts_with('!') && !word.starts_with("!!") && !is_comment() => {
            raw.value = RawNode::Text(word.into())
        }
        RawNode::List(items) => items.iter_mut().for_each(|item| keep_tags(item, source)),
        RawNode::Map(fields) => fields.iter_mut().for_each(|(_, field)| keep_tags(field, source)),
        _ => {}
    }
}

fn source_text(source: &str, location: Location) -> Option<&str> {
    let start = usize::try_from(location.span().byte_offset()?).ok()?;
    source.get(start..start + usize::try_from(location.span().byte_len()?).ok()?)
}

enum RawNode {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    List(Vec<Spanned<RawNode>>),
    Map(Vec<(Spanned<String>, Spanned<RawNode>)>),
}

impl<'de> Deserialize<'de> for RawNode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawNodeVisitor)
    }
}

struct RawNodeVisitor;

impl<'de> Visitor<'de> for RawNodeVisitor {
    type Value = RawNode;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("YAML or JSON")
    }

    fn visit_unit<E>(self) -> Result<RawNode, E> {
        Ok(RawNode::Null)
    }

    fn visit_none<E>(self) -> Result<RawNode, E> {
        Ok(RawNode::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<RawNode, E> {
        Ok(RawNode::Bool(flag))
    }

    fn visit_u64<E>(self, number: u64) -> Result<RawNode, E> {
        Ok(RawNode::Number(number.to_string()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<RawNode, E> {
        Ok(RawNode::Number(number.to_string()))
    }

    fn visit_u128<E>(self, number: u128) -> Result<RawNode, E> {
        Ok(RawNode::Number(number.to_string()))
    }

    fn visit_i128<E>(self, number: i128) -> Result<RawNode, E> {
        Ok(RawNode::Number(number.to_string()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<RawNode, E> {
        Ok(RawNode::Number(number.to_string()))
    }

    fn visit_str<E>(self, text: &str) -> Result<RawNode, E> {
        Ok(RawNode::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<RawNode, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose()).collect::<Result<_, _>>().map(RawNode::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<RawNode, A::Error> {
        std::iter::from_fn(|| access.next_entry().transpose()).collect::<Result<_, _>>().map(RawNode::Map)
    }
}
