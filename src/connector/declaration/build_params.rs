//! Works out from a tool's declaration where each argument goes in the request, and checks for conflicts.

use std::sync::OnceLock;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::constants::{constant_header, header_name};
use super::context::ToolBuildContext;
use super::format::{BodyDetail, BodyType, ParamDecl, ParamDetail, Place, Style, ToolDecl};
use crate::connector::param::{Param, ParamFormat, default_place};
use crate::connector::url::UrlTemplate;
use crate::connector::{Auth, Template};
use crate::model::problem::{KeyPath, Problems};
use crate::model::request::QueryString;
use crate::model::text::{quote, suggest};

pub(super) fn resolve(
    tool: &ToolDecl,
    schema: &Map<String, Value>,
    target: Option<&UrlTemplate>,
    body: Option<&BodyDetail>,
    context: &ToolBuildContext<'_>,
    at: &KeyPath,
    problems: &mut Problems,
) -> IndexMap<String, Param> {
    let none = Map::new();
    let properties = schema.get("properties").and_then(Value::as_object).unwrap_or(&none);
    let known = || properties.keys().map(String::as_str);
    let slots: Vec<&str> = target.iter().flat_map(|target| target.path.placeholders()).collect();
    for name in tool.params.keys().filter(|name| !properties.contains_key(*name)) {
        problems.add(
            at.name("params").name(name),
            format!("{} is not in `input.properties`", quote(name)),
            suggest(name, known()),
        );
    }

    let (mut params, url_at) = (IndexMap::new(), at.name("url"));
    for (argument, property) in properties {
        let at = at.name("params").name(argument);
        let detail = match tool.params.get(argument) {
            Some(ParamDecl::Place(place)) => ParamDetail { place: Some(*place), ..ParamDetail::default() },
            Some(ParamDecl::Detailed(detail)) => detail.clone(),
            None => ParamDetail::default(),
        };
        let name = detail.at.clone().or(detail.name.clone()).unwrap_or_else(|| argument.clone());
        let place = detail.place.unwrap_or(
            if detail.at.is_some() || body.is_some_and(|body| body.from.as_ref() == Some(argument)) {
                Place::Body
            } else if slots.contains(&name.as_str()) {
                Place::Path
            } else {
                default_place(&tool.method.0)
            },
        );
        let foreign = tool.url.as_deref().and_then(|url| foreign_placeholder(url, &name));
        if let Some(written) = foreign.filter(|_| !slots.contains(&name.as_str())) {
            let message = format!("{} is no placeholder, and would be sent as it is", quote(&written));
            problems.add(url_at.clone(), message, format!("Write {}.", quote(&format!("{{{name}}}"))));
        } else if place == Place::Path && target.is_some() && !slots.contains(&name.as_str()) {
            problems.add(
                at.clone(),
                format!("the URL has no placeholder for {}", quote(&name)),
                "Add it to the path, or change `in`.",
            );
        }
        if place == Place::Url && (!context.hosts_from_grant || tool.url.is_some()) {
            problems.add(
                at.clone(),
                "`in: url` needs `hosts_from_grant`, and a tool with no `url`",
                "Declare the URL instead.",
            );
        }
        let json_path =
            if detail.at.is_some() { name.split('.').map(String::from).collect() } else { vec![name.clone()] };
        let audit = detail.audit || property.get("audit") == Some(&Value::Bool(true));
        let shape =
            ParamFormat::build(detail, place, &name, body.map(|body| body.kind).unwrap_or_default(), &at, problems);
        params.insert(
            argument.clone(),
            Param { place, name, audit, json_path, format: shape, parse_mode: OnceLock::new() },
        );
    }

    let file_names: Vec<(String, String)> = params
        .iter()
        .flat_map(|(file, param)| {
            param.format.filename.iter().flat_map(Template::placeholders).map(move |slot| (file.clone(), slot.into()))
        })
        .collect();
    for (file, slot) in file_names {
        match params.get_mut(&slot) {
            Some(param) => {
                param.format.is_filename_only = !tool.params.contains_key(&slot) && param.place == Place::Body
            }
            None => problems.add(
                at.name("params").name(&file),
                format!("{} names no argument", quote(&slot)),
                suggest(&slot, known()),
            ),
        }
    }
    for slot in
        slots.iter().filter(|slot| !params.values().any(|param| param.place == Place::Path && param.name == **slot))
    {
        let hint = format!("Add it to `input.properties`, or correct it. {}", suggest(slot, known()));
        problems.add(
            at.name("url"),
            format!("the placeholder {} has no argument", quote(&format!("{{{slot}}}"))),
            hint,
        );
    }
    if tool.url.is_none() && params.values().filter(|param| param.place == Place::Url).count() != 1 {
        problems.add(at.name("url"), "a tool needs `url`", "Add it, such as `url: https://api.example/things/{id}`.");
    }
    params
}

/// Finds `:name` or `<name>`, as web frameworks write a placeholder, at the start of a segment of `url`.
fn foreign_placeholder(url: &str, name: &str) -> Option<String> {
    let marked = url.split('?').next()?.split('/').filter(|segment| segment.starts_with([':', '<']));
    marked
        .map(|segment| segment.split('.').next().unwrap_or(segment))
        .find_map(|written| (written[1..].trim_end_matches('>') == name).then(|| written.to_string()))
}

