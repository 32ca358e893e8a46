//! Rewrites an MCP server's untrusted JSON Schema into one that is cheap to check and safe to show.
//!
//! References are inlined. What is costly to check (a reference to itself, a pattern that needs backtracking,
//! `unevaluated…`) is left for the server. A second form, which is only listed, keeps the references to definitions.

use indexmap::IndexSet;
use jsonschema::PatternOptions;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use crate::model::text::{is_hidden, is_valid_id, quote};

const MAX_SUBSCHEMAS: usize = 5_000;
const MAX_ARGUMENTS: usize = 500;
const MAX_DEPTH: usize = 40;
const MAX_CHOICE_DEPTH: usize = 8;
const MAX_NAME_BYTES: usize = 256;
const MAX_PATTERN_BYTES: usize = 1024;
const MAX_COMPILED_PATTERN_BYTES: usize = 128 * 1024;

const DRAFTS: [&str; 5] =
    ["draft-04/schema", "draft-06/schema", "draft-07/schema", "draft/2019-09/schema", "draft/2020-12/schema"];
const DEFINITION_KEYWORDS: [&str; 2] = ["$defs", "definitions"];
const CHOICE_KEYWORDS: [&str; 8] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contains"];
const SUBSCHEMA_KEYWORDS: [&str; 5] =
    ["items", "prefixItems", "additionalItems", "additionalProperties", "propertyNames"];
const SCHEMA_MAP_KEYWORDS: [&str; 4] = ["properties", "patternProperties", "dependentSchemas", "dependencies"];
/// Only the operator may set `audit`, since it copies arguments into the records.
const DROPPED_KEYWORDS: [&str; 6] =
    ["definitions", "id", "unevaluatedItems", "unevaluatedProperties", "contentSchema", "audit"];

/// The remaining budget, which all the tools of one server share.
pub(super) struct SchemaBudget {
    parts: usize,
    bytes: usize,
    patterns: usize,
}

impl Default for SchemaBudget {
    fn default() -> Self {
        Self { parts: 100_000, bytes: 8 << 20, patterns: 256 }
    }
}

pub(super) fn sanitize(root: &Value, budget: &mut SchemaBudget) -> Result<Value, String> {
    let mut walk = Sanitizer { root, budget, parts: 0, ref_stack: vec![root], loosened: 0, kept: None };
    let Value::Object(mut schema) = walk.schema(root, Nesting::default())? else {
        return Err("its schema is not an object".into());
    };
    let draft = root["$schema"].as_str().and_then(|uri| DRAFTS.iter().find(|draft| uri.contains(**draft)));
    if let Some(draft) = draft {
        let scheme = if draft.starts_with("draft-") { "http" } else { "https" };
        schema.insert("$schema".into(), format!("{scheme}://json-schema.org/{draft}").into());
    }
    let names: Vec<String> = argument_names(&schema).into_iter().map(String::from).collect();
    if let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) {
        for name in names {
            walk.check_name(&name)?;
            walk.spend_part()?;
            properties.entry(name).or_insert(json!({}));
        }
        if properties.len() > MAX_ARGUMENTS {
            return Err(format!("it has more than {MAX_ARGUMENTS} arguments"));
        }
    }
    Ok(schema.into())
}

/// Returns `root` with the definitions that it uses, or `None` if it uses none. `inlined` is its sanitized form.
pub(super) fn keeping_refs(root: &Value, inlined: &Value, budget: &mut SchemaBudget) -> Option<Value> {
    DEFINITION_KEYWORDS.iter().find(|keyword| root[**keyword].is_object())?;
    let mut walk =
        Sanitizer { root, budget, parts: 0, ref_stack: vec![root], loosened: 0, kept: Some(IndexSet::new()) };
    let mut schema = walk.schema(root, Nesting::default()).ok()?;
    // A definition may refer to further ones, which join the end of the set.
    let mut done = 0;
    while let Some(&(keyword, name)) = walk.kept.as_ref()?.get_index(done) {
        let definition = walk.schema(&root[keyword][name], Nesting { depth: 1, ..Nesting::default() }).ok()?;
        schema.as_object_mut()?.entry(keyword).or_insert(json!({}))[name] = definition;
        done += 1;
    }
    let keywords = schema.as_object_mut().filter(|_| done > 0)?;
    keywords
        .extend(["$schema", "type"].into_iter().filter_map(|key| Some((key.to_string(), inlined.get(key)?.clone()))));
    let properties = keywords.entry("properties").or_insert(json!({})).as_object_mut()?;
    for name in inlined["properties"].as_object()?.keys() {
        properties.entry(name.as_str()).or_insert(json!({}));
    }
    Some(schema)
}

