//! Rewords errors in a definition, so that they name a form's fields and not the keys of a file.

use crate::admin::AdminError;
use crate::model::text::quote;
use crate::model::workspace::{GrantSpec, Tools, WorkspaceSpec};

/// Phrases that are written for a file, and what a form says in their place.
const PHRASES: [(&str, &str); 11] = [
    ("Write `{not: VALUE}` or `--where 'KEY!=VALUE'`", "Put it under “Bounds and exceptions”"),
    ("`min` is greater than `max`", "“At least” is greater than “At most”"),
    ("Give it `min`, `max`, `not` or `is`.", "Give it values, bounds or exceptions."),
    ("Add `hosts: [api.example]`.", "Write one a line."),
    ("that a `where` holds", "that an argument limit holds"),
    ("Remove `routes`", "Remove the routes"),
    ("move the `where` to the tools that it is for", "give the limits to the operations that they are for"),
    ("Add it, or write `null` to connect later.", "Detach it on the grant's Connection tab."),
    ("Name a credential of this workspace's actor.", "Detach it on the grant's Connection tab first."),
    ("Write its name alone, and put the terms on the tools.", "Saving the grant removes them."),
    ("`\"*.suffix\"`", "`*.suffix`"),
];

pub(super) fn in_grant(error: AdminError, grant: &GrantSpec) -> AdminError {
    reword(error, |key| field_name(key, Some(grant)))
}

pub(super) fn in_workspace(error: AdminError, workspace: &WorkspaceSpec) -> AdminError {
    reword(error, |key| match item_of("connectors", key, &workspace.connectors) {
        Some((grant, rest)) => format!("the grant {}, {}", quote(grant.id()), field_name(rest, Some(grant))),
        None => field_name(key, None),
    })
}

/// For an error whose definition is not at hand. It leaves one that has been reworded as it is.
pub(super) fn in_any_form(error: AdminError) -> AdminError {
    reword(error, |key| field_name(key, None))
}

fn reword(error: AdminError, name: impl Fn(&str) -> String) -> AdminError {
    let rephrase = |text: &str| PHRASES.iter().fold(text.to_string(), |text, (old, new)| text.replace(old, new));
    error.reword(|key, message, hint| match key {
        "" => (rephrase(message), rephrase(hint)),
        key => (format!("{}: {}", name(key), rephrase(message)), rephrase(hint)),
    })
}

fn field_name(key: &str, grant: Option<&GrantSpec>) -> String {
    if let Some(Tools::Listed(listed)) = grant.map(|grant| &grant.tools)
        && let Some((entry, rest)) = item_of("tools", key, listed)
    {
        let operation = format!("the operation {}", quote(entry.name()));
        return if rest.is_empty() { operation } else { format!("{} of {operation}", field_name(rest, None)) };
    }
    let (first, rest) = key.split_once('.').unwrap_or((key, ""));
    match first.split('[').next().unwrap_or_default() {
        "where" => format!("the limit on {}", quote(rest)),
        "fields" if !rest.is_empty() => format!("the field {}", quote(rest)),
        "tools" => "operations".into(),
        "connectors" => "grants".into(),
        "credential" => "account".into(),
        "max_calls" => "calls per command".into(),
        name => name.replace('_', " "),
    }
}

/// The item that a key such as `tools[2].where` is in, and the rest of the key.
fn item_of<'a, T>(list: &str, key: &'a str, items: &'a [T]) -> Option<(&'a T, &'a str)> {
    let (index, rest) = key.strip_prefix(list)?.strip_prefix('[')?.split_once(']')?;
    Some((items.get(index.parse::<usize>().ok()?)?, rest.trim_start_matches('.')))
}
