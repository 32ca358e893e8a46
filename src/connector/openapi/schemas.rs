//! Converts the schemas of one tool's arguments into a self-contained JSON Schema.
//!
//! Each is converted once, breadth first, with a `{"$ref": NUMBER}` placeholder for each subschema. Linking then
//! inlines a schema if it is small or used once, and otherwise puts it under `$defs`.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::description::ApiDescription;
use super::keywords::{self, SkippedChecks};
use super::merged_schema::MergedSchema;
use super::names;
use crate::model::text::shorten;

/// A schema beyond either of these two limits keeps only its type.
const MAX_SCHEMAS: usize = 2000;
const MAX_SCHEMA_DEPTH: usize = 16;
/// Nested `oneOf` and `anyOf` multiply the branches that one value is validated against.
const MAX_BRANCHES: usize = 2000;
/// A schema of up to this many JSON values is inlined even if it is used more than once.
const MAX_INLINED_VALUES: usize = 32;

pub(super) struct SchemaConverter<'d, 'a> {
    description: &'d ApiDescription<'a>,
    nodes: Vec<SchemaNode<'a>>,
    node_by_identity: HashMap<(Vec<*const Value>, bool), usize>,
    queue: VecDeque<(usize, MergedSchema<'a>, usize)>,
    pub skipped_checks: SkippedChecks,
}

struct SchemaNode<'a> {
    schema: Value,
    name: Option<&'a str>,
    uses: usize,
}

/// The names under `$defs`, by node.
#[derive(Default)]
struct Definitions {
    names: IndexMap<usize, String>,
    taken: HashSet<String>,
}

impl<'d, 'a> SchemaConverter<'d, 'a> {
    pub fn new(description: &'d ApiDescription<'a>) -> Self {
        Self {
            description,
            nodes: Vec::new(),
            node_by_identity: HashMap::new(),
            queue: VecDeque::new(),
            skipped_checks: SkippedChecks::new(),
        }
    }

    /// An argument's own schema is never a reference, so that `nh docs` can show it. `text` describes it.
    pub fn argument(&mut self, merged: MergedSchema<'a>, text: &Value) -> Value {
        let text = if text.is_string() { text } else { merged.first("description") };
        let about = keywords::describe_value(self.description, text, merged.first("default"));
        self.note_ref_error(&merged);
        let node = self.enqueue(merged, 1);
        self.placeholder(node, about)
    }

    /// Resolves the placeholders in `input` that [`Self::argument`] returned.
    pub fn link(&mut self, input: &mut Value) {
        while let Some((node, merged, depth)) = self.queue.pop_front() {
            self.nodes[node].schema = self.convert(&merged, node, depth).into();
        }
        let mut tries = vec![None; self.nodes.len()];
        for node in 0..self.nodes.len() {
            self.limit_branches(node, 0, &mut tries);
        }
        let mut definitions = Definitions::default();
        self.resolve_placeholders(input, &mut definitions);
        let mut done = 0;
        while let Some((node, name)) = definitions.names.get_index(done).map(|(node, name)| (*node, name.clone())) {
            let mut schema = self.nodes[node].schema.clone();
            self.resolve_placeholders(&mut schema, &mut definitions);
            input["$defs"][name] = schema;
            done += 1;
        }
    }

    fn convert(&mut self, merged: &MergedSchema<'a>, node: usize, depth: usize) -> Map<String, Value> {
        let description = self.description;
        if depth > MAX_SCHEMA_DEPTH || depth > 1 && node >= MAX_SCHEMAS {
            let why = format!(
                "a tool keeps {MAX_SCHEMAS} schemas, {MAX_SCHEMA_DEPTH} levels deep; the rest keep only their type"
            );
            self.skipped_checks.insert(("the check of deeply nested fields".into(), why));
            return keywords::type_of(merged);
        }
        let mut schema = keywords::constraints(description, merged, &mut self.skipped_checks);
        let mut inner = |merged| self.subschema(merged, depth + 1);

        let fields = merged.fields(description);
        if !fields.properties.is_empty() {
            let properties = fields.properties.into_iter().map(|(name, field)| (name, inner(field)));
            schema.insert("properties".into(), properties.collect());
        }
        if !fields.required.is_empty() {
            schema.insert("required".into(), fields.required.into_iter().collect());
        }
        // Each keyword applies only to what its partner does not match. The partner is not imported, so skip both.
        for (keyword, partner) in [("items", "prefixItems"), ("additionalProperties", "patternProperties")] {
            let parts: Vec<_> = merged.all(keyword).filter(|_| merged.first(partner).is_null()).collect();
            if parts.iter().any(|part| **part == false) {
                schema.insert(keyword.into(), false.into());
            } else if parts.iter().any(|part| part.is_object()) {
                schema.insert(keyword.into(), inner(MergedSchema::of(description, parts)));
            }
        }
        for (keyword, branches) in merged.choices(description) {
            let keyword = if merged.is_nullable() { "anyOf" } else { choice_keyword(keyword, &branches) };
            let null = merged.is_nullable().then(|| json!({"type": "null"}));
            keywords::add(&mut schema, keyword, branches.into_iter().map(&mut inner).chain(null).collect());
        }
        schema
    }

