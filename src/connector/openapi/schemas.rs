//! Converts the schemas of one tool's arguments into a self-contained JSON Schema.
//!
//! Each is converted once, breadth first, with a `{"$ref": NUMBER}` placeholder for each subschema. Linking then
//! inlines a schema if it is small or used once, and otherwise puts it under `$defs`.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::description::Description;
use super::keywords::{self, Unchecked};
use super::merged::Merged;
use super::names;
use crate::model::text::shorten;

/// A schema beyond either of these two limits keeps only its type.
const MOST_SCHEMAS: usize = 2000;
const DEEPEST: usize = 16;
/// Nested `oneOf` and `anyOf` multiply the branches that one value is validated against.
const MOST_TRIES: usize = 2000;
/// A schema of up to this many JSON values is inlined even if it is used more than once.
const SMALL: usize = 32;

pub(super) struct Schemas<'d, 'a> {
    description: &'d Description<'a>,
    nodes: Vec<Node<'a>>,
    known: HashMap<(Vec<*const Value>, bool), usize>,
    waiting: VecDeque<(usize, Merged<'a>, usize)>,
    pub unchecked: Unchecked,
}

struct Node<'a> {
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

impl<'d, 'a> Schemas<'d, 'a> {
    pub fn new(description: &'d Description<'a>) -> Self {
        Self {
            description,
            nodes: Vec::new(),
            known: HashMap::new(),
            waiting: VecDeque::new(),
            unchecked: Unchecked::new(),
        }
    }

    /// An argument's own schema is never a reference, so that `nh docs` can show it. `text` describes it.
    pub fn argument(&mut self, merged: Merged<'a>, text: &Value) -> Value {
        let text = if text.is_string() { text } else { merged.first("description") };
        let about = keywords::about(self.description, text, merged.first("default"));
        self.note_gap(&merged);
        let node = self.enqueue(merged, 1);
        self.stand_in(node, about)
    }

    /// Resolves the placeholders in `input` that [`Self::argument`] returned.
    pub fn link(&mut self, input: &mut Value) {
        while let Some((node, merged, depth)) = self.waiting.pop_front() {
            self.nodes[node].schema = self.convert(&merged, node, depth).into();
        }
        let mut tries = vec![None; self.nodes.len()];
        for node in 0..self.nodes.len() {
            self.bound_choices(node, 0, &mut tries);
        }
        let mut definitions = Definitions::default();
        self.fill(input, &mut definitions);
        let mut done = 0;
        while let Some((node, name)) = definitions.names.get_index(done).map(|(node, name)| (*node, name.clone())) {
            let mut schema = self.nodes[node].schema.clone();
            self.fill(&mut schema, &mut definitions);
            input["$defs"][name] = schema;
            done += 1;
        }
    }

    fn convert(&mut self, merged: &Merged<'a>, node: usize, depth: usize) -> Map<String, Value> {
        let description = self.description;
        if depth > DEEPEST || depth > 1 && node >= MOST_SCHEMAS {
            let why =
                format!("a tool keeps {MOST_SCHEMAS} schemas, {DEEPEST} levels deep; the rest keep only their type");
            self.unchecked.insert(("the check of deeply nested fields".into(), why));
            return keywords::type_of(merged);
        }
        let mut schema = keywords::constraints(description, merged, &mut self.unchecked);
        let mut inner = |merged| self.inner(merged, depth + 1);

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
                schema.insert(keyword.into(), inner(Merged::of(description, parts)));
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
    fn bound_choices(&mut self, node: usize, depth: usize, tries: &mut [Option<usize>]) -> usize {
        if let Some(count) = tries[node].or((depth > DEEPEST).then_some(MOST_TRIES)) {
            return count;
        }
        // A choice that refers back to this node sees this count, and so exceeds the limit.
        tries[node] = Some(MOST_TRIES);
        let schema = &self.nodes[node].schema;
        let owners = std::iter::once(schema).chain(schema["allOf"].as_array().into_iter().flatten());
        let lists = owners.flat_map(|owner| [&owner["oneOf"], &owner["anyOf"]]).filter_map(Value::as_array);
        let branches: Vec<usize> = lists.flatten().filter_map(node_in).collect();
        let mut count =
            1 + branches.into_iter().map(|branch| self.bound_choices(branch, depth + 1, tries)).sum::<usize>();
        if let (true, Value::Object(schema)) = (count > MOST_TRIES, &mut self.nodes[node].schema) {
            schema.retain(|keyword, _| !["oneOf", "anyOf", "allOf"].contains(&keyword.as_str()));
            let why = format!("it is circular, or has more than {MOST_TRIES} branches");
            self.unchecked.insert(("the check of a `oneOf` or `anyOf`".into(), why));
            count = 1;
        }
        tries[node] = Some(count);
        count
    }

    fn inner(&mut self, merged: Merged<'a>, depth: usize) -> Value {
        let about = keywords::about(self.description, merged.first("description"), merged.first("default"));
        self.note_gap(&merged);
        let identity = merged.identity();
        let node = self.known.get(&identity).copied().unwrap_or_else(|| self.enqueue(merged, depth));
        self.known.insert(identity, node);
        self.stand_in(node, about)
    }

    fn note_gap(&mut self, merged: &Merged<'a>) {
        self.unchecked.extend(merged.gap.clone().map(|why| ("the check of a schema".into(), why)));
    }

    fn enqueue(&mut self, merged: Merged<'a>, depth: usize) -> usize {
        self.nodes.push(Node { schema: Value::Null, name: merged.name, uses: 0 });
        self.waiting.push_back((self.nodes.len() - 1, merged, depth));
        self.nodes.len() - 1
    }

    fn stand_in(&mut self, node: usize, about: Option<String>) -> Value {
        self.nodes[node].uses += 1;
        [("$ref", node.into())].into_iter().chain(about.map(|about| ("description", Value::from(about)))).collect()
    }

    fn fill(&self, value: &mut Value, definitions: &mut Definitions) {
        let Some(index) = node_in(value) else {
            return match value {
                Value::Array(items) => items.iter_mut().for_each(|item| self.fill(item, definitions)),
                Value::Object(fields) => fields.values_mut().for_each(|field| self.fill(field, definitions)),
                Value::String(text) => drop(self.description.spend_on_text(text)),
                _ => {}
            };
        };
        let node = &self.nodes[index];
        let mut schema = json!({});
        if self.description.spend(1) && (node.uses == 1 || self.room_after(&node.schema, SMALL).is_some()) {
            schema = node.schema.clone();
            self.fill(&mut schema, definitions);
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
    fn room_after(&self, value: &Value, room: usize) -> Option<usize> {
        let room = room.checked_sub(1)?;
        match (node_in(value), value) {
            (Some(node), _) => self.room_after(&self.nodes[node].schema, room),
            (_, Value::Array(items)) => items.iter().try_fold(room, |room, item| self.room_after(item, room)),
            (_, Value::Object(fields)) => fields.values().try_fold(room, |room, field| self.room_after(field, room)),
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
pub(super) fn choice_keyword(stated: &'static str, branches: &[Merged<'_>]) -> &'static str {
    let keywords = branches.iter().flat_map(Merged::parts).filter_map(|part| part.as_object()).flat_map(Map::keys);
    let only_requires = keywords.into_iter().all(|keyword| keyword == "required");
    if only_requires { stated } else { "anyOf" }
}

fn node_in(value: &Value) -> Option<usize> {
    value.get("$ref")?.as_u64()?.try_into().ok()
}
