//! From one operation to one tool.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::description::Description;
use super::operation::Operation;
use super::schemas::Schemas;
use super::security::Security;
use super::servers::Servers;
use super::{Note, body, names, parameters, prose};
use crate::connector::Template;
use crate::model::text::is_hidden;

/// Checking a declaration compares each argument of a tool with every other.
const MOST_ARGUMENTS: usize = 1000;

pub(super) struct Tool {
    pub declared: Value,
    pub host: String,
    pub notes: Vec<Note>,
}

/// A tool while its arguments are gathered.
pub(super) struct Draft<'d, 'a> {
    pub description: &'d Description<'a>,
    pub operation: &'d Operation<'a>,
    pub schemas: Schemas<'d, 'a>,
    /// The placeholders in the path.
    pub slots: IndexSet<String>,
    /// Keywords of `input` beside `properties` and `required`.
    pub rules: Map<String, Value>,
    pub body: Option<Value>,
    properties: Map<String, Value>,
    required: Vec<String>,
    params: Map<String, Value>,
    notes: Vec<Note>,
}

/// One value of a request.
pub(super) struct Argument<'n> {
    pub place: &'static str,
    /// What the upstream calls it.
    pub name: &'n str,
    pub schema: Value,
    pub required: bool,
    /// Keys of its entry in `params`, beside `in` and `name`.
    pub detail: Map<String, Value>,
}

pub(super) fn tool<'a>(
    description: &Description<'a>,
    operation: &Operation<'a>,
    servers: &Servers,
    security: &Security<'a>,
) -> Result<Tool, String> {
    if operation.method == "TRACE" {
        return Err("TRACE would echo the credential".into());
    }
    if !operation.own.is_object() || operation.own.get("$ref").is_some() {
        return Err("the operation is not written out in its place".into());
    }
    // Anything else would run on from the host's name.
    if !operation.path.starts_with('/') {
        return Err("its path does not start with `/`".into());
    }
    let base = servers.base(description, operation)?;
    // A fragment only serves to list one path twice.
    let path = operation.path.split('#').next().unwrap_or_default();
    let url = format!("{}{}{path}", base.origin, base.path);
    description.spend_on_text(&url);

    let mut draft = Draft::new(description, operation, Template::parse(path)?.slots().map(String::from).collect());
    let parameters = parameters::list(description, operation)?;
    parameters::add(&mut draft, &parameters, security)?;
    body::add(&mut draft, &parameters)?;
    if draft.properties.len() > MOST_ARGUMENTS {
        return Err(format!("it has more than {MOST_ARGUMENTS} arguments"));
    }
    if operation.own.get("callbacks").is_some() {
        draft.leave_out("its callbacks", "the API sends these requests, and does not take them");
    }
    if servers.replaces_own(operation) {
        draft.leave_out("its own server", "`--server` replaces it");
    }
    if !security.serves(description, operation) {
        draft.leave_out("its security scheme", "the connector's `auth` is another, which the API may refuse");
    }
    if !base.origin.tls {
        let text = format!("{} has no TLS, so it can be granted only if it is in `egress.allow_private`", base.origin);
        draft.notes.push(Note::Remark(text));
    }

    let about = Some(about(operation)).filter(|about| description.spend_on_text(about));
    let mut declared = json!({
        "name": operation.name,
        "description": about,
        "method": operation.method,
        "url": url,
        "input": draft.input(),
        "params": draft.params,
        "headers": accept(description, operation),
        "body": draft.body,
        "scopes": security.scopes(description, operation),
    });
    drop_empty(&mut declared);
    Ok(Tool { declared, host: base.origin.pattern().to_string(), notes: draft.notes })
}

impl<'d, 'a> Draft<'d, 'a> {
    fn new(description: &'d Description<'a>, operation: &'d Operation<'a>, slots: IndexSet<String>) -> Self {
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

    /// Gives the argument's name, which has its place added if the upstream's name is taken.
    pub fn add(&mut self, Argument { place, name, schema, required, detail }: Argument<'_>) -> String {
        let argument = if self.is_free(name) {
            name.into()
        } else {
            let wanted = format!("{}_{place}", prose::line(name));
            names::free(&wanted, |name| self.description.spend(1) && !self.is_free(name))
        };
        let usual = match self.operation.method.as_str() {
            _ if self.slots.contains(name) => "path",
            "GET" | "HEAD" => "query",
            _ => "body",
        };
        let mut entry = Map::new();
        entry.extend((place != usual).then(|| ("in".into(), place.into())));
        entry.extend((argument != name).then(|| ("name".into(), name.into())));
        entry.extend(detail);
        match entry.len() {
            0 => {}
            1 if place != usual => drop(self.params.insert(argument.clone(), place.into())),
            _ => drop(self.params.insert(argument.clone(), entry.into())),
        }
        self.required.extend(required.then(|| argument.clone()));
        self.properties.insert(argument.clone(), schema);
        argument
    }

    /// A name for an argument that the description does not have.
    pub fn free_name(&self, wanted: &str, is_reserved: impl Fn(&str) -> bool) -> String {
        names::free(wanted, |name| self.description.spend(1) && (!self.is_free(name) || is_reserved(name)))
    }

    pub fn leave_out(&mut self, what: &str, why: &str) {
        self.notes.push(Note::left_out(format!("{}: {what}", self.operation.name), why));
    }

    fn input(&mut self) -> Value {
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

/// The summary comes first, since `nh list` shows one line.
fn about(operation: &Operation<'_>) -> String {
    let text = |key: &str| prose::text(&operation.own[key]).or_else(|| prose::text(&operation.shared[key]));
    let mut paragraphs: Vec<String> = text("summary").into_iter().chain(text("description")).collect();
    paragraphs.dedup();
    let warning = if operation.own["deprecated"] == true { "(Deprecated) " } else { "" };
    format!("{warning}{}", paragraphs.join("\n\n")).trim_end().into()
}

/// Asks for JSON where the answer comes in other forms too.
fn accept<'a>(description: &Description<'a>, operation: &Operation<'a>) -> Option<Value> {
    let offered: Vec<&str> = if description.is_swagger {
        let types = operation.own.get("produces").unwrap_or(&description.root["produces"]);
        description.items(types).iter().filter_map(Value::as_str).collect()
    } else {
        let (_, answer) =
            description.entries(&operation.own["responses"]).find(|(status, _)| status.starts_with('2'))?;
        description.entries(&description.resolve(answer).ok()?["content"]).map(|(kind, _)| kind).collect()
    };
    (offered.len() > 1 && offered.contains(&"application/json")).then(|| json!({"Accept": "application/json"}))
}

pub(super) fn drop_empty(map: &mut Value) {
    if let Value::Object(fields) = map {
        fields.retain(|_, field| ![json!(null), json!(""), json!([]), json!({})].contains(field));
    }
}
