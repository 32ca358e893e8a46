//! Converts one operation into one tool declaration.

use serde_json::{Value, json};

use super::description::ApiDescription;
use super::note::ImportNote;
use super::operation::Operation;
use super::path::PathTemplate;
use super::scopes::{self, Scopes};
use super::security::Security;
use super::servers::Servers;
use super::tool_builder::{ToolBuilder, remove_empty_fields};
use super::{body, parameters, sanitize, side_effects};

/// Validating a declaration takes time that is quadratic in a tool's number of arguments.
const MAX_ARGUMENTS: usize = 1000;

pub(super) struct ImportedTool {
    pub declared: Value,
    pub host: String,
    pub notes: Vec<ImportNote>,
}

pub(super) fn build<'a>(
    description: &ApiDescription<'a>,
    operation: &Operation<'a>,
    servers: &Servers,
    security: &Security<'a>,
    scopes: &Scopes<'a>,
) -> Result<ImportedTool, String> {
    if operation.method == "TRACE" {
        return Err("TRACE would echo the credential".into());
    }
    if !operation.object.is_object() || operation.object.get("$ref").is_some() {
        return Err("the operation is not an inline object".into());
    }
    // Without the slash, the path would become part of the host name.
    if !operation.path.starts_with('/') {
        return Err("its path does not start with `/`".into());
    }
    let base = servers.base(description, operation)?;
    let parameters = parameters::list(description, operation)?;
    let path = PathTemplate::new(description, operation.path, &parameters)?;
    let url = format!("{}{}{}", base.origin, base.path, path.text);
    description.spend_on_text(&url);

    let mut draft = ToolBuilder::new(description, operation, security, path.placeholders);
    parameters::add(&mut draft, &parameters, &path.multi_segment)?;
    body::add(&mut draft, &parameters)?;
    if draft.properties.len() > MAX_ARGUMENTS {
        return Err(format!("it has more than {MAX_ARGUMENTS} arguments"));
    }
    if operation.object.get("callbacks").is_some() {
        draft.note_left_out("its callbacks", "the API sends these requests, and does not receive them");
    }
    if servers.overrides_operation_server(operation) {
        draft.note_left_out("its own server", "`--server` replaces it");
    }
    if !security.satisfies(description, operation) {
        draft.note_left_out(
            "its security scheme",
            "the connector's `auth` uses a different one, which the API may refuse",
        );
    }
    if !base.origin.tls {
        let text = format!("{} has no TLS, so it can be granted only if it is in `egress.allow_private`", base.origin);
        draft.notes.push(ImportNote::Remark(text));
    }

    let alternatives = security.scope_alternatives(description, operation);
    let is_get = matches!(operation.method.as_str(), "GET" | "HEAD");
    let needs_write_scope = !alternatives.is_empty()
        && alternatives.iter().all(|one| !one.is_empty() && one.iter().all(|scope| scopes::is_for_writes(scope)));
    let is_writing_get = is_get && side_effects::changes_something(operation, needs_write_scope);
    if is_writing_get {
        let text = format!("{} seems to change something, so it has `kind: write`", operation.label());
        draft.notes.push(ImportNote::Remark(text));
    }
    let scopes = scopes.narrowest(alternatives, operation, is_get && !is_writing_get, &mut draft.notes);

    let about = Some(tool_description(operation)).filter(|about| description.spend_on_text(about));
    let mut declared = json!({
        "name": operation.name,
        "description": about,
        "method": operation.method,
        "kind": is_writing_get.then_some("write"),
        "url": url,
        "input": draft.take_input_schema(),
        "params": draft.params,
        "headers": accept_header(description, operation),
        "body": draft.body,
        "scopes": Vec::from_iter(scopes),
    });
    remove_empty_fields(&mut declared);
    Ok(ImportedTool { declared, host: base.origin.pattern().to_string(), notes: draft.notes })
}

/// Builds the tool's description. The summary comes first, since `nh list` shows only one line.
fn tool_description(operation: &Operation<'_>) -> String {
    let text = |key: &str| sanitize::text(&operation.object[key]).or_else(|| sanitize::text(&operation.path_item[key]));
    let mut paragraphs: Vec<String> = text("summary").into_iter().chain(text("description")).collect();
    paragraphs.dedup();
    let warning = if operation.object["deprecated"] == true { "(Deprecated) " } else { "" };
    format!("{warning}{}", paragraphs.join("\n\n")).trim_end().into()
}

/// Returns an `Accept` header that asks for JSON, if the response is offered in other media types too.
fn accept_header<'a>(description: &ApiDescription<'a>, operation: &Operation<'a>) -> Option<Value> {
    let offered: Vec<&str> = if description.is_swagger {
        let types = operation.object.get("produces").unwrap_or(&description.root["produces"]);
        description.items(types).iter().filter_map(Value::as_str).collect()
    } else {
        let (_, response) =
            description.entries(&operation.object["responses"]).find(|(status, _)| status.starts_with('2'))?;
        description.entries(&description.resolve(response).ok()?["content"]).map(|(kind, _)| kind).collect()
    };
    (offered.len() > 1 && offered.contains(&"application/json")).then(|| json!({"Accept": "application/json"}))
}
