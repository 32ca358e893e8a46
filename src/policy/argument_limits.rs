//! `where`: limits on a tool's arguments.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Grant, Terms};
use crate::connector::{ArgumentPath, Dialect, Tool, ToolArgs, has_dot_segment};
use crate::model::json::scalar_text;
use crate::model::notation::Scalar;
use crate::model::path::glob_matches;
use crate::model::refusal::Refusal;
use crate::model::text::is_hidden;
use crate::model::value_rule::decimal;
use crate::model::workspace::{Alternatives, Where};
use crate::wire::Code;

impl Grant {
    /// The granted tools, except those that a `where` rules out for any arguments.
    pub fn usable_tools(&self) -> impl Iterator<Item = (&Arc<Tool>, &Terms)> {
        let granted = self.connector.tools.values().filter_map(|tool| Some((tool, self.terms(&tool.name)?)));
        granted.filter(|(tool, terms)| check_tool(self, &terms.limits, tool).is_ok())
    }

    /// Whether the limit `allowed` on `argument` lets `value` through.
    pub fn allows_value(&self, argument: &str, allowed: &Alternatives, value: &Value) -> bool {
        let fits = |pattern: &str, text: &str| match self.connector.ignores_case_of(argument) {
            true => matches(&pattern.to_ascii_lowercase(), &text.to_ascii_lowercase()),
            false => matches(pattern, text),
        };
        let bounds = allowed.rule().filter(|rule| rule.has_bounds());
        let one = |value: &Value| {
            scalar_text(value).is_some_and(|text| {
                (allowed.has_no_patterns() || allowed.patterns().iter().any(|pattern| fits(&pattern.0, &text)))
                    && bounds.is_none_or(|rule| value.is_number() && rule.is_within_bounds(&text))
                    && (allowed.exceptions().is_empty() || is_clear_of(allowed.exceptions(), value, &text))
            })
        };
        match value {
            _ if allowed.allows_nothing() => false,
            // Refuse an empty list, since many APIs read it as "all". Items within bounds could add up to any sum.
            Value::Array(items) => !items.is_empty() && bounds.is_none() && items.iter().all(one),
            value => one(value),
        }
    }

    fn allows_at(&self, key: &str, allowed: &Alternatives, path: &ArgumentPath<'_>, args: &ToolArgs) -> bool {
        if allowed.rule().is_none() && key == path.argument {
            return self.allows_value(key, allowed, &args[key]);
        }
        let name = if path.keys.is_empty() { path.argument } else { key };
        match path.value(args) {
            None => false,
            Some(Value::Array(_)) if !path.is_declared_as("array") => false,
            Some(Value::String(text)) if path.is_sent_as_text() && decimal(text).is_some() => {
                text.parse().is_ok_and(|number| self.allows_value(name, allowed, &Value::Number(number)))
            }
            Some(value) => self.allows_value(name, allowed, value),
        }
    }
}

/// Whether no upstream is likely to read `text`, which spells `value`, as one of `exceptions`, or as no value at all.
fn is_clear_of(exceptions: &[Scalar], value: &Value, text: &str) -> bool {
    let fold = |text: &str| text.to_uppercase().to_lowercase();
    let globs = Vec::from_iter(exceptions.iter().map(|Scalar(pattern)| fold(unescape_pattern(pattern))));
    let (whole, decoded) = (fold(text), fold(&percent_decode_str(text).decode_utf8_lossy()));
    // One string may hold a list, or a name with its `<address>`.
    let parts = decoded.split([',', ';', '\n', '<', '>']).map(str::trim).filter(|part| !part.is_empty());
    let mut readings = [whole.as_str(), decoded.trim()].into_iter().chain(parts);
    let is_plain = !text.is_empty()
        && text.trim() == text
        && !text.contains(|c| c != '\n' && is_hidden(c))
        && !has_dot_segment(text)
        && (!value.is_number() || decimal(text).is_some());
    is_plain && !readings.any(|reading| globs.iter().any(|glob| may_mean(reading, glob)))
}

/// Whether `text` matches `glob` as it stands, or as a number, a UUID, a path or a host's name.
fn may_mean(text: &str, glob: &str) -> bool {
    let uuid = |text: &str| {
        let digits = Some(text).filter(|text| matches!(text.len(), 32..=36))?.replace('-', "");
        u128::from_str_radix(&digits, 16).ok()
    };
    let as_path = || {
        let path = Vec::from_iter(text.split('/').filter(|segment| !segment.is_empty())).join("/");
        glob_matches(glob.strip_prefix('/').filter(|_| text.starts_with('/')).unwrap_or(glob), &path)
    };
    glob_matches(glob, text)
        || glob_matches(glob, text.trim_end_matches(['.', '/']))
        || text.contains('/') && as_path()
        || glob.parse::<f64>().is_ok_and(|number| text.parse() == Ok(number))
        || uuid(glob).is_some_and(|id| uuid(text) == Some(id))
}

