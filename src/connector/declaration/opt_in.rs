//! Uses of a connector's tools that must be granted by name, such as a model provider's own web search.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use indexmap::IndexMap;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::checks::NAME_HINT;
use super::format::{BodyType, OptInDecl};
use crate::connector::validation::CompiledSchema;
use crate::connector::{Tool, ToolArgs};
use crate::model::problem::{KeyPath, Problems};
use crate::model::request::Request;
use crate::model::text::{is_valid_id, quote, shorten};

/// Each item or field is checked alone. With more than this none is dropped, and the call is checked as it came.
const MAX_CHECKED_ALONE: usize = 100;

#[derive(Clone, Debug)]
pub struct OptIn {
    pub description: String,
    unless: CompiledSchema,
    drop_items: Vec<String>,
    drop_fields: Option<CompiledSchema>,
}

impl OptIn {
    pub fn is_needed_for(&self, args: &ToolArgs) -> bool {
        self.unless.is_valid(args) != Ok(true)
    }

    /// Removes what the declaration would rather drop than refuse, from `args` and from the `raw` request that has them.
    /// Returns the items, and the names of the fields.
    pub fn drop_unwanted(&self, tool: &Tool, args: &mut ToolArgs, mut raw: Option<&mut Request>) -> Vec<String> {
        let mut dropped = Vec::new();
        // A `shape` has already made the request's values from all of the arguments.
        let Some(args) = args.as_object_mut().filter(|_| !tool.is_shaped()) else { return dropped };
        for name in &self.drop_items {
            dropped.extend(self.drop_items_of(name, tool, args, raw.as_deref_mut()).unwrap_or_default());
        }
        dropped.extend(self.drop_fields_of(tool, args, raw).unwrap_or_default());
        dropped
    }

    fn drop_items_of(
        &self,
        name: &str,
        tool: &Tool,
        args: &mut Map<String, Value>,
        raw: Option<&mut Request>,
    ) -> Option<Vec<String>> {
        let (header, list) = (header_of(tool, name)?, args.get(name)?.as_str()?);
        let is_harmless = |item: &&str| !self.is_needed_for(&json!({ name: item }));
        if is_harmless(&list) || list.split(',').count() > MAX_CHECKED_ALONE {
            return None;
        }
        let (kept, dropped): (Vec<&str>, Vec<&str>) = list.split(',').map(str::trim).partition(is_harmless);
        let (kept, dropped) = (kept.join(","), Vec::from_iter(dropped.into_iter().map(String::from)));
        let value = HeaderValue::from_str(&kept).ok()?;
        if kept.is_empty() {
            args.shift_remove(name);
            raw.and_then(|raw| raw.headers.remove(header));
        } else {
            args.insert(name.into(), kept.into());
            raw.and_then(|raw| raw.headers.insert(header, value));
        }
        Some(dropped)
    }

    fn drop_fields_of(
        &self,
        tool: &Tool,
        args: &mut Map<String, Value>,
        raw: Option<&mut Request>,
    ) -> Option<Vec<String>> {
        let names = self.drop_fields.as_ref().filter(|_| args.len() <= MAX_CHECKED_ALONE)?;
        tool.body.as_ref().filter(|body| body.kind == BodyType::Json && body.from.is_none())?;
        let unwanted = args.iter().filter(|(name, value)| {
            !tool.params.contains_key(*name)
                && names.is_valid(&name.as_str().into()) == Ok(true)
                && self.is_needed_for(&json!({ name.as_str(): value }))
        });
        let mut unwanted: Vec<String> = unwanted.map(|(name, _)| name.clone()).collect();
        unwanted.sort();
        unwanted.first()?;
        if let Some(raw) = raw {
            // The other values keep their bytes.
            let mut fields: IndexMap<String, &RawValue> = serde_json::from_slice(&raw.body).ok()?;
            unwanted.iter().try_for_each(|name| fields.shift_remove(name).map(drop))?;
            raw.body = serde_json::to_vec(&fields).ok()?.into();
        }
        args.retain(|name, _| !unwanted.contains(name));
        Some(unwanted)
    }

    /// A sentence to append to a message, which points at the first value in `args` that needs this opt-in.
    pub fn cause_hint(&self, args: &ToolArgs) -> String {
        let path = self.unless.errors(args).first().map(|error| error.instance_path().to_string());
        path.filter(|path| !path.is_empty())
            .map(|path| format!(" The cause is at {}.", quote(&path)))
            .unwrap_or_default()
    }
}

fn header_of<'a>(tool: &'a Tool, argument: &str) -> Option<&'a HeaderName> {
    tool.params.get(argument)?.format.header.as_ref()
}

pub(super) fn build(
    declared: IndexMap<String, OptInDecl>,
    tools: &IndexMap<String, Arc<Tool>>,
    problems: &mut Problems,
) -> IndexMap<String, OptIn> {
    let mut built = IndexMap::new();
    for (name, OptInDecl { description, unless, drop_items, drop_fields }) in declared {
        let at = KeyPath::default().name("opt_in").name(&name);
        if !is_valid_id(&name, "") || tools.contains_key(&name) {
            problems.add(at.clone(), format!("{} is an invalid name, or a tool's name", quote(&name)), NAME_HINT);
        }
        for stray in drop_items.iter().filter(|name| tools.values().all(|tool| header_of(tool, name).is_none())) {
            let message = format!("no tool sends {} in a header", quote(stray));
            problems.add(at.name("drop_items"), message, "Name an argument that has `in: header`.");
        }
        let mut compile = |key: &'static str, schema: Map<String, Value>| {
            let compiled = CompiledSchema::build(&schema.into()).map_err(|error| {
                let message = format!("invalid JSON Schema: {}", shorten(&error.to_string(), 200));
                problems.add(at.name(key), message, "Make it valid JSON Schema 2020-12.");
            });
            compiled.ok()
        };
        let drop_fields = drop_fields.and_then(|schema| compile("drop_fields", schema));
        if let Some(unless) = compile("unless", unless) {
            built.insert(name, OptIn { description: description.trim().into(), unless, drop_items, drop_fields });
        }
    }
    built
}
