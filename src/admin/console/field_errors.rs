//! Rewords errors in a definition, so that they name a form's fields and not the keys of a file.

use crate::admin::AdminError;
use crate::model::text::quote;
use crate::model::workspace::{GrantSpec, Tools, WorkspaceSpec};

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
    // A hint's example may be quoted for YAML, as `"*.suffix"` is. A form takes it bare.
    let unquoted = |hint: &str| hint.replace("`\"", "`").replace("\"`", "`");
    error.reword(|key, message, hint| match key {
        "" => (message.into(), unquoted(hint)),
        key => (format!("{}: {message}", name(key)), unquoted(hint)),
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
