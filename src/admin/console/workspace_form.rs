//! Parses the form for a workspace's goal, actor and allowed hosts. A field that is absent or unedited keeps its value.

use super::request_context::FormFields;
use super::text::as_submitted;
use crate::admin::{AdminError, Result};
use crate::model::host::HostPattern;
use crate::model::host_list::HostOrList;
use crate::model::notation::{Method, Notation};
use crate::model::workspace::{Allow, WorkspaceSpec};

pub(super) fn parse(fields: &FormFields, old: &WorkspaceSpec) -> Result<WorkspaceSpec> {
    let mut spec = old.clone();
    let shown = |stored: &Option<String>| as_submitted(stored.as_deref().unwrap_or_default());
    if fields.has("goal") && fields.text("goal") != shown(&old.goal) {
        spec.goal = fields.non_empty("goal");
    }
    // A one-line field drops line breaks.
    if fields.has("actor") && fields.text("actor") != shown(&old.actor).replace('\n', "") {
        spec.actor = fields.non_empty("actor");
    }
    if fields.has("allow") {
        let entry = |line: &str| match old.allow.iter().find(|entry| allow_line(entry) == line) {
            Some(unedited) => Ok(unedited.clone()),
            None => parse_allow(line).map_err(|why| AdminError {
                hint: "Write `files.example`, `*.files.example (GET)` or a list such as `@npm`, one a line.".into(),
                ..AdminError::invalid(format!("Allowed hosts: {why}"))
            }),
        };
        let lines = fields.text("allow").lines().map(str::trim).filter(|line| !line.is_empty());
        spec.allow = lines.map(entry).collect::<Result<_>>()?;
    }
    Ok(spec)
}

/// An entry of `allow`, as a line of the form.
pub(super) fn allow_line(entry: &Allow) -> String {
    if let Allow::Host(named) = entry { named.to_string() } else { entry.to_string() }
}

fn parse_allow(line: &str) -> Result<Allow, String> {
    let Some((host, methods)) = line.split_once([' ', '(']) else { return HostOrList::parse(line).map(Allow::Host) };
    let methods = methods.split([' ', ',', '(', ')']).filter(|word| !word.is_empty()).map(Method::parse);
    Ok(Allow::Limited { host: HostPattern::parse(host)?, methods: Some(methods.collect::<Result<_, String>>()?) })
}
