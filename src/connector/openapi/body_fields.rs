//! Flattens the fields of an object body into tool arguments, next to the parameters.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::body_format::{self, BodyFormat, RequestBody};
use super::merged_schema::{MergedSchema, ObjectFields};
use super::tool_builder::{NewArgument, ToolBuilder};
use super::{keywords, names, parameters, schemas};
use crate::connector::reserved::is_method_field;
use crate::model::text::quote;

/// A `oneOf` or `anyOf`, as the fields that each of its branches requires.
pub(super) type Choice<'a> = (&'static str, Vec<Vec<&'a str>>);

/// Returns the body's fields, or `None` if the whole body has to be one argument.
pub(super) fn flatten<'a>(
    draft: &mut ToolBuilder<'_, 'a>,
    body: &RequestBody<'a>,
) -> Option<(ObjectFields<'a>, Vec<Choice<'a>>)> {
    let (description, is_json) = (draft.description, body.format == BodyFormat::Json);
    if is_json && !body.schema.is_object() || body.schema.ref_error.is_some() {
        return None;
    }
    let mut fields = body.schema.fields(description);
    let (mut choices, mut is_loosened) = (Vec::new(), false);
    for (keyword, branches) in body.schema.choices(description) {
        let mut required = Vec::new();
        for branch in &branches {
            let own = branch.fields(description);
            let adds_fields = own.properties.keys().any(|name| !fields.properties.contains_key(name));
            // A form's branches are merged instead, because a file can be sent only as a field of its own.
            if is_json && (adds_fields || branch.ref_error.is_some() || !branch.choices(description).is_empty()) {
                return None;
            }
            is_loosened |= !own.properties.is_empty();
            required.push(own.required.into_iter().collect::<Vec<_>>());
            own.properties.into_iter().for_each(|(name, field)| _ = fields.properties.entry(name).or_insert(field));
        }
        choices.push((schemas::choice_keyword(keyword, &branches), required));
    }
    // A body that declares no fields is a free-form object.
    if fields.properties.is_empty() {
        return None;
    }
    let unlisted = fields.required.iter().chain(choices.iter().flat_map(|(_, branches)| branches.iter().flatten()));
    for name in unlisted {
        fields.properties.entry(name).or_insert_with(|| MergedSchema::of(description, []));
    }
    let extras_go_to_query =
        allows_additional_properties(body) && matches!(draft.operation.method.as_str(), "GET" | "HEAD");
    if is_json && fields.properties.keys().any(|name| draft.has_argument(name)) || extras_go_to_query {
        return None;
    }
    if is_loosened {
        let why = "only the fields that each branch requires are checked";
        draft.note_left_out("the check of the body's `oneOf` or `anyOf`", why);
    }
    Some((fields, choices))
}

/// Returns whether a call with none of the fields must send no body, since `{}` would not be a valid one.
pub(super) fn add<'a>(
    draft: &mut ToolBuilder<'_, 'a>,
    body: &RequestBody<'a>,
    ObjectFields { properties, required }: ObjectFields<'a>,
    choices: Vec<Choice<'a>>,
) -> Result<bool, String> {
    // Generators leave `required` out even where the body is needed, so only an explicit `false` counts.
    let is_optional = body.declared["required"] == false && !(required.is_empty() && choices.is_empty());
    let listed: HashSet<&str> = properties.keys().copied().collect();
    let mut arguments = Map::new();
    for (name, field) in properties {
        if is_method_field(name) {
            draft.note_left_out(&format!("the field {}", quote(name)), "it would change the method");
            continue;
        }
        if draft.security.is_credential_field(name, field.first("description")) {
            draft.note_left_out(&format!("the field {}", quote(name)), parameters::CARRIES_CREDENTIAL);
            continue;
        }
        let (schema, detail) = match body.format {
            BodyFormat::Json => (draft.schemas.argument(field, &Value::Null), Map::new()),
            _ => form_field(draft, body, name, field, &listed).map_err(|why| format!("{}: {why}", quote(name)))?,
        };
        let required = required.contains(name) && !is_optional;
        arguments.insert(
            name.into(),
            draft.add_argument(NewArgument { place: "body", name, schema, required, detail }).into(),
        );
    }

    let requiring =
        |names: &[&str]| json!({"required": names.iter().filter_map(|name| arguments.get(*name)).collect::<Vec<_>>()});
    let mut rules = Map::new();
    for (keyword, branches) in &choices {
        keywords::add(&mut rules, keyword, branches.iter().map(|names| requiring(names)).collect());
    }
    if is_optional {
        keywords::add(&mut rules, "required", requiring(&Vec::from_iter(required))["required"].take());
        let given: Value = arguments.values().map(|argument| json!({"required": [argument]})).collect();
        rules = Map::from_iter([("if".into(), json!({"anyOf": given})), ("then".into(), rules.into())]);
    }
    if allows_additional_properties(body) {
        let extras = MergedSchema::of(draft.description, body.schema.all("additionalProperties"));
        rules.insert("additionalProperties".into(), draft.schemas.argument(extras, &Value::Null));
    }
    draft.rules = rules;
    Ok(is_optional)
}

/// Undeclared fields are allowed only if the description says so: otherwise a misspelt argument would pass.
fn allows_additional_properties(body: &RequestBody<'_>) -> bool {
    let stated: Vec<_> = body.schema.all("additionalProperties").collect();
    !stated.is_empty() && stated.iter().all(|extras| **extras != false)
}

/// Returns a form field's schema, and its entry in `params`.
fn form_field<'a>(
    draft: &mut ToolBuilder<'_, 'a>,
    body: &RequestBody<'a>,
    name: &str,
    field: MergedSchema<'a>,
    listed: &HashSet<&str>,
) -> Result<(Value, Map<String, Value>), String> {
    let description = draft.description;
    let encoding = field.parts().first().copied().filter(|_| description.is_swagger).unwrap_or(&body.encoding[name]);
    let content_type = encoding["contentType"].as_str().or(field.first("contentMediaType").as_str());
    let content_type = content_type.and_then(|kinds| kinds.split(',').next()).filter(|kind| !kind.contains('*'));
    let is_list = field.types().contains(&"array");
    let is_file =
        if is_list { MergedSchema::of(description, field.all("items")).is_binary() } else { field.is_binary() };

    let mut detail = parameters::style(description, encoding, "body")?;
    let is_json = content_type.is_some_and(body_format::is_json) && !is_file && field.types() != ["string"];
    if is_json {
        detail = Map::from_iter([("style".into(), "json".into())]);
    }
    if body.format == BodyFormat::Multipart {
        detail.retain(|_, value| !is_file && value != "deepObject");
        detail.extend(content_type.map(|kind| ("content_type".into(), kind.trim().into())));
    }
    if body.format != BodyFormat::Multipart || !is_file {
        return Ok((draft.schemas.argument(field, &Value::Null), detail));
    }

    let default = Some(names::snake_case(name)).filter(|word| !word.is_empty()).unwrap_or("file".into());
    let file_name = draft.unique_name(&format!("{default}_filename"), |name| listed.contains(name));
    let schema =
        json!({"type": "string", "default": default, "description": format!("The file name of {}.", quote(name))});
    draft.add_argument(NewArgument { place: "body", name: &file_name, schema, required: false, detail: Map::new() });
    detail.extend([("filename".into(), format!("{{{file_name}}}").into()), ("encoding".into(), "base64".into())]);
    let file = body_format::base64_schema(description, field.first("description"));
    Ok((
        if is_list {
            json!({"type": "array", "description": file["description"], "items": {"type": "string"}})
        } else {
            file
        },
        detail,
    ))
}
