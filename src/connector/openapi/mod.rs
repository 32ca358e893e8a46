//! Converts a Swagger 2.0 or OpenAPI 3 description into a connector declaration.

mod aws;
mod body;
mod body_fields;
mod body_format;
mod description;
mod keywords;
mod merged_schema;
mod names;
mod note;
mod oauth;
mod operation;
mod parameters;
mod path;
mod sanitize;
mod schemas;
mod scopes;
mod security;
mod servers;
mod side_effects;
mod tool;
mod tool_builder;
mod yaml;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use self::description::ApiDescription;
pub use self::note::ImportNote;
use self::operation::Operation;
use self::scopes::Scopes;
use self::security::Security;
use self::servers::Servers;
pub use self::yaml::to_yaml;
use super::Connector;
use super::declaration::NAME_HINT;
use crate::model::problem::{KeySegment, Problems};
use crate::model::text::{is_valid_id, quote, shorten, suggest};

/// Both limits are below those of the connector file parser, so that the output can be loaded.
const MAX_JSON_VALUES: usize = 1_000_000;
const MAX_JSON_DEPTH: usize = 60;

#[derive(Debug, Default)]
pub struct ImportOptions {
    pub id: String,
    /// If `tags` and `operations` are both empty, every operation is imported.
    pub tags: Vec<String>,
    pub operations: Vec<String>,
    pub server: Option<String>,
}

#[derive(Debug)]
pub struct Import {
    /// `None` if no operation could be converted into a tool.
    pub declaration: Option<Value>,
    pub selected: usize,
    pub imported: usize,
    pub notes: IndexSet<ImportNote>,
}

pub fn import(document: &Value, options: &ImportOptions) -> Result<Import, String> {
    if !is_valid_id(&options.id, "") {
        return Err(format!("{} is not a valid id. {NAME_HINT}", quote(&options.id)));
    }
    let description = ApiDescription::new(document)?;
    let mut notes = IndexSet::new();
    let all = operation::list(&description, &mut notes)?;
    let operations = select_operations(all.clone(), options)?;
    let servers = Servers::new(&description, options.server.as_deref(), &operations)?;
    let security = Security::choose(&description, &operations, &servers, &mut notes);
    let scopes = Scopes::new(&description, &all, &security);

    let (mut tools, mut values) = (Vec::new(), 0);
    for operation in &operations {
        let tool = tool::build(&description, operation, &servers, &security, &scopes);
        description.check_work_limit()?;
        match tool.map(|tool| (count_and_depth(&tool.declared), tool)) {
            Ok(((count, depth), tool)) if depth <= MAX_JSON_DEPTH => {
                values += count;
                tools.push((operation, tool));
            }
            Ok(_) => drop(notes.insert(ImportNote::left_out(operation.label(), "its schemas are nested too deeply"))),
            Err(why) => drop(notes.insert(ImportNote::left_out(operation.label(), why))),
        }
        if values > MAX_JSON_VALUES {
            return Err(description::TOO_LARGE.into());
        }
    }

    let assemble = |tools: &[(&Operation<'_>, tool::ImportedTool)]| {
        let mut declaration = declaration_header(document, &options.id);
        declaration["hosts"] = tools.iter().map(|(_, tool)| &*tool.host).collect::<IndexSet<_>>().into_iter().collect();
        declaration["auth"] = security.declared.clone();
        let lists = tools.iter().filter_map(|(_, tool)| tool.declared["scopes"].as_array());
        let used: IndexSet<&str> = lists.flatten().filter_map(Value::as_str).collect();
        if security.declared["grant"] == "client_credentials" {
            declaration["auth"]["scopes"] = used.iter().copied().collect();
        }
        if let Some(includes) = Some(scopes.includes(&used)).filter(|includes| !includes.is_empty()) {
            declaration["scope_includes"] = includes.into();
        }
        declaration["tools"] = tools.iter().map(|(_, tool)| tool.declared.clone()).collect();
        declaration
    };
    if !tools.is_empty() {
        let mut refused = invalid_tools(assemble(&tools))?;
        let mut positions = 0..;
        tools.retain(|(operation, _)| {
            let why = positions.next().and_then(|position| refused.swap_remove(&position));
            why.map(|why| notes.insert(ImportNote::left_out(operation.label(), why))).is_none()
        });
    }
    notes.extend(tools.iter_mut().flat_map(|(_, tool)| std::mem::take(&mut tool.notes)));
    let declaration = (!tools.is_empty()).then(|| assemble(&tools));
    Ok(Import { declaration, selected: operations.len(), imported: tools.len(), notes })
}

fn select_operations<'a>(
    mut operations: Vec<Operation<'a>>,
    options: &ImportOptions,
) -> Result<Vec<Operation<'a>>, String> {
    if let Some(tag) = options.tags.iter().find(|tag| !operations.iter().any(|operation| operation.has_tag(tag))) {
        let known: IndexSet<&str> = operations.iter().flat_map(Operation::tags).collect();
        return Err(format!("no operation has the tag {}. {}", quote(tag), sanitize::line(&suggest(tag, known))));
    }
    if let Some(id) = options.operations.iter().find(|id| !operations.iter().any(|operation| operation.has_name(id))) {
        let known = operations.iter().map(|operation| operation.name.as_str());
        return Err(format!("there is no operation {}. {}", quote(id), suggest(&names::snake_case(id), known)));
    }
    if !options.tags.is_empty() || !options.operations.is_empty() {
        operations.retain(|operation| {
            options.tags.iter().any(|tag| operation.has_tag(tag))
                || options.operations.iter().any(|id| operation.has_name(id))
        });
    }
    Ok(operations)
}

fn declaration_header(document: &Value, id: &str) -> Value {
    let mut heading = json!({"schema": 1, "id": id});
    let info = &document["info"];
    if let Some(title) = info["title"].as_str() {
        heading["name"] = sanitize::line(&shorten(title, 200)).into();
    }
    if let Some(about) = ["summary", "description", "title"].iter().find_map(|key| sanitize::text(&info[key])) {
        heading["description"] = about.split("\n\n").next().into();
    }
    heading
}

/// Validates the declaration as `keyhatch check` does. Returns the error of each invalid tool, by its index.
fn invalid_tools(declaration: Value) -> Result<IndexMap<usize, String>, String> {
    let invalid = |why: String| format!("the declaration would not be valid: {}", sanitize::line(&why));
    let mut problems = Problems::default();
    Connector::build(serde_json::from_value(declaration).map_err(|error| invalid(error.to_string()))?, &mut problems);
    let errors = problems.0.into_iter().map(|problem| match problem.key.0.as_slice() {
        [KeySegment::Name(list), KeySegment::Index(position), ..] if list == "tools" => {
            Ok((*position, problem.message))
        }
        _ => Err(invalid(format!("{}: {}", problem.key, problem.message))),
    });
    errors.collect()
}

/// Returns the number of values in `value`, and its nesting depth.
fn count_and_depth(value: &Value) -> (usize, usize) {
    let inner =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()));
    inner.map(count_and_depth).fold((1, 1), |(count, depth), inner| (count + inner.0, depth.max(inner.1 + 1)))
}
