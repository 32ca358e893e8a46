//! Reads that take several requests: a git fetch, the start of a push, and the pages of a list.

use std::collections::HashMap;

use graphql_parser::query::{self as ast, Definition, OperationDefinition, Selection, SelectionSet};
use http::Method;

use super::declaration::{GitService, Graphql};
use super::{Dialect, Tool, ToolArgs};

/// The arguments by which a GraphQL connection pages, in the Relay specification.
const CURSOR_ARGUMENTS: [&str; 2] = ["after", "before"];
const PAGE_SIZE_ARGUMENTS: [&str; 2] = ["first", "last"];

/// One request's place in such a read.
pub struct ReadSeries {
    /// The arguments that all its requests share.
    pub shared_args: ToolArgs,
    /// Whether this request carries on from an earlier one, and does not start the read anew.
    pub is_continuation: bool,
}

impl Tool {
    /// `None` if a call of this tool is always a single request.
    pub fn read_series(&self, args: &ToolArgs, method: &Method) -> Option<ReadSeries> {
        let mut shared_args = args.clone();
        let is_continuation = match &self.dialect {
            Dialect::Git(GitService::Fetch) => method == Method::POST,
            // Git starts a push anew once the push itself has been approved.
            Dialect::Git(GitService::Push) => self.is_push_preflight(args).then_some(true)?,
            Dialect::Graphql(Graphql::Query) => {
                let uses = variable_uses(args["query"].as_str()?)?;
                let mut has_cursor = false;
                // A client may send no variables at all for the first page.
                let mut variables = args["variables"].as_object().cloned().unwrap_or_default();
                variables.retain(|name, value| {
                    let used_as = uses.get(name).copied().unwrap_or(VariableUse::Other);
                    has_cursor |= used_as == VariableUse::Cursor && !value.is_null();
                    used_as == VariableUse::Other
                });
                shared_args.as_object_mut()?.insert("variables".into(), variables.into());
                has_cursor
            }
            _ => {
                let name = &self.paging.as_ref()?.argument;
                let first = self.input.property(name).and_then(|schema| schema.get("default"));
                shared_args.as_object_mut()?.remove(name).is_some_and(|page| Some(&page) != first)
            }
        };
        shared_args.sort_all_objects();
        Some(ReadSeries { shared_args, is_continuation })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum VariableUse {
    PageSize,
    Cursor,
    /// Any use of this kind outweighs the others.
    Other,
}

type Uses = HashMap<String, VariableUse>;

fn variable_uses(document: &str) -> Option<Uses> {
    let mut uses = Uses::new();
    for definition in &ast::parse_query::<&str>(document).ok()?.definitions {
        let (directives, selections) = match definition {
            Definition::Fragment(fragment) => (&fragment.directives[..], &fragment.selection_set),
            Definition::Operation(OperationDefinition::Query(query)) => (&query.directives[..], &query.selection_set),
            Definition::Operation(OperationDefinition::SelectionSet(selections)) => (&[][..], selections),
            Definition::Operation(_) => return None,
        };
        note_directives(directives, &mut uses);
        note_selections(selections, &mut uses);
    }
    Some(uses)
}

/// The parser limits how deep this goes.
fn note_selections<'a>(selections: &SelectionSet<'a, &'a str>, uses: &mut Uses) {
    for selection in &selections.items {
        match selection {
            Selection::Field(field) => {
                for (name, value) in &field.arguments {
                    let used_as = match value {
                        ast::Value::Variable(_) if CURSOR_ARGUMENTS.contains(name) => VariableUse::Cursor,
                        ast::Value::Variable(_) if PAGE_SIZE_ARGUMENTS.contains(name) => VariableUse::PageSize,
                        _ => VariableUse::Other,
                    };
                    note_value(value, used_as, uses);
                }
                note_directives(&field.directives, uses);
                note_selections(&field.selection_set, uses);
            }
            Selection::InlineFragment(fragment) => {
                note_directives(&fragment.directives, uses);
                note_selections(&fragment.selection_set, uses);
            }
            Selection::FragmentSpread(spread) => note_directives(&spread.directives, uses),
        }
    }
}

fn note_directives<'a>(directives: &[ast::Directive<'a, &'a str>], uses: &mut Uses) {
    for (_, value) in directives.iter().flat_map(|directive| &directive.arguments) {
        note_value(value, VariableUse::Other, uses);
    }
}

fn note_value<'a>(value: &ast::Value<'a, &'a str>, used_as: VariableUse, uses: &mut Uses) {
    match value {
        ast::Value::Variable(name) => {
            let known = uses.entry((*name).into()).or_insert(used_as);
            *known = used_as.max(*known);
        }
        ast::Value::List(items) => items.iter().for_each(|item| note_value(item, used_as, uses)),
        ast::Value::Object(fields) => fields.values().for_each(|field| note_value(field, used_as, uses)),
        _ => {}
    }
}
