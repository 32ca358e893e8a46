//! `where`: limits on a tool's arguments.

use std::sync::Arc;

use serde_json::Value;

use super::{Grant, Terms};
use crate::connector::{Dialect, Tool, ToolArgs, has_dot_segment};
use crate::model::json::scalar_text;
use crate::model::path::glob_matches;
use crate::model::refusal::Refusal;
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
        let one = |value| {
            scalar_text(value).is_some_and(|text| allowed.patterns().iter().any(|pattern| fits(&pattern.0, &text)))
        };
        match value {
            // Refuse an empty list, since many APIs read it as "all".
            Value::Array(items) => !items.is_empty() && items.iter().all(one),
            value => one(value),
        }
    }
}

/// Refuses a tool that lacks an argument which `limits` names, because the limit could never be checked.
pub(super) fn check_tool(grant: &Grant, limits: &Where, tool: &Tool) -> Result<(), Refusal> {
    if let Some(argument) = unsatisfiable_argument(limits) {
        let message = format!("this grant's limit on `{argument}` is invalid, and so allows no value");
        return Err(Refusal::new(Code::Constraint, message, "Do not retry. Ask the operator to correct the `where`."));
    }
    let Some(argument) = limits.keys().find(|argument| !tool.params.contains_key(*argument)) else { return Ok(()) };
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
    Err(Refusal::new(Code::Constraint, message, hint))
}

/// The first argument whose limit allows no value.
pub(super) fn unsatisfiable_argument(limits: &Where) -> Option<&String> {
    limits.iter().find(|(_, allowed)| allowed.patterns().is_empty()).map(|(argument, _)| argument)
}

/// The tool must have passed [`check_tool`].
pub(super) fn check_args(grant: &Grant, limits: &Where, tool: &Tool, args: &ToolArgs) -> Result<(), Refusal> {
    let applies =
        |argument: &str| tool.params.contains_key(argument) && !(argument == "ref" && tool.is_push_preflight(args));
    match limits.iter().find(|(argument, allowed)| {
        applies(argument) && !grant.allows_value(argument, allowed, &args[argument.as_str()])
    }) {
        None => Ok(()),
        Some((argument, allowed)) => Err(Refusal::new(
            Code::Constraint,
            format!("this grant limits `{argument}` to {allowed}"),
            format!("Call again with `{argument}` set to such a value, or ask the operator to widen the grant."),
        )),
    }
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