/// Refuses a tool that lacks an argument which `limits` names, because the limit could never be checked.
pub(super) fn check_tool(grant: &Grant, limits: &Where, tool: &Tool) -> Result<(), Refusal> {
    if let Some(argument) = unsatisfiable_argument(limits) {
        let message = format!("this grant's limit on `{argument}` is invalid, and so allows no value");
        return Err(Refusal::new(Code::Constraint, message, "Do not retry. Ask the operator to correct the `where`.")
            .recorded_whole());
    }
    let Some(argument) = limits.keys().find(|name| !grant.connector.can_limit(tool, name)) else { return Ok(()) };
    let is_about_targets = || limits.keys().all(|argument| grant.connector.target_with(argument).is_some());
    if tool.needs_no_target() && !tool.kind.is_mutating() && is_about_targets() {
        return Ok(());
    }
    let name = &tool.name;
    let (why, hint) = match tool.dialect {
        Dialect::Graphql(_) if grant.credential_enforces(limits) => return Ok(()),
        Dialect::Graphql(_) => (
            "a GraphQL request cannot".into(),
            format!(
                "Use a tool from `nh list`. The operator can lift the limit with `{{name: {name}, where: {{}}}}`, or \
                 use a credential that is narrowed to the same repositories."
            ),
        ),
        _ => (
            format!("`{name}` has no such argument to"),
            "Use a tool from `nh list`, or ask the operator to give this tool a `where` of its own.".into(),
        ),
    };
    let message = format!("this grant limits `{argument}`, and {why} show that the limit holds");
    Err(Refusal::new(Code::Constraint, message, hint).recorded_whole())
}

/// The first argument whose limit allows no value.
pub(super) fn unsatisfiable_argument(limits: &Where) -> Option<&String> {
    limits.iter().find(|(_, allowed)| allowed.allows_nothing()).map(|(argument, _)| argument)
}

/// The tool must have passed [`check_tool`].
pub(super) fn check_args(grant: &Grant, limits: &Where, tool: &Tool, args: &ToolArgs) -> Result<(), Refusal> {
    let is_broken = |(key, allowed): &(&String, &Alternatives)| {
        let path =
            grant.connector.argument_path(tool, key).filter(|_| !(*key == "ref" && tool.is_push_preflight(args)));
        path.is_some_and(|path| !grant.allows_at(key, allowed, &path, args))
    };
    match limits.iter().find(is_broken) {
        None => check_other_targets(grant, limits, tool, args),
        Some((argument, allowed)) => Err(Refusal::new(
            Code::Constraint,
            format!("this grant limits `{argument}` to {allowed}"),
            format!("Call again with `{argument}` set to such a value, or ask the operator to widen the grant."),
        )
        .recorded_whole()),
    }
}

/// A limit on a target's arguments would not hold for a second target, unless that argument has a limit of its own.
fn check_other_targets(grant: &Grant, limits: &Where, tool: &Tool, args: &ToolArgs) -> Result<(), Refusal> {
    let mut others = grant.connector.arguments_with_other_targets(tool, args);
    let unlimited = others.find(|argument| !limits.contains_key(*argument));
    // A key may name a target's argument by its nested place.
    let kind_of = |key: &String| {
        let path = grant.connector.argument_path(tool, key);
        grant.connector.target_with(path.map_or(key.as_str(), |path| path.argument))
    };
    let kind = || limits.keys().find_map(kind_of);
    let Some((argument, kind)) = unlimited.and_then(|argument| Some((argument, &kind()?.name))) else { return Ok(()) };
    Err(Refusal::new(
        Code::Constraint,
        format!("this grant limits the {kind}, and `{argument}` can name another"),
        format!("Call again without that, or ask the operator for a `where` on `{argument}`."),
    )
    .recorded_whole())
}

/// `*` matches any text, except a value with a `.` or `..` segment, which could traverse a path.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    glob_matches(unescape_pattern(pattern), text) && !(pattern.contains('*') && has_dot_segment(text))
}

/// A literal leading `!` is written `\!`, so that nobody mistakes it for an exclusion.
pub fn unescape_pattern(pattern: &str) -> &str {
    pattern.strip_prefix('\\').filter(|rest| rest.starts_with('!')).unwrap_or(pattern)
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_stands_for_any_text_and_nothing_else_is_special() {
        for (pattern, text) in [
            ("web", "web"),
            ("docs-*", "docs-"),
            ("a/*", "a/b/c"),
            ("*@acme.example", "x@acme.example"),
            ("a*b*c", "a-b-c"),
        ] {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        let refused = [
            ("web", "web2"),
            ("web", "Web"),
            ("we?", "web"),
            ("a*a", "a"),
            ("a*b*c", "a-c"),
            ("docs/*", "docs/../key"),
            ("docs/*", "docs/%2e%2e/key"),
        ];
        for (pattern, text) in refused {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }
}