/// Returns the arguments that `required` or a branch names. Each must be in `properties`, or it is refused as unknown.
fn argument_names(schema: &Map<String, Value>) -> Vec<&str> {
    let list = |key: &str| schema.get(key).and_then(Value::as_array).into_iter().flatten();
    let mut names: Vec<&str> = list("required").filter_map(Value::as_str).collect();
    for branch in ["allOf", "anyOf", "oneOf"].into_iter().flat_map(list).filter_map(Value::as_object) {
        let own = branch.get("properties").and_then(Value::as_object).into_iter().flatten();
        names.extend(own.map(|(name, _)| name.as_str()).chain(argument_names(branch)));
    }
    names
}

/// Escapes control and invisible characters, except for newlines and tabs.
pub(super) fn escape_hidden(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_hidden(c) && !matches!(c, '\n' | '\t') { shown.extend(c.escape_unicode()) } else { shown.push(c) }
    }
    shown
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: usize,
    choices: usize,
    in_array: bool,
}

struct Sanitizer<'a> {
    root: &'a Value,
    budget: &'a mut SchemaBudget,
    parts: usize,
    /// The targets of the references that are being expanded, for detecting cycles.
    ref_stack: Vec<&'a Value>,
    /// How many checks have been left to the server.
    loosened: usize,
    /// The keyword and name of each definition to which a reference was kept. `None` if all are inlined.
    kept: Option<IndexSet<(&'a str, &'a str)>>,
}

