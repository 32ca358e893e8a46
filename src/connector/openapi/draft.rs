//! Collects a tool's arguments, input schema and `params` while its operation is converted.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::description::Description;
use super::note::Note;
use super::operation::Operation;
use super::schemas::Schemas;
use super::{names, prose};
use crate::model::text::is_hidden;

/// A tool whose arguments are still being added.
pub(super) struct Draft<'d, 'a> {
    pub description: &'d Description<'a>,
    pub operation: &'d Operation<'a>,
    pub schemas: Schemas<'d, 'a>,
    /// The placeholders in the path.
    pub slots: IndexSet<String>,
    /// The keywords of `input` other than `properties` and `required`.
    pub rules: Map<String, Value>,
    pub body: Option<Value>,
    pub properties: Map<String, Value>,
    required: Vec<String>,
    pub params: Map<String, Value>,
    pub notes: Vec<Note>,
}

/// One parameter or body field, to be added as an argument.
pub(super) struct Argument<'n> {
    pub place: &'static str,
    /// The name that the upstream uses.
    pub name: &'n str,
    pub schema: Value,
    pub required: bool,
    /// The keys of its entry in `params`, other than `in` and `name`.
    pub detail: Map<String, Value>,
}

impl<'d, 'a> Draft<'d, 'a> {
    pub fn new(description: &'d Description<'a>, operation: &'d Operation<'a>, slots: IndexSet<String>) -> Self {
        Self {
            description,
            operation,
            schemas: Schemas::new(description),
            slots,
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

    fn is_free(&self, name: &str) -> bool {
        !self.has_argument(name) && !name.is_empty() && !name.contains(is_hidden)
    }

    /// Returns the argument's name. If the upstream's name is taken, its place is appended, as in `id_query`.
    pub fn add(&mut self, Argument { place, name, schema, required, detail }: Argument<'_>) -> String {
        let argument = if self.is_free(name) {
            name.into()
        } else {
            let wanted = format!("{}_{place}", prose::line(name));
            names::free(&wanted, |name| self.description.spend(1) && !self.is_free(name))
        };
        let default_place = match self.operation.method.as_str() {
            _ if self.slots.contains(name) => "path",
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
    pub fn free_name(&self, wanted: &str, is_reserved: impl Fn(&str) -> bool) -> String {
        names::free(wanted, |name| self.description.spend(1) && (!self.is_free(name) || is_reserved(name)))
    }

    pub fn leave_out(&mut self, what: &str, why: &str) {
        self.notes.push(Note::left_out(format!("{}: {what}", self.operation.name), why));
    }

    pub fn input(&mut self) -> Value {
        let mut input = Map::from_iter([
            ("properties".into(), std::mem::take(&mut self.properties).into()),
            ("required".into(), std::mem::take(&mut self.required).into()),
        ]);
        input.append(&mut self.rules);
        let mut input = input.into();
        drop_empty(&mut input);
        self.schemas.link(&mut input);
        for (what, why) in std::mem::take(&mut self.schemas.unchecked) {
            self.leave_out(&what, &why);
        }
        input
    }
}

pub(super) fn drop_empty(map: &mut Value) {
    if let Value::Object(fields) = map {
        fields.retain(|_, field| ![json!(null), json!(""), json!([]), json!({})].contains(field));
    }
}
