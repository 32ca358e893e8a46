//! Collects a tool's arguments, input schema and `params` while its operation is converted.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::description::ApiDescription;
use super::note::ImportNote;
use super::operation::Operation;
use super::schemas::SchemaConverter;
use super::security::Security;
use super::{names, sanitize};
use crate::model::text::is_hidden;

/// A tool whose arguments are still being added.
pub(super) struct ToolBuilder<'d, 'a> {
    pub description: &'d ApiDescription<'a>,
    pub operation: &'d Operation<'a>,
    pub security: &'d Security<'a>,
    pub schemas: SchemaConverter<'d, 'a>,
    /// The placeholders in the path.
    pub path_placeholders: IndexSet<String>,
    /// The keywords of `input` other than `properties` and `required`.
    pub rules: Map<String, Value>,
    pub body: Option<Value>,
    pub properties: Map<String, Value>,
    required: Vec<String>,
    pub params: Map<String, Value>,
    pub notes: Vec<ImportNote>,
}

/// One parameter or body field, to be added as an argument.
pub(super) struct NewArgument<'n> {
    pub place: &'static str,
    /// The name that the upstream uses.
    pub name: &'n str,
    pub schema: Value,
    pub required: bool,
    /// The keys of its entry in `params`, other than `in` and `name`.
    pub detail: Map<String, Value>,
}

impl<'d, 'a> ToolBuilder<'d, 'a> {
    pub fn new(
        description: &'d ApiDescription<'a>,
        operation: &'d Operation<'a>,
        security: &'d Security<'a>,
        path_placeholders: IndexSet<String>,
    ) -> Self {
        Self {
            description,
            operation,
            security,
            schemas: SchemaConverter::new(description),
            path_placeholders,
            rules: Map::new(),
            body: None,
            properties: Map::new(),
            required: Vec::new(),
            params: Map::new(),
            notes: Vec::new(),
        }
    }

    pub fn has_argument(&self, name: &str) -> bool {
        self.properties.contains_key(name)
    }

    fn is_name_available(&self, name: &str) -> bool {
        !self.has_argument(name) && !name.is_empty() && !name.contains(is_hidden)
    }

    /// Returns the argument's name. If the upstream's name is taken, its place is appended, as in `id_query`.
    pub fn add_argument(&mut self, NewArgument { place, name, schema, required, detail }: NewArgument<'_>) -> String {
        let argument = if self.is_name_available(name) {
            name.into()
        } else {
            let wanted = format!("{}_{place}", sanitize::line(name));
            names::unique(&wanted, |name| self.description.spend(1) && !self.is_name_available(name))
        };
        let default_place = match self.operation.method.as_str() {
            _ if self.path_placeholders.contains(name) => "path",
            "GET" | "HEAD" => "query",
            _ => "body",
        };
        let mut entry = Map::new();
        entry.extend((place != default_place).then(|| ("in".into(), place.into())));
        entry.extend((argument != name).then(|| ("name".into(), name.into())));
        entry.extend(detail);
        match entry.len() {
            0 => {}
            1 if place != default_place => drop(self.params.insert(argument.clone(), place.into())),
            _ => drop(self.params.insert(argument.clone(), entry.into())),
        }
        self.required.extend(required.then(|| argument.clone()));
        self.properties.insert(argument.clone(), schema);
        argument
    }

    /// Returns an unused name for an argument that the importer adds itself.
    pub fn unique_name(&self, wanted: &str, is_reserved: impl Fn(&str) -> bool) -> String {
        names::unique(wanted, |name| self.description.spend(1) && (!self.is_name_available(name) || is_reserved(name)))
    }

    pub fn note_left_out(&mut self, what: &str, why: &str) {
        self.notes.push(ImportNote::left_out(format!("{}: {what}", self.operation.name), why));
    }

    pub fn take_input_schema(&mut self) -> Value {
        let mut input = Map::from_iter([
            ("properties".into(), std::mem::take(&mut self.properties).into()),
            ("required".into(), std::mem::take(&mut self.required).into()),
        ]);
        input.append(&mut self.rules);
        let mut input = input.into();
        remove_empty_fields(&mut input);
        self.schemas.link(&mut input);
        for (what, why) in std::mem::take(&mut self.schemas.skipped_checks) {
            self.note_left_out(&what, &why);
        }
        input
    }
}

pub(super) fn remove_empty_fields(map: &mut Value) {
    if let Value::Object(fields) = map {
        fields.retain(|_, field| ![json!(null), json!(""), json!([]), json!({})].contains(field));
    }
}