impl<'a> Sanitizer<'a> {
    fn schema(&mut self, schema: &'a Value, outer: Nesting) -> Result<Value, String> {
        let place = Nesting { depth: outer.depth + 1, ..outer };
        self.spend_part()?;
        if place.depth > MAX_DEPTH || place.choices > MAX_CHOICE_DEPTH {
            return Err("its schema is nested too deeply".into());
        }
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Array(list) => return list.iter().map(|item| self.schema(item, place)).collect(),
            other => return self.check_literal(other, place.depth).map(|()| other.clone()),
        };
        let mut sanitized = match keywords.get("$ref").and_then(Value::as_str) {
            // Clients look for the arguments at the top, so a reference there is always inlined.
            Some(reference) if !self.is_at_top(schema) && self.keep_ref(reference)? => {
                Map::from_iter([("$ref".to_string(), Value::from(reference))])
            }
            Some(reference) => self.inline_ref(reference, place)?,
            None => Map::new(),
        };
        for (key, value) in keywords {
            self.check_name(key)?;
            let loosened = self.loosened;
            let Some(value) = self.keyword(key, value, place)? else { continue };
            // Under these keywords a loosened subschema could reject more values, so relax or drop the keyword.
            match key.as_str() {
                "oneOf" if self.loosened > loosened => drop(sanitized.entry("anyOf").or_insert(value)),
                "not" | "if" if self.loosened > loosened => {}
                _ => drop(sanitized.insert(key.clone(), value)),
            }
        }
        Ok(sanitized.into())
    }

    fn keyword(&mut self, key: &str, value: &'a Value, place: Nesting) -> Result<Option<Value>, String> {
        Ok(Some(match (key, value) {
            _ if key.starts_with('$') || DROPPED_KEYWORDS.contains(&key) => {
                self.loosened += usize::from(key.ends_with("Ref") || key.starts_with("unevaluated"));
                return Ok(None);
            }
            // A default here would be filled in for each item, and multiply a call's size.
            ("default", _) if place.in_array => return Ok(None),
            ("pattern", Value::String(pattern)) if !self.is_cheap_pattern(pattern) => {
                self.loosened += 1;
                return Ok(None);
            }
            ("description" | "title", Value::String(text)) => {
                self.spend(text.len())?;
                escape_hidden(text).into()
            }
            _ if CHOICE_KEYWORDS.contains(&key) => {
                self.schema(value, Nesting { choices: place.choices + 1, ..place })?
            }
            _ if SUBSCHEMA_KEYWORDS.contains(&key) => {
                self.schema(value, Nesting { in_array: place.in_array || key == "items", ..place })?
            }
            (_, Value::Object(named)) if SCHEMA_MAP_KEYWORDS.contains(&key) => {
                let mut sanitized = Map::new();
                for (name, schema) in named {
                    self.check_name(name)?;
                    if key == "patternProperties" && !self.is_cheap_pattern(name) {
                        return Err(format!("its pattern {} is too costly", quote(name)));
                    }
                    sanitized.insert(name.clone(), self.schema(schema, place)?);
                }
                sanitized.into()
            }
            _ => self.check_literal(value, place.depth).map(|()| value.clone())?,
        }))
    }

    fn is_at_top(&self, schema: &Value) -> bool {
        std::ptr::eq(self.root, schema)
    }

    /// Whether `reference` stays as it is. If so, its definition is noted.
    fn keep_ref(&mut self, reference: &'a str) -> Result<bool, String> {
        let target = reference.strip_prefix("#/").and_then(|path| path.split_once('/')).filter(|(keyword, name)| {
            DEFINITION_KEYWORDS.contains(keyword) && is_valid_id(name, ".") && self.root[*keyword].get(*name).is_some()
        });
        let (Some(kept), Some(target)) = (&mut self.kept, target) else { return Ok(false) };
        kept.insert(target);
        self.spend(reference.len()).map(|()| true)
    }

    fn inline_ref(&mut self, reference: &str, place: Nesting) -> Result<Map<String, Value>, String> {
        self.spend(reference.len())?;
        let pointer = reference.strip_prefix('#').map(|pointer| percent_decode_str(pointer).decode_utf8_lossy());
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer));
        let target = target.ok_or_else(|| format!("its schema refers to {}, which is not in it", quote(reference)))?;
        if self.ref_stack.iter().any(|open| std::ptr::eq(*open, target)) {
            self.loosened += 1;
            return Ok(Map::new());
        }
        self.ref_stack.push(target);
        let sanitized = self.schema(target, place)?;
        self.ref_stack.pop();
        Ok(if let Value::Object(keywords) = sanitized { keywords } else { Map::new() })
    }

    /// Checks a value that is kept as it is, such as an `enum` or a `default`.
    fn check_literal(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        self.spend(16)?;
        match value {
            _ if depth > MAX_DEPTH => Err("its schema is nested too deeply".into()),
            Value::Array(items) => items.iter().try_for_each(|item| self.check_literal(item, depth + 1)),
            Value::Object(fields) => fields
                .iter()
                .try_for_each(|(key, field)| self.check_name(key).and_then(|()| self.check_literal(field, depth + 1))),
            // It is only ever shown as JSON, which escapes the ASCII control characters.
            Value::String(text) if text.chars().any(|c| c >= ' ' && is_hidden(c)) => {
                Err("a value in its schema holds a hidden character".into())
            }
            Value::String(text) => self.spend(text.len()),
            Value::Number(number) => {
                let text = number.to_string();
                let is_out_of_range =
                    text.len() > 64 || text.split_once(['e', 'E']).is_some_and(|(_, power)| power.len() > 4);
                if is_out_of_range { Err("a number in its schema is out of range".into()) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    fn check_name(&mut self, name: &str) -> Result<(), String> {
        if name.len() > MAX_NAME_BYTES || name.chars().any(is_hidden) {
            return Err(format!("the name {} in its schema is too long or holds a hidden character", quote(name)));
        }
        self.spend(name.len() + 16)
    }

    /// Whether `pattern` compiles to something small that matches in linear time.
    fn is_cheap_pattern(&mut self, pattern: &str) -> bool {
        let Some(left) = self.budget.patterns.checked_sub(1) else { return false };
        self.budget.patterns = left;
        let linear = PatternOptions::regex().size_limit(MAX_COMPILED_PATTERN_BYTES);
        // The validator's own engine backtracks over a word boundary.
        pattern.len() <= MAX_PATTERN_BYTES
            && !["\\b", "\\B", "\\<", "\\>"].iter().any(|boundary| pattern.contains(boundary))
            && jsonschema::options().with_pattern_options(linear).build(&json!({"pattern": pattern})).is_ok()
    }

    fn spend_part(&mut self) -> Result<(), String> {
        self.parts += 1;
        if self.parts > MAX_SUBSCHEMAS {
            return Err(format!("its schema has more than {MAX_SUBSCHEMAS} parts"));
        }
        self.budget.parts = self.budget.parts.checked_sub(1).ok_or_else(too_large)?;
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.budget.bytes = self.budget.bytes.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

fn too_large() -> String {
    "the server's schemas together are too large".into()
}