    /// Returns how many schemas a value of `node` may be validated against. Drops its choices if that is too many.
    fn limit_branches(&mut self, node: usize, depth: usize, tries: &mut [Option<usize>]) -> usize {
        if let Some(count) = tries[node].or((depth > MAX_SCHEMA_DEPTH).then_some(MAX_BRANCHES)) {
            return count;
        }
        // A choice that refers back to this node sees this count, and so exceeds the limit.
        tries[node] = Some(MAX_BRANCHES);
        let schema = &self.nodes[node].schema;
        let owners = std::iter::once(schema).chain(schema["allOf"].as_array().into_iter().flatten());
        let lists = owners.flat_map(|owner| [&owner["oneOf"], &owner["anyOf"]]).filter_map(Value::as_array);
        let branches: Vec<usize> = lists.flatten().filter_map(placeholder_node).collect();
        let mut count =
            1 + branches.into_iter().map(|branch| self.limit_branches(branch, depth + 1, tries)).sum::<usize>();
        if let (true, Value::Object(schema)) = (count > MAX_BRANCHES, &mut self.nodes[node].schema) {
            schema.retain(|keyword, _| !["oneOf", "anyOf", "allOf"].contains(&keyword.as_str()));
            let why = format!("it is circular, or has more than {MAX_BRANCHES} branches");
            self.skipped_checks.insert(("the check of a `oneOf` or `anyOf`".into(), why));
            count = 1;
        }
        tries[node] = Some(count);
        count
    }

    fn subschema(&mut self, merged: MergedSchema<'a>, depth: usize) -> Value {
        let about = keywords::describe_value(self.description, merged.first("description"), merged.first("default"));
        self.note_ref_error(&merged);
        let identity = merged.identity();
        let node = self.node_by_identity.get(&identity).copied().unwrap_or_else(|| self.enqueue(merged, depth));
        self.node_by_identity.insert(identity, node);
        self.placeholder(node, about)
    }

    fn note_ref_error(&mut self, merged: &MergedSchema<'a>) {
        self.skipped_checks.extend(merged.ref_error.clone().map(|why| ("the check of a schema".into(), why)));
    }

    fn enqueue(&mut self, merged: MergedSchema<'a>, depth: usize) -> usize {
        self.nodes.push(SchemaNode { schema: Value::Null, name: merged.name, uses: 0 });
        self.queue.push_back((self.nodes.len() - 1, merged, depth));
        self.nodes.len() - 1
    }

    fn placeholder(&mut self, node: usize, about: Option<String>) -> Value {
        self.nodes[node].uses += 1;
        [("$ref", node.into())].into_iter().chain(about.map(|about| ("description", Value::from(about)))).collect()
    }

    fn resolve_placeholders(&self, value: &mut Value, definitions: &mut Definitions) {
        let Some(index) = placeholder_node(value) else {
            return match value {
                Value::Array(items) => items.iter_mut().for_each(|item| self.resolve_placeholders(item, definitions)),
                Value::Object(fields) => {
                    fields.values_mut().for_each(|field| self.resolve_placeholders(field, definitions))
                }
                Value::String(text) => drop(self.description.spend_on_text(text)),
                _ => {}
            };
        };
        let node = &self.nodes[index];
        let mut schema = json!({});
        if self.description.spend(1)
            && (node.uses == 1 || self.remaining_after_inlining(&node.schema, MAX_INLINED_VALUES).is_some())
        {
            schema = node.schema.clone();
            self.resolve_placeholders(&mut schema, definitions);
        } else {
            if let Some(kind) = node.schema.get("type") {
                schema["type"] = kind.clone();
            }
            schema["$ref"] = format!("#/$defs/{}", definitions.name(index, node.name)).into();
        }
        if let (Value::Object(schema), Value::Object(beside)) = (&mut schema, value.take()) {
            schema.extend(beside.into_iter().filter(|(keyword, _)| keyword != "$ref"));
        }
        *value = schema;
    }

    /// Returns what is left of `room` once `value` is fully inlined. A recursive schema never fits.
    fn remaining_after_inlining(&self, value: &Value, room: usize) -> Option<usize> {
        let room = room.checked_sub(1)?;
        match (placeholder_node(value), value) {
            (Some(node), _) => self.remaining_after_inlining(&self.nodes[node].schema, room),
            (_, Value::Array(items)) => {
                items.iter().try_fold(room, |room, item| self.remaining_after_inlining(item, room))
            }
            (_, Value::Object(fields)) => {
                fields.values().try_fold(room, |room, field| self.remaining_after_inlining(field, room))
            }
            _ => Some(room),
        }
    }
}

impl Definitions {
    fn name(&mut self, node: usize, wanted: Option<&str>) -> &str {
        self.names.entry(node).or_insert_with(|| {
            let wanted = names::snake_case(&shorten(wanted.unwrap_or_default(), 100));
            let mut name = if wanted.is_empty() { "schema".into() } else { wanted };
            while !self.taken.insert(name.clone()) {
                name = format!("{name}_{node}");
            }
            name
        })
    }
}

/// Relaxes `oneOf` to `anyOf`. Real branches often overlap, more so with checks left out, so a strict `oneOf` would
/// reject values that the API accepts. It is kept where it only says which fields exclude each other.
pub(super) fn choice_keyword(stated: &'static str, branches: &[MergedSchema<'_>]) -> &'static str {
    let keywords =
        branches.iter().flat_map(MergedSchema::parts).filter_map(|part| part.as_object()).flat_map(Map::keys);
    let only_requires = keywords.into_iter().all(|keyword| keyword == "required");
    if only_requires { stated } else { "anyOf" }
}

fn placeholder_node(value: &Value) -> Option<usize> {
    value.get("$ref")?.as_u64()?.try_into().ok()
}
