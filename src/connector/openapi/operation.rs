//! The operations that a description lists.

use indexmap::IndexSet;
use serde_json::Value;

use super::description::Description;
use super::{Note, names};
use crate::model::text::{quote, shorten};

const METHODS: [&str; 8] = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];

pub(super) struct Operation<'a> {
    /// The tool's name.
    pub name: String,
    /// In upper case.
    pub method: String,
    pub path: &'a str,
    /// What the path gives to all its operations.
    pub shared: &'a Value,
    pub own: &'a Value,
}

pub(super) fn list<'a>(
    description: &Description<'a>,
    notes: &mut IndexSet<Note>,
) -> Result<Vec<Operation<'a>>, String> {
    let mut operations = Vec::new();
    for (path, item) in description.entries(&description.root["paths"]).filter(|(key, _)| !key.starts_with("x-")) {
        match description.resolve(item) {
            Ok(shared) => operations.extend(description.entries(shared).filter_map(|(key, own)| {
                let method = METHODS.iter().find(|method| method.eq_ignore_ascii_case(key))?.to_uppercase();
                description.spend_on_text(own["operationId"].as_str().unwrap_or(path));
                Some(Operation { name: String::new(), method, path, shared, own })
            })),
            Err(why) => drop(notes.insert(Note::left_out(format!("the path {}", quote(path)), why))),
        }
    }
    description.check_effort()?;
    if operations.is_empty() && notes.is_empty() {
        return Err("the description has no operation under `paths`".into());
    }
    for key in ["webhooks", "x-webhooks"].into_iter().filter(|key| description.root[key].is_object()) {
        notes.insert(Note::left_out(format!("`{key}`"), "the API sends these requests, and does not take them"));
    }
    names::name_tools(&mut operations);
    Ok(operations)
}

impl<'a> Operation<'a> {
    pub fn id(&self) -> Option<&'a str> {
        self.own["operationId"].as_str()
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.id() == Some(name)
    }

    pub fn tags(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.own["tags"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn has_tag(&self, wanted: &str) -> bool {
        self.tags().any(|tag| tag.to_lowercase() == wanted.to_lowercase())
    }

    pub fn label(&self) -> String {
        format!("{} ({} {})", self.name, self.method, shorten(self.path, 200))
    }
}
