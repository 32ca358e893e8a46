//! Converts path, query and header parameters into tool arguments.

use http::HeaderName;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use super::body_format;
use super::description::ApiDescription;
use super::merged_schema::MergedSchema;
use super::operation::Operation;
use super::tool_builder::{NewArgument, ToolBuilder};
use crate::connector::reserved::{guest_header_error, guest_query_error, is_range};
use crate::model::text::{is_hidden, quote};

pub(super) struct Parameter<'a> {
    pub place: &'a str,
    pub name: &'a str,
    pub declared: &'a Value,
}

/// Returns the path item's parameters, overridden or followed by the operation's own.
pub(super) fn list<'a>(
    description: &ApiDescription<'a>,
    operation: &Operation<'a>,
) -> Result<Vec<Parameter<'a>>, String> {
    let mut parameters = IndexMap::new();
    for listed in
        [operation.path_item, operation.object].into_iter().flat_map(|owner| description.items(&owner["parameters"]))
    {
        let declared = description.resolve(listed)?;
        let (Some(place), Some(name)) = (declared["in"].as_str(), declared["name"].as_str()) else {
            return Err("a parameter lacks `in` or `name`".into());
        };
        if description.spend_on_text(name) {
            let key = if place == "header" { name.to_lowercase() } else { name.into() };
            parameters.insert((place, key), Parameter { place, name, declared });
        }
    }
    Ok(parameters.into_values().collect())
}

/// Path parameters are added first, so that they keep their names in a conflict.
pub(super) fn add<'a>(
    draft: &mut ToolBuilder<'_, 'a>,
    parameters: &[Parameter<'a>],
    multi_segment: &IndexSet<String>,
) -> Result<(), String> {
    let in_path = parameters.iter().filter(|parameter| parameter.place == "path");
    let mut in_path: IndexMap<_, _> = in_path.map(|parameter| (parameter.name, parameter)).collect();
    for name in &draft.path_placeholders.clone() {
        let mut argument = match in_path.swap_remove(name.as_str()) {
            Some(parameter) => argument(draft, parameter, "path")?,
            None => NewArgument { place: "path", name, schema: json!({}), required: true, detail: Map::new() },
        };
        argument.detail.extend(multi_segment.contains(name).then(|| ("segments".into(), true.into())));
        draft.add_argument(argument);
    }
    for name in in_path.keys() {
        draft.note_left_out(&format!("the path parameter {}", quote(name)), "the path has no placeholder for it");
    }
    for parameter @ &Parameter { place, name, declared } in parameters {
        let placed = match place {
            "path" | "body" | "formData" => continue,
            _ if draft.security.is_credential_parameter(draft.description, parameter) => Err(CARRIES_CREDENTIAL),
            "query" => guest_query_error(name).map_or(Ok("query"), Err),
            "header" => header_error(name).map_or(Ok("header"), Err),
            "cookie" if declared["required"] == true => {
                return Err(format!("it needs the cookie {}, and {NO_COOKIES}", quote(name)));
            }
            "cookie" => Err(NO_COOKIES),
            _ => return Err(format!("the parameter {} is in the unknown place {}", quote(name), quote(place))),
        };
        match placed {
            Ok(place) => {
                let argument = argument(draft, parameter, place)?;
                draft.add_argument(argument);
            }
            Err(why) => draft.note_left_out(&format!("the {place} parameter {}", quote(name)), why),
        }
    }
    Ok(())
}

pub(super) const CARRIES_CREDENTIAL: &str = "it carries a credential";
const NO_COOKIES: &str = "a guest's cookies never travel with a credential";

fn header_error(name: &str) -> Option<&'static str> {
    let Ok(name) = HeaderName::try_from(name) else { return Some("it is not a header name") };
    match name.as_str() {
        "accept" | "content-type" => Some("the description's media types decide it"),
        name if is_range(name) => Some("secrets cannot be scrubbed from a partial response"),
        _ => guest_header_error(&name),
    }
}

fn argument<'a>(
    draft: &mut ToolBuilder<'_, 'a>,
    &Parameter { name, declared, .. }: &Parameter<'a>,
    place: &'static str,
) -> Result<NewArgument<'a>, String> {
    let description = draft.description;
    let (schema, detail) = match description.entries(&declared["content"]).next() {
        Some((kind, media)) if body_format::is_json(kind) => {
            (&media["schema"], Map::from_iter([("style".into(), "json".into())]))
        }
        Some(_) => (&Value::Null, Map::new()),
        // In Swagger, a parameter is its own schema.
        None => {
            let detail = style(description, declared, place).map_err(|why| format!("{}: {why}", quote(name)))?;
            (declared.get("schema").unwrap_or(declared), detail)
        }
    };
    let merged = MergedSchema::of(description, [schema]);
    let (required, default) = (place == "path" || declared["required"] == true, merged.first("default"));
    // A default is sent only for a required parameter, such as an API version.
    let is_sent = required
        && place != "path"
        && default.as_str().is_some_and(|text| description.spend_on_text(text) && !text.contains(is_hidden));
    let is_sent = is_sent && merged.types() == ["string"];
    let mut schema = draft.schemas.argument(merged, &declared["description"]);
    if is_sent {
        schema["default"] = default.clone();
    }
    Ok(NewArgument { place, name, schema, required, detail })
}

/// Returns the keys of `params` that say how a list or object is serialised, where that is not the default.
pub(super) fn style(
    description: &ApiDescription<'_>,
    declared: &Value,
    place: &str,
) -> Result<Map<String, Value>, String> {
    let in_pairs = matches!(place, "query" | "body");
    let (style, explode) = if description.is_swagger && declared["type"] == "array" {
        match declared["collectionFormat"].as_str().unwrap_or("csv") {
            "csv" => (None, Some(false)),
            "ssv" => (Some("spaceDelimited"), None),
            "tsv" => (Some("tabDelimited"), None),
            "pipes" => (Some("pipeDelimited"), None),
            "multi" if in_pairs => (None, None),
            other => return Err(format!("the `collectionFormat` {} is not valid here", quote(other))),
        }
    } else {
        let explode = declared["explode"].as_bool();
        match declared["style"].as_str() {
            None | Some("form") => (None, explode),
            Some("simple") => (None, explode.or(Some(false))),
            Some("deepObject") if in_pairs => (Some("deepObject"), None),
            Some(style @ ("spaceDelimited" | "pipeDelimited")) => (Some(style), explode),
            Some(style @ ("label" | "matrix")) if place == "path" => (Some(style), explode),
            Some(other) => return Err(format!("the style {} is not valid here", quote(other))),
        }
    };
    let explode = explode.filter(|explode| *explode != (in_pairs && style.is_none()));
    let style = style.map(|style| ("style".into(), style.into()));
    Ok(style.into_iter().chain(explode.map(|explode| ("explode".into(), explode.into()))).collect())
}
