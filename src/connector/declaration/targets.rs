//! A connector's `targets`: which arguments name the thing that a call acts on, such as a repository.

use indexmap::IndexMap;
use regex_automata::meta::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::connector::targets::TargetKind;
use crate::connector::validation::CompiledSchema;
use crate::connector::{Template, Tool};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TargetDecl {
    /// The arguments that make up the target, such as `{owner}/{repo}`. A lone argument may be a list.
    pub value: String,
    /// The upstream ignores the case of ASCII letters. So do targets, and a `where` on these arguments.
    #[serde(default)]
    pub ignore_case: bool,
    /// A regular expression that catches a mistyped target when a token is minted.
    pub pattern: Option<String>,
    /// A regular expression. Each match in the value, such as a link in a text, is one more target of the call.
    pub find: Option<String>,
}

/// Which of the connector's targets a tool acts on.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolTargets {
    /// Each target whose arguments the call has.
    #[default]
    Arguments,
    /// It shows nothing but the account itself, and so needs no target.
    None,
    /// It can reach more than its arguments name.
    Unknown,
}

pub(super) fn build<'a>(
    declared: IndexMap<String, TargetDecl>,
    tools: impl Iterator<Item = &'a Tool> + Clone,
    problems: &mut Problems,
) -> Vec<TargetKind> {
    let arguments = || tools.clone().flat_map(|tool| tool.params.keys().map(String::as_str));
    let mut built = Vec::new();
    for (name, declared) in declared {
        let at = KeyPath::default().name("targets").name(&name);
        let kind = match build_kind(name, declared) {
            Ok(kind) => kind,
            Err((key, error)) => {
                problems.add(at.name(key), error, "Write `{ value: \"{owner}/{repo}\" }`, say.");
                continue;
            }
        };
        // An MCP server's tools are not known yet.
        let is_missing = |slot: &&str| tools.clone().next().is_some() && !arguments().any(|known| known == *slot);
        if let Some(slot) = kind.value.placeholders().find(is_missing) {
            let message = format!("no tool has an argument {}", quote(slot));
            problems.add(at.name("value"), message, suggest(slot, arguments()));
        }
        built.push(kind);
    }
    built
}

fn build_kind(name: String, declared: TargetDecl) -> Result<TargetKind, (&'static str, String)> {
    let value = Template::parse(&declared.value).map_err(|error| ("value", error))?;
    if value.placeholders().next().is_none() || declared.value.contains("}{") {
        return Err(("value", "this must name arguments in braces, with some text between them".into()));
    }
    let invalid = |key| (key, "this is not a valid regular expression".to_string());
    let pattern = declared.pattern.map(|pattern| CompiledSchema::build(&json!({"pattern": pattern})).ok());
    let pattern = pattern.map(|built| built.ok_or_else(|| invalid("pattern"))).transpose()?;
    let find = declared.find.map(|find| Regex::new(&find).map_err(|_| invalid("find"))).transpose()?;
    Ok(TargetKind { name, written: declared.value, value, ignore_case: declared.ignore_case, pattern, find })
}
