//! Parses the grant editor's form into a `GrantSpec`. A field that the form lacks keeps its value.

use serde_json::{Number, Value, json};

use super::grant_context::GrantContext;
use super::request_context::FormFields;
use super::text::as_submitted;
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
        // An opt-in has no panel in which to remove terms that make it invalid, so drop them.
        let is_in_force = || subject.saved.as_ref().is_some_and(|(grant, _)| grant.has_opt_in(name));
        if subject.connector.opt_ins.contains_key(name) && !is_in_force() {
            (autonomous, own_limits) = (None, None);
        }
        // These fields are in the form only once the tool's details have been opened.
        if fields.has(&format!("opened.{name}")) {
            autonomous = Autonomy::named(fields.text(&format!("autonomous.{name}")));
            // Limits of its own begin as a copy of the grant's.
            let shown = old_limits.unwrap_or(&old.limits);
            own_limits = fields.has(&format!("own.{name}")).then(|| parse_limits(fields, name, shown)).transpose()?;
        }
        listed.push(match (autonomous, own_limits) {
            (None, None) => ToolGrant::Name(name.clone()),
            (autonomous, limits) => ToolGrant::Detailed { name: name.clone(), autonomous, limits },
        });
    }
    let every = fields.all("every").last().map_or_else(|| wildcard(old).is_some(), |value| value == "true");
    let tools = tools_as_written(subject, listed, every);
    let autonomous = match (fields.has("autonomous"), fields.has("within_targets")) {
        (false, true) => Autonomy::Targets,
        (is_autonomous, _) => is_autonomous.into(),
    };
    let limits = parse_limits(fields, "", &old.limits)?;

    // The other fields use the configuration file's notations, so its parser reads them and reports the errors.
    let mut spec = json!(GrantSpec { tools: Tools::Listed(Vec::new()), limits: Where::new(), ..old.clone() });
    spec["hosts"] = fields.text("hosts").split([',', ' ', '\n']).filter(|host| !host.is_empty()).collect();
    if fields.has("routes") {
        spec["routes"] = fields.text("routes").lines().filter(|line| !line.trim().is_empty()).collect();
    }
    spec["rate"] = fields.non_empty("rate").into();
    spec["max_calls"] =
        fields.non_empty("max_calls").map(|text| text.parse::<u64>().map_or(text.into(), Value::from)).into();
    let others: GrantSpec = Document::from_json("form", &spec).into_typed()?;
    Ok(GrantSpec { tools, autonomous, limits, credential: old.credential.clone(), ..others })
}

/// Lists the `checked` entries in the order and the form in which they were stored. With `every`, a `"*"` stands for
/// the declared tools that share its terms, provided that all are checked.
fn tools_as_written(subject: &GrantContext, checked: Vec<ToolGrant>, every: bool) -> Tools {
    let (declared, old_star) = (&subject.connector.tools, wildcard(&subject.spec));
    let written = match &subject.spec.tools {
        Tools::Listed(written) => written.clone(),
        Tools::All(_) => Vec::from_iter(old_star.clone()),
    };
    let has_all = checked.iter().filter(|entry| declared.contains_key(entry.name())).count() == declared.len();
    let star = (every && has_all).then(|| old_star.clone().unwrap_or_else(|| ToolGrant::Name("*".into())));
    let position = |name: &str| written.iter().position(|entry| entry.name() == name);
    let is_implied = |entry: &ToolGrant| {
        declared.contains_key(entry.name())
            && star.as_ref().is_some_and(|star| star.overrides() == entry.overrides())
            && (old_star.is_none() || position(entry.name()).is_none())
    };
    let as_stored = |entry: ToolGrant| {
        let stored = written.iter().find(|old| old.name() == entry.name() && old.overrides() == entry.overrides());
        stored.cloned().unwrap_or(entry)
    };
    let named = checked.into_iter().filter(|entry| !is_implied(entry)).map(as_stored);
    let mut listed = Vec::from_iter(star.clone().into_iter().chain(named));
    listed.sort_by_cached_key(|entry| position(entry.name()).or_else(|| position("*")).unwrap_or(usize::MAX));
    if listed == written { subject.spec.tools.clone() } else { Tools::Listed(listed) }
}

/// The limits of `tool`, or the grant's own if that is empty.
fn parse_limits(fields: &FormFields, tool: &str, old: &Where) -> Result<Where> {
    let column = |name: &str| fields.all(&format!("{name}.{tool}"));
    let (mut limits, arguments) = (Where::new(), column("limit"));
    for (index, argument) in arguments.iter().enumerate() {
        let argument = if old.contains_key(argument) { argument.as_str() } else { argument.trim() };
        let old = old.get(argument);
        let invalid = |why: String| {
            let operation = if tool.is_empty() { String::new() } else { format!(" of the operation {}", quote(tool)) };
            let limit =
                if argument.is_empty() { "a limit".into() } else { format!("the limit on {}", quote(argument)) };
            AdminError::invalid(format!("{limit}{operation}: {why}"))
        };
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
            let invalid = |_| invalid(format!("the bound {} is not a number", quote(text)));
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
            return Err(invalid("it has values, but names no argument".into()));
        }
        let allowed = old.filter(|_| now == before).cloned().unwrap_or_else(|| rule.into());
        if limits.insert(argument.into(), allowed).is_some() {
            return Err(invalid("the argument is limited twice, so put all its values in one limit".into()));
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
        let lines = |patterns: &[Scalar]| Vec::from_iter(patterns.iter().map(|one| as_submitted(&one.0))).join("\n");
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

/// The grant's `"*"`, with any terms of its own.
pub(super) fn wildcard(spec: &GrantSpec) -> Option<ToolGrant> {
    match &spec.tools {
        Tools::Listed(listed) => listed.iter().find(|entry| entry.name() == "*").cloned(),
        Tools::All(_) => Some(ToolGrant::Name("*".into())),
    }
}
