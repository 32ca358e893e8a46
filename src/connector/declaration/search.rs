//! A connector's `search`: the qualifier that confines a search to a target.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::targets::ToolTargets;
use crate::connector::search::SearchSyntax;
use crate::connector::{Template, Tool};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchDecl {
    /// The name of the qualifier that confines a search, such as `repo` for `repo:acme/web`.
    pub qualifier: String,
    /// Its value, in terms of a target's arguments, such as `{owner}/{repo}`.
    pub value: String,
    /// The qualifiers that can add other places to a search, such as `org`.
    pub wider: Vec<String>,
    /// Parentheses are known to group if one of these arguments of the tool or the GraphQL field has such a value.
    #[serde(default)]
    pub groups_when: IndexMap<String, Vec<String>>,
}

pub(super) fn build(declared: SearchDecl, problems: &mut Problems) -> Option<SearchSyntax> {
    let (SearchDecl { qualifier, value, wider, groups_when }, at) = (declared, KeyPath::default().name("search"));
    let is_word = |name: &&String| !name.is_empty() && name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9'));
    if let Some(name) = wider.iter().chain([&qualifier]).find(|name| !is_word(name)) {
        let message = format!("{} is not the name of a qualifier", quote(name));
        problems.add(at.clone(), message, "Use lower-case letters and digits, with no colon.");
    }
    let value = Template::parse(&value).ok().filter(|value| value.placeholders().next().is_some());
    if value.is_none() {
        problems.add(at.name("value"), "this must name a target's arguments", "Write `\"{owner}/{repo}\"`, say.");
    }
    Some(SearchSyntax { qualifier, value: value?, wider, groups_when })
}

/// `at` is the tool's `targets`.
pub(super) fn check_tool(tool: &Tool, has_syntax: bool, at: &KeyPath, problems: &mut Problems) {
    let ToolTargets::Search(argument) = &tool.targets else { return };
    if !has_syntax {
        problems.add(at.clone(), "the connector declares no `search`", "Add it at the top level.");
    } else if !tool.params.contains_key(argument) {
        let message = format!("`{}` has no argument {}", tool.name, quote(argument));
        problems.add(at.clone(), message, suggest(argument, tool.params.keys().map(String::as_str)));
    }
}
