//! Parses the grant editor's form into a `GrantSpec`. A field that the form lacks keeps its value.

use serde_json::{Number, Value, json};

use super::grant_context::GrantContext;
use super::request_context::FormFields;
use crate::admin::{AdminError, Result};
use crate::config::Document;
use crate::model::autonomy::Autonomy;
use crate::model::notation::Scalar;
use crate::model::text::quote;
use crate::model::value_rule::{Patterns, ValueRule};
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
    let column = |name: &str| fields.all(&format!("{name}.{tool}"));
    let (mut limits, arguments) = (Where::new(), column("limit"));
    for (index, argument) in arguments.iter().map(|argument| argument.trim()).enumerate() {
        let old = old.and_then(|old| old.get(argument));
        let before = old.map(LimitFields::of).unwrap_or_default();
        let field = |name: &str, before: &String| {
            Some(column(name)).filter(|all| all.len() == arguments.len()).map_or(before, |all| &all[index]).clone()
        };
        let now = LimitFields {
            values: field("values", &before.values),
            except: field("not", &before.except),
            min: field("min", &before.min),
            max: field("max", &before.max),
        };
        // Keep unedited patterns as stored: parsing would alter one that is empty or has spaces around it.
        let patterns = |text: &str, before: &str, stored: Option<&[Scalar]>| {
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| Scalar(line.into()));
            Patterns::of(stored.filter(|_| text == before).map_or_else(|| lines.collect(), Vec::from))
        };
        let bound = |text: &str| {
            let invalid = |_| AdminError::invalid(format!("the bound {} is not a number", quote(text)));
            Some(text.trim()).filter(|text| !text.is_empty()).map(|text| text.parse().map_err(invalid)).transpose()
        };
        let rule = ValueRule {
            is: patterns(&now.values, &before.values, old.map(Alternatives::patterns)),
            not: patterns(&now.except, &before.except, old.map(Alternatives::exceptions)),
            min: bound(&now.min)?,
            max: bound(&now.max)?,
        };
        if argument.is_empty() && rule == ValueRule::default() {
            continue;
        }
        if argument.is_empty() {
            return Err(AdminError::invalid("a limit has values, but names no argument"));
        }
        let allowed = old.filter(|_| now == before).cloned().unwrap_or_else(|| rule.into());
        if limits.insert(argument.into(), allowed).is_some() {
            return Err(AdminError::invalid(format!(
                "{} is limited twice: put all its values in one limit",
                quote(argument)
            )));
        }
    }
    Ok(limits)
}

/// One limit, as the texts of the form's fields.
#[derive(Default, PartialEq)]
pub(super) struct LimitFields {
    pub values: String,
    pub except: String,
    pub min: String,
    pub max: String,
}

impl LimitFields {
    pub fn of(allowed: &Alternatives) -> Self {
        let lines = |patterns: &[Scalar]| Vec::from_iter(patterns.iter().map(|pattern| pattern.0.as_str())).join("\n");
        let bound = |bound: Option<&Number>| bound.map(Number::to_string).unwrap_or_default();
        Self {
            values: lines(allowed.patterns()),
            except: lines(allowed.exceptions()),
            min: bound(allowed.rule().and_then(|rule| rule.min.as_ref())),
            max: bound(allowed.rule().and_then(|rule| rule.max.as_ref())),
        }
    }

    pub fn has_bounds_or_exceptions(&self) -> bool {
        [&self.except, &self.min, &self.max].iter().any(|text| !text.is_empty())
    }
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