impl ParamFormat {
    fn build(
        detail: ParamDetail,
        place: Place,
        name: &str,
        body: BodyType,
        at: &KeyPath,
        problems: &mut Problems,
    ) -> Self {
        let in_body = |kind| place == Place::Body && body == kind;
        let is_part = detail.filename.is_some() || detail.content_type.is_some() || detail.encoding.is_some();
        let is_styled = detail.style.is_some() || detail.explode.is_some();
        let style = detail.style.unwrap_or_default();
        let in_pairs = place == Place::Query || in_body(BodyType::Form);
        let explodes =
            matches!(style, Style::Form | Style::DeepObject) && !matches!(place, Place::Path | Place::Header);
        let misplaced = [
            (detail.segments && place != Place::Path, "`segments` is for the path"),
            (detail.spread && !matches!(place, Place::Query | Place::Header), "`spread` is for the query and headers"),
            (
                detail.at.is_some() && (!in_body(BodyType::Json) || detail.name.is_some()),
                "`at` is for a JSON body, in place of `name`",
            ),
            (
                is_styled
                    && !in_pairs
                    && !matches!(place, Place::Path | Place::Header)
                    && !in_body(BodyType::Multipart),
                "`style` and `explode` are for the path, the query, a header or a form",
            ),
            (
                matches!(style, Style::Label | Style::Matrix) && place != Place::Path,
                "`label` and `matrix` are for the path",
            ),
            (style == Style::DeepObject && !in_pairs, "`deepObject` is for a query or form"),
            (
                is_part && !in_body(BodyType::Multipart),
                "`filename`, `content_type` and `encoding` are for a multipart body",
            ),
        ];
        for (_, message) in misplaced.into_iter().filter(|(wrong, _)| *wrong) {
            problems.add(at.clone(), message, "Remove the key, or change `in` or the tool's `body`.");
        }
        if let Some(content_type) = &detail.content_type {
            constant_header("content-type", content_type, &at.name("content_type"), problems);
        }
        let filename = detail.filename.as_deref().map(Template::parse).transpose();
        Self {
            style,
            is_joined: style == Style::Json || !detail.explode.unwrap_or(explodes),
            segments: detail.segments,
            spread: detail.spread,
            header: (place == Place::Header && !detail.spread).then(|| header_name(name, at, problems)).flatten(),
            filename: filename.unwrap_or_else(|message| {
                problems.add(at.name("filename"), message, "Write an argument as `{name}`.");
                None
            }),
            content_type: detail.content_type,
            encoding: detail.encoding,
            is_filename_only: false,
        }
    }
}

/// Lets the argument that names a list of files be a list too, whose items each follow its declared schema.
pub(super) fn allow_a_name_for_each_file(params: &IndexMap<String, Param>, schema: &mut Map<String, Value>) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    let may_be_list = |property: &Value| {
        let mut branches =
            ["anyOf", "oneOf"].iter().filter_map(|key| property[*key].as_array()).flatten().chain([property]);
        branches.any(|branch| branch["type"] == "array" || branch.get("items").is_some())
    };
    for (files, param) in params {
        for slot in param.format.filename.iter().flat_map(Template::placeholders) {
            if properties.get(files).is_some_and(may_be_list)
                && params.get(slot).is_some_and(|param| param.format.is_filename_only)
                && let Some(Value::Object(one)) = properties.get_mut(slot).filter(|name| !may_be_list(name))
            {
                let notes = ["description", "default"].map(|key| one.shift_remove_entry(key));
                let either = json!([one, {"type": "array", "items": one}]);
                *one = notes.into_iter().flatten().chain([("anyOf".into(), either)]).collect();
            }
        }
    }
}

/// Reports two values that go to the same place, because the second could bypass a limit on the first.
pub(super) fn check_collisions(
    params: &IndexMap<String, Param>,
    constants: &QueryString,
    body: Option<&BodyDetail>,
    auth: &Auth,
    at: &KeyPath,
    problems: &mut Problems,
) {
    for (index, (argument, param)) in params.iter().enumerate() {
        let overlaps = |other: &Param| {
            let same = |a: &String, b: &String| a == b || param.place == Place::Header && a.eq_ignore_ascii_case(b);
            other.place == param.place && other.json_path.iter().zip(&param.json_path).all(|(a, b)| same(a, b))
        };
        let holder = if params.values().take(index).any(overlaps) {
            "another argument"
        } else if param.format.header.as_ref().is_some_and(|name| auth.fills_header(name))
            || param.place == Place::Query && auth.fills_query(&param.name)
        {
            "the credential"
        } else if param.place == Place::Query && constants.names().any(|name| name == param.name)
            || param.place == Place::Body && body.is_some_and(|body| overlaps_constant(&body.fields, &param.json_path))
        {
            "a constant"
        } else {
            continue;
        };
        let message = format!("{holder} already goes to {}", quote(&param.name));
        problems.add(at.name("params").name(argument), message, "Give one of them another `name`.");
    }
}

fn overlaps_constant(fields: &Map<String, Value>, nesting: &[String]) -> bool {
    match nesting.split_first().and_then(|(first, rest)| Some((fields.get(first)?, rest))) {
        Some((Value::Object(inner), rest)) if !rest.is_empty() => overlaps_constant(inner, rest),
        found => found.is_some(),
    }
}
