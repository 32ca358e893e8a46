//! A view of one schema that merges all the parts joined by `$ref` and `allOf`. Each part is visited once, so cyclic
//! or repeated references cost no more than the file's size.

use std::collections::HashSet;
use std::ptr;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::description::ApiDescription;

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
const ANNOTATIONS: [&str; 10] =
    ["$ref", "allOf", "description", "title", "nullable", "readOnly", "example", "examples", "default", "deprecated"];

pub(super) struct MergedSchema<'a> {
    /// Outermost first.
    parts: Vec<&'a Value>,
    /// The last path segment of its first `$ref`.
    pub name: Option<&'a str>,
    /// The error, if a `$ref` could not be resolved.
    pub ref_error: Option<String>,
}

pub(super) struct ObjectFields<'a> {
    pub properties: IndexMap<&'a str, MergedSchema<'a>>,
    pub required: IndexSet<&'a str>,
}

impl<'a> MergedSchema<'a> {
    pub fn of(description: &ApiDescription<'a>, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut merged = Self { parts: Vec::new(), name: None, ref_error: None };
        let (mut waiting, mut seen): (Vec<_>, _) = (schemas.into_iter().collect(), HashSet::new());
        waiting.reverse();
        while let Some(part) = waiting.pop().filter(|_| description.spend(2)) {
            if !seen.insert(ptr::from_ref(part)) {
                continue;
            }
            description.spend(part.as_object().map_or(0, |keywords| keywords.len() / 4));
            merged.parts.push(part);
            waiting.extend(description.items(&part["allOf"]).iter().rev());
            if let Some(reference) = part["$ref"].as_str() {
                merged.name = merged.name.or(reference.rsplit('/').next());
                waiting.extend(description.ref_target(reference).map_err(|why| merged.ref_error = Some(why)));
            }
        }
        merged
    }

    /// Returns a key that is equal for every use of one schema, whatever annotations each use adds.
    pub fn identity(&self) -> (Vec<*const Value>, bool) {
        let constrains = |part: &&&Value| {
            part.as_object().is_none_or(|keywords| keywords.keys().any(|key| !ANNOTATIONS.contains(&key.as_str())))
        };
        (self.parts.iter().filter(constrains).map(|part| ptr::from_ref(*part)).collect(), self.is_nullable())
    }

    pub fn parts(&self) -> &[&'a Value] {
        &self.parts
    }

    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    pub fn first(&self, keyword: &str) -> &'a Value {
        self.all(keyword).next().unwrap_or(&Value::Null)
    }

    pub fn is_nullable(&self) -> bool {
        self.first("nullable") == true || self.first("x-nullable") == true
    }

    pub fn is_binary(&self) -> bool {
        self.first("format") == "binary"
            || self.first("type") == "file"
            || self.first("contentMediaType").is_string() && self.first("contentEncoding").is_null()
    }

    /// Returns the types that every part allows, ignoring `nullable`. An empty list means any type.
    pub fn types(&self) -> Vec<&'static str> {
        let allows = |stated: &Value, kind: &str| {
            let names = stated.as_array().map_or(std::slice::from_ref(stated), Vec::as_slice);
            let mut names =
                names.iter().take(TYPES.len()).filter_map(|name| name.as_str().or(name.as_null().map(|()| "null")));
            names.any(|name| {
                name.eq_ignore_ascii_case(kind) || matches!((name, kind), ("file", "string") | ("number", "integer"))
            })
        };
        let stated: Vec<_> = self.all("type").filter(|stated| !stated.is_null()).collect();
        let mut types = TYPES.to_vec();
        types.retain(|kind| !stated.is_empty() && stated.iter().all(|stated| allows(stated, kind)));
        if types.contains(&"number") {
            types.retain(|kind| *kind != "integer");
        }
        types
    }

    pub fn is_object(&self) -> bool {
        match self.types()[..] {
            [] => self.first("properties").is_object(),
            ["object"] | ["object", "null"] => true,
            _ => false,
        }
    }

    /// Returns the fields that a request may hold: a `readOnly` field is neither offered nor required.
    pub fn fields(&self, description: &ApiDescription<'a>) -> ObjectFields<'a> {
        let mut parts = IndexMap::<_, Vec<_>>::new();
        for (name, schema) in self.all("properties").flat_map(|properties| description.entries(properties)) {
            parts.entry(name).or_default().push(schema);
        }
        let (hidden, properties): (IndexMap<_, _>, _) = (parts.into_iter())
            .map(|(name, parts)| (name, Self::of(description, parts)))
            .partition(|(_, field)| field.all("readOnly").any(|flag| flag == true));
        let required = self.all("required").flat_map(|names| description.items(names)).filter_map(Value::as_str);
        let required = required.filter(|name| description.spend_on_text(name) && !hidden.contains_key(name));
        ObjectFields { required: required.collect(), properties }
    }

    /// Returns each `oneOf` and `anyOf` with its branches, unless one branch is already a part of this schema: a
    /// subtype's `allOf` often refers back to the list of subtypes.
    pub fn choices(&self, description: &ApiDescription<'a>) -> Vec<(&'static str, Vec<Self>)> {
        let lists = ["oneOf", "anyOf"].into_iter().flat_map(|key| self.all(key).map(move |list| (key, list)));
        let is_part = |branch: &'a Value| {
            description.spend(self.parts.len() / 8);
            description.resolve(branch).is_ok_and(|target| self.parts.iter().any(|part| ptr::eq(*part, target)))
        };
        (lists.map(|(key, list)| (key, description.items(list))))
            .filter(|(_, branches)| !branches.is_empty() && !branches.iter().any(is_part))
            .map(|(key, branches)| (key, branches.iter().map(|branch| Self::of(description, [branch])).collect()))
            .collect()
    }
}
