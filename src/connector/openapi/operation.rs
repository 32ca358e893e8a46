//! Lists the operations of a description, and gives each a tool name.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::description::ApiDescription;
use super::names::snake_case;
use super::note::ImportNote;
use crate::model::path::glob_matches;
use crate::model::text::{hex, quote, shorten};

const METHODS: [&str; 8] = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];
const MAX_TOOL_NAME_BYTES: usize = 128;

#[derive(Clone)]
pub(super) struct Operation<'a> {
    /// The tool's name.
    pub name: String,
    /// In upper case.
    pub method: String,
    pub path: &'a str,
    /// The Path Item Object, whose fields apply to all operations on the path.
    pub path_item: &'a Value,
    /// The Operation Object.
    pub object: &'a Value,
}

pub(super) fn list<'a>(
    description: &ApiDescription<'a>,
    notes: &mut IndexSet<ImportNote>,
) -> Result<Vec<Operation<'a>>, String> {
    let mut operations = Vec::new();
    for (path, item) in description.entries(&description.root["paths"]).filter(|(key, _)| !key.starts_with("x-")) {
        match description.resolve(item) {
            Ok(path_item) => operations.extend(description.entries(path_item).filter_map(|(key, object)| {
                let method = METHODS.iter().find(|method| method.eq_ignore_ascii_case(key))?.to_uppercase();
                description.spend_on_text(object["operationId"].as_str().unwrap_or(path));
                Some(Operation { name: String::new(), method, path, path_item, object })
            })),
            Err(why) => drop(notes.insert(ImportNote::left_out(format!("the path {}", quote(path)), why))),
        }
    }
    description.check_work_limit()?;
    if operations.is_empty() && notes.is_empty() {
        return Err("the description has no operation under `paths`".into());
    }
    for key in ["webhooks", "x-webhooks"].into_iter().filter(|key| description.root[key].is_object()) {
        notes.insert(ImportNote::left_out(
            format!("`{key}`"),
            "the API sends these requests, and does not receive them",
        ));
    }
    name_tools(&mut operations);
    Ok(operations)
}

impl<'a> Operation<'a> {
    pub fn id(&self) -> Option<&'a str> {
        self.object["operationId"].as_str()
    }

    pub fn has_name(&self, pattern: &str) -> bool {
        glob_matches(pattern, &self.name) || self.id().is_some_and(|id| glob_matches(pattern, id))
    }

    pub fn tags(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.object["tags"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn has_tag(&self, pattern: &str) -> bool {
        self.tags().any(|tag| glob_matches(&pattern.to_lowercase(), &tag.to_lowercase()))
    }

    pub fn label(&self) -> String {
        format!("{} ({} {})", self.name, self.method, shorten(self.path, 200))
    }
}

/// Grants refer to tools by name, so no name depends on the order of the operations or on which are imported.
fn name_tools(operations: &mut [Operation<'_>]) {
    let mut name_counts = HashMap::<String, usize>::new();
    for operation in operations.iter_mut() {
        let by_id = operation.id().map(snake_case).filter(|name| !name.is_empty());
        operation.name = by_id
            .unwrap_or_else(|| snake_case(&format!("{} {}", operation.method, operation.path.replace('{', " by "))));
        *name_counts.entry(operation.name.clone()).or_default() += 1;
    }
    // All operations that share a name get a suffix, so a granted name never passes to another operation.
    for Operation { name, method, path, .. } in operations {
        if name.len() > MAX_TOOL_NAME_BYTES || name_counts.get(name.as_str()) != Some(&1) {
            let digest = Sha256::digest(format!("{method} {path}"));
            let suffix = hex(&digest[..4]);
            name.truncate(MAX_TOOL_NAME_BYTES - 1 - suffix.len());
            *name = format!("{name}_{suffix}");
        }
    }
}
