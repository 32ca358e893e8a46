//! A tool's `routine`: when a write is ordinary enough to go without approval, within a token's targets.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::format::Kind;
use crate::connector::routine::{Routine, RoutineCheck};
use crate::connector::validation::CompiledSchema;
use crate::connector::{Dialect, Template, Tool};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, shorten, suggest};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum RoutineDecl {
    Always(bool),
    Conditional(RoutineDetail),
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoutineDetail {
    /// A JSON Schema that the arguments must pass.
    pub when: Option<Map<String, Value>>,
    /// Reads that the gateway makes first. All of them must hold.
    pub checks: Vec<CheckDecl>,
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
    pub at: String,
    /// What that value must be, such as `{sha}`.
    pub is: Option<String>,
    /// What that value must not be, such as `{branch}`.
    pub is_not: Option<String>,
}

impl Routine {
    pub(in crate::connector) fn build(
        declared: RoutineDecl,
        kind: Kind,
        at: &KeyPath,
        problems: &mut Problems,
    ) -> Option<Self> {
        let RoutineDetail { when, checks } = match declared {
            RoutineDecl::Always(is_routine) => is_routine.then(RoutineDetail::default)?,
            RoutineDecl::Conditional(detail) => detail,
        };
        if !matches!(kind, Kind::Write | Kind::Send) {
            let message = format!("a tool of the kind `{}` cannot be routine", kind.as_str());
            problems.add(at.clone(), message, "Remove `routine`. A read needs none, and a delete always waits.");
            return None;
        }
        let when = when.map(|schema| CompiledSchema::build(&schema.into())).transpose().map_err(|error| {
            let message = format!("invalid JSON Schema: {}", shorten(&error.to_string(), 200));
            problems.add(at.name("when"), message, "Make it valid JSON Schema 2020-12.")
        });
        let checks = checks.into_iter().enumerate().map(|(index, check)| {
            let hint = "Write `{ tool: get_repository, at: /default_branch, is_not: \"{branch}\" }`, say.";
            build_check(check).map_err(|error| problems.add(at.name("checks").index(index), error, hint)).ok()
        });
        Some(Self { checks: checks.collect::<Option<_>>()?, when: when.ok()? })
    }
}

fn build_check(CheckDecl { tool, args, at, is, is_not }: CheckDecl) -> Result<RoutineCheck, String> {
    let (value, must_equal) = match (is, is_not) {
        (Some(value), None) => (value, true),
        (None, Some(value)) => (value, false),
        _ => return Err("a check needs either `is` or `is_not`".into()),
    };
    if !at.starts_with('/') {
        return Err("`at` is not a JSON Pointer".into());
    }
    let args = args.into_iter().map(|(name, text)| Ok((name, Template::parse(&text)?)));
    let args = args.collect::<Result<_, String>>()?;
    Ok(RoutineCheck { tool, args, pointer: at, value: Template::parse(&value)?, must_equal })
}

/// A check that names an unknown tool or argument could never hold.
pub(super) fn check_references(
    tool: &Tool,
    tools: &IndexMap<String, Arc<Tool>>,
    at: &KeyPath,
    problems: &mut Problems,
) {
    for (index, check) in tool.routine.iter().flat_map(|routine| &routine.checks).enumerate() {
        let at = at.name("checks").index(index);
        let is_plain_read = |read: &&Arc<Tool>| {
            !read.kind.is_mutating() && read.method == "GET" && read.dialect == Dialect::Plain && !read.is_shaped()
        };
        let Some(read) = tools.get(&check.tool).filter(is_plain_read) else {
            let reads = tools.values().filter(is_plain_read).map(|read| read.name.as_str());
            let message = format!("{} is not a tool that reads by GET, with no `shape`", quote(&check.tool));
            problems.add(at.name("tool"), message, suggest(&check.tool, reads));
            continue;
        };
        let used = check.args.values().chain([&check.value]).flat_map(Template::placeholders);
        let used = used.chain(check.copied_arguments(read)).map(|name| (tool, name));
        for (owner, name) in used.chain(check.args.keys().map(|name| (&**read, name.as_str()))) {
            if !owner.params.contains_key(name) {
                let message = format!("`{}` has no argument {}", owner.name, quote(name));
                problems.add(at.clone(), message, suggest(name, owner.params.keys().map(String::as_str)));
            }
        }
    }
}
