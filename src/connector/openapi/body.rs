//! Converts an operation's request body into tool arguments.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::body_format::{
    BodyFormat, FORM, MULTIPART, RequestBody, base64_schema, choose, essence, format_of, with_description,
};
use super::merged_schema::{MergedSchema, ObjectFields};
use super::parameters::Parameter;
use super::tool_builder::{NewArgument, ToolBuilder, remove_empty_fields};
use super::{body_fields, keywords};
use crate::model::text::quote;

const MAX_MEDIA_TYPES: usize = 50;

pub(super) fn add<'a>(draft: &mut ToolBuilder<'_, 'a>, parameters: &[Parameter<'a>]) -> Result<(), String> {
    let (description, operation) = (draft.description, draft.operation.object);
    let consumes = description.items(operation.get("consumes").unwrap_or(&description.root["consumes"]));
    let consumes: Vec<&str> =
        consumes.iter().filter_map(Value::as_str).filter(|kind| description.spend_on_text(kind)).collect();
    let (declared, offered): (_, Vec<(&str, &Value)>) = match operation.get("requestBody") {
        Some(body) => {
            let body = description.resolve(body)?;
            (body, description.entries(&body["content"]).collect())
        }
        None => match parameters.iter().find(|parameter| parameter.place == "body") {
            Some(&Parameter { declared, .. }) if consumes.is_empty() => {
                (declared, vec![("application/json", declared)])
            }
            Some(&Parameter { declared, .. }) => (declared, consumes.iter().map(|kind| (*kind, declared)).collect()),
            None => return add_swagger_form(draft, parameters, &consumes),
        },
    };
    let offered = &offered[..offered.len().min(MAX_MEDIA_TYPES)];
    let bodies = offered.iter().map(|&(media_type, media)| {
        let schema = MergedSchema::of(description, [&media["schema"]]);
        RequestBody {
            format: format_of(media_type, &schema),
            media_type,
            schema,
            encoding: &media["encoding"],
            declared,
        }
    });
    let Some(mut body) = choose(description, bodies.collect()) else { return Ok(()) };
    if body.format == BodyFormat::Bytes && body.describes_json_instead() {
        let what = format!("a body of the type {}", quote(body.media_type));
        draft.note_left_out(&what, "its schema has named fields, so they are sent as JSON");
        (body.format, body.media_type) = (BodyFormat::Json, "application/json");
    }
    if body.format < BodyFormat::Text {
        return add_structured(draft, body);
    }
    if body.media_type.to_lowercase().starts_with("multipart/") {
        return Err(format!("a body of the type {} cannot be built", quote(body.media_type)));
    }
    let alike = offered.iter().map(|(kind, _)| *kind).filter(|kind| format_of(kind, &body.schema) == body.format);
    add_raw(draft, &body, &alike.collect());
    Ok(())
}

fn add_structured<'a>(draft: &mut ToolBuilder<'_, 'a>, body: RequestBody<'a>) -> Result<(), String> {
    let is_own_type = body.format == BodyFormat::Json && body.media_type != "application/json";
    let content_type = Some(body.media_type).filter(|kind| is_own_type && !kind.contains('*'));
    let mut detail = json!({"type": body.format.name(), "content_type": content_type});
    match body_fields::flatten(draft, &body) {
        Some((fields, choices)) => {
            detail["optional"] = body_fields::add(draft, &body, fields, choices)?.then_some(true).into()
        }
        None => {
            let (name, required) = (draft.unique_name("body", |_| false), body.declared["required"] == true);
            let schema = draft.schemas.argument(body.schema, &body.declared["description"]);
            detail["from"] = draft
                .add_argument(NewArgument { place: "body", name: &name, schema, required, detail: Map::new() })
                .into();
        }
    }
    draft.body = shortest_form(detail);
    Ok(())
}

fn add_raw(draft: &mut ToolBuilder<'_, '_>, body: &RequestBody<'_>, media_types: &IndexSet<&str>) {
    let text = body.declared.get("description").unwrap_or(body.schema.first("description"));
    let (name, required) = (draft.unique_name("body", |_| false), body.declared["required"] == true);
    let schema = match body.format {
        BodyFormat::Bytes => base64_schema(draft.description, text),
        _ => {
            with_description(json!({"type": "string"}), keywords::describe_value(draft.description, text, &Value::Null))
        }
    };
    let from = draft.add_argument(NewArgument { place: "body", name: &name, schema, required, detail: Map::new() });
    let exact = media_types.iter().find(|kind| !kind.contains('*'));
    if media_types.len() > 1 || exact.is_none() {
        let listed = media_types.iter().map(|kind| quote(kind)).collect::<Vec<_>>().join(", ");
        let schema = json!({"type": "string", "description": format!("The body's media type: {listed}.")});
        let (name, detail) = ("Content-Type", Map::new());
        draft.add_argument(NewArgument { place: "header", name, schema, required: false, detail });
    }
    let encoding = (body.format == BodyFormat::Bytes).then_some("base64");
    draft.body = shortest_form(json!({"type": "raw", "from": from, "content_type": exact, "encoding": encoding}));
}

/// In Swagger, each field of a form is a parameter.
fn add_swagger_form<'a>(
    draft: &mut ToolBuilder<'_, 'a>,
    parameters: &[Parameter<'a>],
    consumes: &[&str],
) -> Result<(), String> {
    let description = draft.description;
    let listed = || parameters.iter().filter(|parameter| parameter.place == "formData");
    let properties = listed().map(|field| (field.name, MergedSchema::of(description, [field.declared]))).collect();
    let required = listed().filter(|field| field.declared["required"] == true).map(|field| field.name).collect();
    let fields = ObjectFields { properties, required };
    if fields.properties.is_empty() {
        return Ok(());
    }
    let takes = |wanted| consumes.iter().any(|kind| essence(kind) == wanted);
    let in_parts = fields.properties.values().any(MergedSchema::is_binary) || takes(MULTIPART) && !takes(FORM);
    let (format, none) = (if in_parts { BodyFormat::Multipart } else { BodyFormat::Form }, &Value::Null);
    let body = RequestBody {
        format,
        media_type: "",
        schema: MergedSchema::of(description, []),
        encoding: none,
        declared: none,
    };
    draft.body = Some(format.name().into());
    body_fields::add(draft, &body, fields, Vec::new()).map(drop)
}

/// Returns the shortest form of a `body` entry: just its type if it has no other key, and nothing for plain JSON.
fn shortest_form(mut detail: Value) -> Option<Value> {
    remove_empty_fields(&mut detail);
    match detail.as_object().map(Map::len) {
        Some(1) => Some(detail["type"].take()).filter(|kind| kind != "json"),
        _ => Some(detail),
    }
}
