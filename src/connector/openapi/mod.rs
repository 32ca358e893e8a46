//! From a Swagger 2.0 or OpenAPI 3 description to a declaration.

mod body;
mod description;
mod draft;
mod fields;
mod keywords;
mod merged;
mod names;
mod operation;
mod parameters;
mod prose;
mod schemas;
mod security;
mod servers;
mod yaml;

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use self::description::Description;
use self::operation::Operation;
use self::security::Security;
use self::servers::Servers;
pub use self::yaml::to_yaml;
use super::Connector;
use super::build::NAME_HINT;
use crate::model::problem::{Problems, Step};
use crate::model::text::{is_name, quote, shorten, suggest};

/// Both are below what the reader of connector files takes.
const MOST_VALUES: usize = 1_000_000;
const DEEPEST: usize = 60;

#[derive(Debug, Default)]
pub struct Options {
    pub id: String,
    /// With these two empty, every operation is chosen.
    pub tags: Vec<String>,
    pub operations: Vec<String>,
    pub server: Option<String>,
}

#[derive(Debug)]
pub struct Import {
    /// Absent where no operation could become a tool.
    pub declaration: Option<Value>,
    pub chosen: usize,
    pub imported: usize,
    pub notes: IndexSet<Note>,
}

/// Something that the declaration lacks, or that its reader should know. Its text cannot drive a terminal.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Note {
    LeftOut { what: String, why: String },
    Remark(String),
}

impl Note {
    fn left_out(what: impl Into<String>, why: impl Into<String>) -> Self {
        Self::LeftOut { what: what.into(), why: why.into() }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LeftOut { what, why } => write!(f, "left out: {}: {}", prose::line(what), prose::line(why)),
            Self::Remark(text) => write!(f, "note: {}", prose::line(text)),
        }
    }
}

pub fn import(document: &Value, options: &Options) -> Result<Import, String> {
    if !is_name(&options.id, "") {
        return Err(format!("{} is not a valid id. {NAME_HINT}", quote(&options.id)));
    }
    let description = Description::new(document)?;
    let mut notes = IndexSet::new();
    let operations = choose(operation::list(&description, &mut notes)?, options)?;
    let servers = Servers::new(&description, options.server.as_deref(), &operations)?;
    let security = Security::choose(&description, &operations, &servers, &mut notes);

    let (mut tools, mut values) = (Vec::new(), 0);
    for operation in &operations {
        let tool = draft::tool(&description, operation, &servers, &security);
        description.check_effort()?;
        match tool.map(|tool| (measure(&tool.declared), tool)) {
            Ok(((count, depth), tool)) if depth <= DEEPEST => {
                values += count;
                tools.push((operation, tool));
            }
            Ok(_) => drop(notes.insert(Note::left_out(operation.label(), "its schemas are nested too deeply"))),
            Err(why) => drop(notes.insert(Note::left_out(operation.label(), why))),
        }
        if values > MOST_VALUES {
            return Err(description::TOO_LARGE.into());
        }
    }

    let assemble = |tools: &[(&Operation<'_>, draft::Tool)]| {
        let mut declaration = heading(document, &options.id);
        declaration["hosts"] = tools.iter().map(|(_, tool)| &*tool.host).collect::<IndexSet<_>>().into_iter().collect();
        declaration["auth"] = security.declared.clone();
        declaration["tools"] = tools.iter().map(|(_, tool)| tool.declared.clone()).collect();
        declaration
    };
    if !tools.is_empty() {
        let mut refused = refused_tools(assemble(&tools))?;
        let mut positions = 0..;
        tools.retain(|(operation, _)| {
            let why = positions.next().and_then(|position| refused.swap_remove(&position));
            why.map(|why| notes.insert(Note::left_out(operation.label(), why))).is_none()
        });
    }
    notes.extend(tools.iter_mut().flat_map(|(_, tool)| std::mem::take(&mut tool.notes)));
    let declaration = (!tools.is_empty()).then(|| assemble(&tools));
    Ok(Import { declaration, chosen: operations.len(), imported: tools.len(), notes })
}

fn choose<'a>(mut operations: Vec<Operation<'a>>, options: &Options) -> Result<Vec<Operation<'a>>, String> {
    if let Some(tag) = options.tags.iter().find(|tag| !operations.iter().any(|operation| operation.has_tag(tag))) {
        let known: IndexSet<&str> = operations.iter().flat_map(Operation::tags).collect();
        return Err(format!("no operation has the tag {}. {}", quote(tag), prose::line(&suggest(tag, known))));
    }
    if let Some(id) = options.operations.iter().find(|id| !operations.iter().any(|operation| operation.is_called(id))) {
        let known = operations.iter().map(|operation| operation.name.as_str());
        return Err(format!("there is no operation {}. {}", quote(id), suggest(&names::snake_case(id), known)));
    }
    if !options.tags.is_empty() || !options.operations.is_empty() {
        operations.retain(|operation| {
            options.tags.iter().any(|tag| operation.has_tag(tag))
                || options.operations.iter().any(|id| operation.is_called(id))
        });
    }
    Ok(operations)
}

fn heading(document: &Value, id: &str) -> Value {
    let mut heading = json!({"schema": 1, "id": id});
    let info = &document["info"];
    if let Some(title) = info["title"].as_str() {
        heading["name"] = prose::line(&shorten(title, 200)).into();
    }
    if let Some(about) = ["summary", "description", "title"].iter().find_map(|key| prose::text(&info[key])) {
        heading["description"] = about.split("\n\n").next().into();
    }
    heading
}

/// Puts the declaration through the checks of `keyhatch check`, and gives the fault of each tool that fails them.
fn refused_tools(declaration: Value) -> Result<IndexMap<usize, String>, String> {
    let invalid = |why: String| format!("the declaration would not be valid: {}", prose::line(&why));
    let mut problems = Problems::default();
    Connector::build(serde_json::from_value(declaration).map_err(|error| invalid(error.to_string()))?, &mut problems);
    let faults = problems.0.into_iter().map(|problem| match problem.key.0.as_slice() {
        [Step::Name(list), Step::Index(position), ..] if list == "tools" => Ok((*position, problem.message)),
        _ => Err(invalid(format!("{}: {}", problem.key, problem.message))),
    });
    faults.collect()
}

/// How many values `value` holds, and how deeply.
fn measure(value: &Value) -> (usize, usize) {
    let inner =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()));
    inner.map(measure).fold((1, 1), |(count, depth), inner| (count + inner.0, depth.max(inner.1 + 1)))
}
