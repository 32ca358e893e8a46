//! A tool's `routine`: when a write is ordinary enough to go without approval, within a token's targets.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::format::Kind;
use super::when_lint;
use crate::connector::routine::{Expectation, Routine, RoutineCheck, copied_arguments};
use crate::connector::validation::LazyValidator;
use crate::connector::{Dialect, FieldList, ProtectedPaths, Template, Tool};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, shorten, suggest};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum RoutineDecl {
    Always(bool),
    Conditional(Box<RoutineDetail>),
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoutineDetail {
    /// Which calls are routine, in words. The agent and the approver are told this of a call that is not.
    pub rule: Option<String>,
    /// For an argument, the form that it must have, such as `refs/heads/{branch}`. `when` and `checks` see the part in
    /// braces as one more argument.
    pub parts: IndexMap<String, String>,
    /// A JSON Schema that the arguments must pass.
    pub when: Option<Map<String, Value>>,
    /// Reads that the gateway makes first. All of them must hold.
    pub checks: Vec<CheckDecl>,
    /// For a git push: files and folders, from the repository's root, that no pushed commit may change.
    pub protected_paths: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckDecl {
    /// A tool of this connector that reads by GET.
    pub tool: String,
    /// Its arguments, in which `{argument}` stands for the write's. Required ones default to those of the same name.
    #[serde(default)]
    pub args: IndexMap<String, String>,
    /// A JSON Pointer into its response, which must lead to a value.
    pub at: Option<String>,
    /// What that value must be, such as `{sha}`.
    pub is: Option<String>,
    /// What that value must not be, such as `{branch}`.
    pub is_not: Option<String>,
    /// In place of `at`: the response must be a 404.
    #[serde(default)]
    pub not_found: bool,
}

impl Routine {
    pub(in crate::connector) fn build(
        declared: RoutineDecl,
        kind: Kind,
        is_built_in: bool,
        at: &KeyPath,
        problems: &mut Problems,
    ) -> Option<Self> {
        let RoutineDetail { rule, parts, when, checks, protected_paths } = match declared {
            RoutineDecl::Always(is_routine) => is_routine.then(RoutineDetail::default)?,
            RoutineDecl::Conditional(detail) => *detail,
        };
        if !matches!(kind, Kind::Write | Kind::Send) {
            let message = format!("a tool of the kind `{}` cannot be routine", kind.as_str());
            problems.add(at.clone(), message, "Remove `routine`. A read needs none, and a delete always waits.");
            return None;
        }
        let parts = parts.into_iter().map(|(argument, text)| {
            let template = Template::parse(&text).ok().filter(|template| template.placeholders().count() == 1);
            if template.is_none() {
                let hint = "Write `\"refs/heads/{branch}\"`, say.";
                problems.add(at.name("parts").name(&argument), "this must have one name in braces", hint);
            }
            Some((argument, template?))
        });
        let parts = parts.collect::<Option<_>>();
        let named_in_when = when.as_ref().map(|schema| when_lint::named_paths(schema, &at.name("when"), problems));
        let named_in_when = named_in_when.unwrap_or_default();
        let when = when.map(Value::Object).map(|when| LazyValidator::new(&when, is_built_in).map(|lazy| (when, lazy)));
        let when = when.transpose().map_err(|error| {
            let message = format!("invalid JSON Schema: {}", shorten(&error.to_string(), 200));
            problems.add(at.name("when"), message, "Make it valid JSON Schema 2020-12.")
        });
        let checks = checks.into_iter().enumerate().map(|(index, check)| {
            let hint = "Write `{ tool: get_repository, at: /default_branch, is_not: \"{branch}\" }`, say.";
            build_check(check).map_err(|error| problems.add(at.name("checks").index(index), error, hint)).ok()
        });
        let checks = checks.collect::<Option<_>>();
        let protected_paths = ProtectedPaths::parse(&protected_paths).map_err(|error| {
            problems.add(
                at.name("protected_paths"),
                error,
                "Write a path with no pattern, such as `.github/workflows`.",
            )
        });
        Some(Self {
            rule,
            named_in_when,
            parts: parts?,
            checks: checks?,
            when: when.ok()?,
            protected_paths: protected_paths.ok()?,
        })
    }
}

fn build_check(CheckDecl { tool, args, at, is, is_not, not_found }: CheckDecl) -> Result<RoutineCheck, String> {
    let must_equal = is.is_some();
    let expected = match (at, is, is_not, not_found) {
        (None, None, None, true) => Expectation::NotFound,
        (Some(pointer), ..) if !pointer.starts_with('/') => return Err("`at` is not a JSON Pointer".into()),
        (Some(pointer), Some(value), None, false) | (Some(pointer), None, Some(value), false) => {
            Expectation::Value { pointer, value: Template::parse(&value)?, must_equal }
        }
        _ => return Err("a check needs `at` with either `is` or `is_not`, or else `not_found`".into()),
    };
    let args = args.into_iter().map(|(name, text)| Ok((name, Template::parse(&text)?)));
    let args = args.collect::<Result<_, String>>()?;
    Ok(RoutineCheck { tool, args, expected })
}

impl Routine {
    /// A key that does not apply would be ignored, and so make more calls routine than it says.
    pub(in crate::connector) fn check_keys(&self, is_push: bool, at: &KeyPath, problems: &mut Problems) {
        if is_push && !self.checks.is_empty() {
            problems.add(at.name("checks"), "a push is judged by its commits, and takes no checks", "Remove `checks`.");
        }
        if !is_push && !self.protected_paths.is_empty() {
            let hint = "Use `when` to limit another tool's paths.";
            problems.add(at.name("protected_paths"), "only a tool with `git: push` has protected paths", hint);
        }
    }
}

/// With an unknown tool or argument, a check could never hold, and `when` could hold for every call.
pub(in crate::connector) fn check_references(
    tool: &Tool,
    tools: &IndexMap<String, Arc<Tool>>,
    list: Option<&FieldList>,
    at: &KeyPath,
    problems: &mut Problems,
) {
    let Some(Routine { parts, checks, named_in_when, .. }) = &tool.routine else { return };
    parts.keys().for_each(|name| check_argument(tool, name, &at.name("parts"), problems));
    let parts = Vec::from_iter(parts.values().flat_map(Template::placeholders));
    when_lint::check_paths(named_in_when, (tool, &parts), list, &at.name("when"), problems);
    for (index, check) in checks.iter().enumerate() {
        let at = at.name("checks").index(index);
        if matches!(tool.dialect, Dialect::Graphql(_)) {
            problems.add(at.clone(), "a mutation can have no `checks`", "Use `when`, which sees its input.");
        }
        check_lookup((tool, &parts), (&check.tool, &check.args), tools, &at, problems);
        if let Expectation::Value { value, .. } = &check.expected {
            let used = value.placeholders().filter(|name| !parts.contains(name));
            used.for_each(|name| check_argument(tool, name, &at, problems));
        }
    }
}

/// Checks that the tool `read` can be called with `args`, filled in from a call of `tool` and from its `parts`.
pub(super) fn check_lookup(
    (tool, parts): (&Tool, &[&str]),
    (read, args): (&str, &IndexMap<String, Template>),
    tools: &IndexMap<String, Arc<Tool>>,
    at: &KeyPath,
    problems: &mut Problems,
) {
    let is_plain_read = |read: &&Arc<Tool>| {
        !read.kind.is_mutating() && read.method == "GET" && read.dialect == Dialect::Plain && !read.is_shaped()
    };
    let Some(read) = tools.get(read).filter(is_plain_read) else {
        let reads = tools.values().filter(is_plain_read).map(|read| read.name.as_str());
        let message = format!("{} is not a tool that reads by GET, with no `shape`", quote(read));
        return problems.add(at.name("tool"), message, suggest(read, reads));
    };
    let used = args.values().flat_map(Template::placeholders).chain(copied_arguments(args, read));
    used.filter(|name| !parts.contains(name)).for_each(|name| check_argument(tool, name, at, problems));
    args.keys().for_each(|name| check_argument(read, name, at, problems));
}

fn check_argument(tool: &Tool, name: &str, at: &KeyPath, problems: &mut Problems) {
    if !tool.params.contains_key(name) {
        let message = format!("`{}` has no argument {}", tool.name, quote(name));
        problems.add(at.clone(), message, suggest(name, tool.params.keys().map(String::as_str)));
    }
}
