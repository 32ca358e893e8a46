//! `where`: limits on a tool's arguments.

use serde_json::Value;

use crate::connector::{Args, Tool, has_dot_segment};
use crate::model::json::scalar_text;
use crate::model::refusal::Refusal;
use crate::model::workspace::{Alternatives, Where};
use crate::wire::Code;

/// A tool that has no such argument cannot show that a limit holds, whatever it is given.
pub(super) fn check_tool(limits: &Where, tool: &Tool) -> Result<(), Refusal> {
    match limits.keys().find(|argument| !tool.params.contains_key(*argument)) {
        None => Ok(()),
        Some(argument) => Err(Refusal::new(
            Code::Constraint,
            format!(
                "this grant limits `{argument}`, and `{}` has no such argument to show that the limit holds",
                tool.name
            ),
            "Use a tool from `nh list`, or ask the operator to give this tool a `where` of its own.",
        )),
    }
}

pub(super) fn check_args(limits: &Where, args: &Args) -> Result<(), Refusal> {
    match limits.iter().find(|(argument, allowed)| !holds(allowed, &args[argument.as_str()])) {
        None => Ok(()),
        Some((argument, allowed)) => Err(Refusal::new(
            Code::Constraint,
            format!("this grant limits `{argument}` to {allowed}"),
            format!("Call again with `{argument}` set to such a value, or ask the operator to widen the grant."),
        )),
    }
}

fn holds(allowed: &Alternatives, value: &Value) -> bool {
    let one = |value| {
        scalar_text(value).is_some_and(|text| allowed.patterns().iter().any(|pattern| matches(&pattern.0, &text)))
    };
    match value {
        // An empty list often means "all".
        Value::Array(items) => !items.is_empty() && items.iter().all(one),
        value => one(value),
    }
}

/// `*` stands for any text, but never for a way out of a folder.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    let found = middle.split('*').fold(between, |text, part| Some(text?.split_once(part)?.1));
    found.is_some() && !has_dot_segment(text)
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
