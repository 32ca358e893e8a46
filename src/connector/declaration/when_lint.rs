//! Checks a `routine.when`. JSON Schema ignores an unknown keyword or property, so a typo would make more calls routine.

use serde_json::{Map, Value};

use super::format::Graphql;
use super::schema_lint::KEYWORDS;
use crate::connector::{Dialect, FieldList, Tool};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};

const MORE_KEYWORDS: [&str; 8] = ["$ref", "not", "if", "then", "else", "description", "title", "$comment"];

/// Reports unknown keywords. Returns each property that `schema` names, as a path from the top of the arguments.
pub(super) fn named_paths(schema: &Map<String, Value>, at: &KeyPath, problems: &mut Problems) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for (keyword, value) in schema {
        let at = at.name(keyword);
        let mut inside = |value: &Value, at: KeyPath| {
            value.as_object().map(|schema| named_paths(schema, &at, problems)).unwrap_or_default()
        };
        match (keyword.as_str(), value) {
            ("properties", Value::Object(schemas)) => {
                for (name, schema) in schemas {
                    let below = [Vec::new()].into_iter().chain(inside(schema, at.name(name)));
                    paths.extend(below.map(|path| [vec![name.clone()], path].concat()));
                }
            }
            ("required", Value::Array(names)) => {
                paths.extend(names.iter().filter_map(Value::as_str).map(|name| vec![name.to_string()]));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => {
                paths.extend(schemas.iter().enumerate().flat_map(|(index, schema)| inside(schema, at.index(index))));
            }
            ("items" | "contains" | "not" | "if" | "then" | "else", _) => paths.extend(inside(value, at)),
            ("additionalProperties" | "propertyNames", _) => drop(inside(value, at)),
            ("$defs", Value::Object(schemas)) => {
                // A definition can apply at any depth, so a name in it could not be checked.
                if schemas.iter().any(|(name, schema)| !inside(schema, at.name(name)).is_empty()) {
                    problems.add(at, "a definition in `when` cannot name a property", "Use `propertyNames`.");
                }
            }
            (keyword, _) if KEYWORDS.contains(&keyword) || MORE_KEYWORDS.contains(&keyword) => {}
            (keyword, _) => {
                let hint = suggest(keyword, KEYWORDS.iter().copied().chain(MORE_KEYWORDS));
                problems.add(at, format!("{} is not a keyword that `when` takes", quote(keyword)), hint);
            }
        }
    }
    paths
}

/// Reports each of `paths` that leads to no argument of `tool`, nor to one of its `parts`.
pub(super) fn check_paths(
    paths: &[Vec<String>],
    (tool, parts): (&Tool, &[&str]),
    list: Option<&FieldList>,
    at: &KeyPath,
    problems: &mut Problems,
) {
    for (index, path) in paths.iter().enumerate() {
        let Some((name, above)) = path.split_last().filter(|_| !paths[..index].contains(path)) else { continue };
        let known = match (&tool.dialect, list) {
            (Dialect::Graphql(Graphql::Mutation(field)), Some(list)) => list.input_names(field, above),
            (Dialect::Graphql(_), _) => Vec::new(),
            _ if above.is_empty() => tool.params.keys().map(String::as_str).chain(parts.iter().copied()).collect(),
            _ => property_names(&tool.input.schema, above),
        };
        // Nothing can be said of an object whose fields are not declared.
        if !known.contains(&name.as_str()) && (!known.is_empty() || above.is_empty() && tool.params.is_empty()) {
            let message = format!("`{}` has no argument {}", tool.name, quote(&path.join(".")));
            problems.add(at.clone(), message, suggest(name, known.iter().copied()));
        }
    }
}

fn property_names<'a>(schema: &'a Value, path: &[String]) -> Vec<&'a str> {
    let properties = |schema: &'a Value| &schema.get("items").unwrap_or(schema)["properties"];
    let found = properties(path.iter().fold(schema, |schema, name| &properties(schema)[name]));
    found.as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect()
}
