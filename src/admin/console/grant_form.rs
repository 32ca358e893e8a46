//! Parses the grant editor's form into a `GrantSpec`. A field that the form lacks keeps its value.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::grant_context::GrantContext;
use super::request_context::FormFields;
use crate::admin::{AdminError, Result};
use crate::config::Document;
use crate::model::autonomy::Autonomy;
use crate::model::notation::Scalar;
use crate::model::text::quote;
use crate::model::workspace::{Alternatives, GrantSpec, ToolGrant, Tools, Where};

pub(super) fn parse(fields: &FormFields, subject: &GrantContext) -> Result<GrantSpec> {
    let (old, before) = (&subject.spec, subject.entries());
    let mut listed = Vec::new();
    for name in indexmap::IndexSet::<_>::from_iter(fields.all("tool")) {
        let (mut autonomous, old_limits) = own_terms(before.get(name));
        let mut own_limits = old_limits.cloned();
        // An opt-in must not have its own terms, and has no details panel in which to remove them, so drop them.
        if subject.connector.opt_ins.contains_key(name) {
            (autonomous, own_limits) = (None, None);
        }
        // These fields are in the form only once the tool's details have been opened.
        if fields.has(&format!("opened.{name}")) {
            autonomous = Autonomy::named(fields.text(&format!("autonomous.{name}")));
            own_limits =
                fields.has(&format!("own.{name}")).then(|| parse_limits(fields, name, old_limits)).transpose()?;
        }
        listed.push(match (autonomous, own_limits) {
            (None, None) => ToolGrant::Name(name.clone()),
            (autonomous, limits) => ToolGrant::Detailed { name: name.clone(), autonomous, limits },
        });
    }
    let tools = preserve_wildcard(subject, listed);
    let autonomous = match (fields.has("autonomous"), fields.has("within_targets")) {
        (false, true) => Autonomy::Targets,
        (is_autonomous, _) => is_autonomous.into(),
    };
    let limits = parse_limits(fields, "", Some(&old.limits))?;

    // The other fields use the configuration file's notations, so its parser reads them and reports the errors.
    let mut spec = json!(GrantSpec { tools, autonomous, limits, ..old.clone() });
    spec["hosts"] = fields.text("hosts").split([',', ' ', '\n']).filter(|host| !host.is_empty()).collect();
    if fields.has("routes") {
        spec["routes"] = fields.text("routes").lines().filter(|line| !line.trim().is_empty()).collect();
    }
    spec["rate"] = fields.non_empty("rate").into();
    spec["max_calls"] =
        fields.non_empty("max_calls").map(|text| text.parse::<u64>().map_or(text.into(), Value::from)).into();
    Ok(Document::from_json("form", &spec).into_typed()?)
}

/// Returns the `checked` entries, but keeps a `"*"` unless a tool has changed. `"*"` does not cover opt-ins.
fn preserve_wildcard(subject: &GrantContext, checked: Vec<ToolGrant>) -> Tools {
    let is_tool = |entry: &&ToolGrant| !subject.connector.opt_ins.contains_key(entry.name());
    let before = subject.entries();
    let is_unchanged =
        |entry: &ToolGrant| before.get(entry.name()).map(ToolGrant::overrides) == Some(entry.overrides());
    if checked.len() == before.len() && checked.iter().all(is_unchanged) {
        return subject.spec.tools.clone();
    }
    let tools = || checked.iter().filter(is_tool);
    if tools().count() != before.values().filter(is_tool).count() || !tools().all(is_unchanged) {
        return Tools::Listed(checked);
    }
    let written = match &subject.spec.tools {
        Tools::Listed(written) => written.iter().filter(is_tool).cloned().collect(),
        Tools::All(_) => vec![ToolGrant::Name("*".into())],
    };
    Tools::Listed(written.into_iter().chain(checked.iter().filter(|entry| !is_tool(entry)).cloned()).collect())
}

/// The limits of `tool`, or the grant's own if that is empty.
fn parse_limits(fields: &FormFields, tool: &str, old: Option<&Where>) -> Result<Where> {
    let (mut limits, mut seen) = (Where::new(), HashSet::new());
    for (argument, text) in fields.all(&format!("limit.{tool}")).iter().zip(fields.all(&format!("values.{tool}"))) {
        let argument = argument.trim();
        let values = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| Scalar(line.into()));
        let allowed = match <[Scalar; 1]>::try_from(values.collect::<Vec<_>>()) {
            Ok([only]) => Alternatives::One(only),
            Err(none) if none.is_empty() && argument.is_empty() => continue,
            Err(several) => Alternatives::Any(several),
        };
        if argument.is_empty() {
            return Err(AdminError::invalid("a limit has values, but names no argument"));
        }
        if !seen.insert(argument) {
            return Err(AdminError::invalid(format!(
                "{} is limited twice: put all its values in one limit",
                quote(argument)
            )));
        }
        // Keep an unedited limit as stored: parsing would alter a value that is empty or has spaces around it.
        let untouched = old.and_then(|old| old.get(argument)).filter(|old| patterns_as_lines(old) == *text);
        limits.insert(argument.into(), untouched.cloned().unwrap_or(allowed));
    }
    Ok(limits)
}

pub(super) fn patterns_as_lines(allowed: &Alternatives) -> String {
    allowed.patterns().iter().map(|pattern| pattern.0.as_str()).collect::<Vec<_>>().join("\n")
}

pub(super) fn own_terms(entry: Option<&ToolGrant>) -> (Option<Autonomy>, Option<&Where>) {
    entry.map(ToolGrant::overrides).unwrap_or_default()
}

pub(super) fn has_wildcard(spec: &GrantSpec) -> bool {
    match &spec.tools {
        Tools::Listed(listed) => listed.iter().any(|entry| entry.name() == "*"),
        Tools::All(_) => true,
    }
}
