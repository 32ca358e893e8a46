//! What a record keeps of the errors in a call's arguments.

use crate::connector::Tool;

/// Names each declared argument that is wrong. Says how, unless that would quote the guest: a value, or a key in one.
pub(super) fn for_record(tool: &Tool, errors: &[String]) -> String {
    let each = errors.iter().map(|error| {
        let (name, problem) = match error.strip_prefix('`').and_then(|rest| rest.split_once("`: ")) {
            Some((path, problem)) => {
                let name = if tool.params.contains_key(path) { path } else { path.split('.').next().unwrap_or(path) };
                if !tool.params.contains_key(name) {
                    return "an argument that the tool does not declare".into();
                }
                (format!("{}`{name}`", if name == path { "" } else { "a part of " }), problem)
            }
            None => ("arguments".into(), error.strip_prefix("arguments: ").unwrap_or(error)),
        };
        let quotes_schema = ["missing; ", "expected ", "it "].iter().any(|start| problem.starts_with(start));
        let may_quote_guest = problem.contains('`') || !quotes_schema && problem.contains(['"', '\'']);
        format!("{name}: {}", if may_quote_guest { "not valid" } else { problem })
    });
    Vec::from_iter(each).join("; ")
}
