//! Checks a tool's `paging`. `nh` does the paging, so the gateway sees each page as an ordinary call.

use super::format::{PagingDecl, Place};
use crate::connector::describe_type;
use crate::connector::tool::ToolDefinition;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};
use crate::wire::{NextPage, ToolPaging};

pub(super) fn build(
    declared: PagingDecl,
    tool: &ToolDefinition,
    at: &KeyPath,
    problems: &mut Problems,
) -> Option<ToolPaging> {
    let PagingDecl { argument, next, also, items } = declared;
    if tool.kind.is_mutating() {
        problems.add(at.clone(), "a write would be sent once for each page", "Write `kind: list`, if it only reads.");
    }
    if !items.is_empty() && !items.starts_with('/') {
        problems.add(at.name("items"), "this is not a JSON Pointer", "Start it with `/`, as in `/items`.");
    }
    let Some((param, schema)) = tool.params.get(&argument).zip(tool.input.property(&argument)) else {
        let hint = suggest(&argument, tool.params.keys().map(String::as_str));
        problems.add(at.name("argument"), format!("{} is not in `input.properties`", quote(&argument)), hint);
        return None;
    };
    for (index, name) in also.iter().enumerate() {
        let is_in_query = tool.params.get(name).is_some_and(|param| param.place == Place::Query && param.name == *name);
        if next != "link" || !is_in_query || tool.input.property(name).is_none_or(|own| own["type"] != "string") {
            let hint = "Write `next: link`, and name a string that goes to the query under its own name.";
            problems.add(at.name("also").index(index), format!("a link cannot give {}", quote(name)), hint);
        }
    }
    let next = match next.as_str() {
        "link" if param.place == Place::Query => NextPage::Link(param.name.clone()),
        "link" => {
            problems.add(at.name("argument"), "a link can give only a query parameter", "Name one, or use a cursor.");
            return None;
        }
        pointer if pointer.starts_with('/') => NextPage::Cursor(next),
        _ => {
            let hint = "Write `link`, or a pointer such as `/next_cursor`.";
            problems.add(at.name("next"), "this is neither `link` nor a JSON Pointer", hint);
            return None;
        }
    };
    let is_number = describe_type(schema).split(" | ").any(|kind| matches!(kind, "integer" | "number"));
    Some(ToolPaging { argument, is_number, next, also, items })
}
